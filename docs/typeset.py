"""A MkDocs hook that typesets equations as MathML, so that the site needs no script or font."""

import html
import logging
import re
from typing import Any

from latex2mathml.converter import convert

log = logging.getLogger("mkdocs.hooks.typeset")

# What pymdownx.arithmatex makes of `$…$` and of `$$…$$`.
EQUATION = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)
CELL = re.compile(r"<t[dh]\b.*?</t[dh]>", re.DOTALL)
CODE = re.compile(r"(?<=<code>)[^<]*")
BREAKABLE = re.compile(r"\S*[-/?]\S*")


def on_page_content(content: str, page: Any, **_: Any) -> str:
    def typeset(match: re.Match[str]) -> str:
        tag, latex = match[1], html.unescape(match[2])
        mathml = convert(latex, display="block" if tag == "div" else "inline")
        # The converter prints a command that it does not know, and raises nothing.
        if unknown := re.findall(r"\\[A-Za-z]+", mathml):
            log.warning("%s: cannot typeset %s in %s", page.file.src_uri, unknown, latex)
        return f'<{tag} class="equation">{mathml}</{tag}>'

    return EQUATION.sub(typeset, CELL.sub(_keep_words_whole, content))


def _keep_words_whole(cell: re.Match[str]) -> str:
    """A browser would break an option such as `--no-refit` at its hyphens."""
    return CODE.sub(
        lambda code: BREAKABLE.sub(r'<span class="word">\g<0></span>', code[0]), cell[0]
    )
