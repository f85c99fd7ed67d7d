"""A MkDocs hook that typesets equations as MathML, so that the site needs no script or font."""

import html
import logging
import re
from typing import Any

from latex2mathml.converter import convert

log = logging.getLogger("mkdocs.hooks.typeset")

# What pymdownx.arithmatex makes of `$…$` and of `$$…$$`.
EQUATION = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)
BAR = re.compile(r"<mo(?: stretchy=\"false\")?>(&#x02016;|&#x0007C;)</mo>")
CELL = re.compile(r"<t[dh]\b.*?</t[dh]>", re.DOTALL)
MARKUP_OR_WORD = re.compile(r"<math.*?</math>|<[^>]*>|([^\s<]+)", re.DOTALL)
MARKUP = re.compile(r"<[^>]*>")
PROSE_WORDS = 12
MAX_WORD = 40
"""Anything longer is an address or a path, which may wrap at a slash or a hyphen."""


def on_page_content(content: str, page: Any, **_: Any) -> str:
    def typeset(match: re.Match[str]) -> str:
        tag, latex = match[1], html.unescape(match[2])
        mathml = convert(latex, display="block" if tag == "div" else "inline")
        # The converter prints a command that it does not know, and raises nothing.
        if unknown := re.findall(r"\\[A-Za-z]+", mathml):
            log.warning("%s: cannot typeset %s in %s", page.file.src_uri, unknown, latex)
        # As operators, the two bars of a norm would stretch to different heights.
        mathml = BAR.sub(r'<mi mathvariant="normal">\1</mi>', mathml)
        return f'<{tag} class="equation">{mathml}</{tag}>'

    content = EQUATION.sub(typeset, content)
    return CELL.sub(_cell, content)


def _cell(match: re.Match[str]) -> str:
    """A score stays on one line with its deviation, and prose gets a column of readable width."""
    cell = match[0].replace(" ± ", "&nbsp;±&nbsp;")
    if len(MARKUP.sub("", cell).split()) >= PROSE_WORDS:
        cell = cell.replace("<td", '<td class="prose"', 1)
    return MARKUP_OR_WORD.sub(_unbroken, cell)


def _unbroken(match: re.Match[str]) -> str:
    """In a narrow cell, a browser would break `--no-refit` or UTF-8 at a hyphen."""
    word = match[1] or ""
    is_fragile = re.search(r"[-/]", word) and len(word) <= MAX_WORD
    return f'<span class="word">{word}</span>' if is_fragile else match[0]
