"""Tables as text for a terminal, as Markdown and as LaTeX. Names from data are escaped."""

import re
from collections.abc import Iterable, Iterator

import click
from rich.cells import cell_len

from mvplatform_toolkit.compare.tables import Best, Report, Table

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_MARKDOWN = re.compile(r"[\\`*\[\]<>|$~&]|(?<![^\W_])_|_(?![^\W_])")
_LATEX = str.maketrans(
    {mark: rf"\{mark}" for mark in "&%$#_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*"}  # A row may not start with one.
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "†": r"\dag{}",
        "‡": r"\ddag{}",
    }
)


def rendered(report: Report, form: str, pivot: bool) -> str:
    if form == "csv":
        return report.csv().decode()
    write = {"terminal": _terminal, "markdown": _markdown, "latex": _latex}[form]
    tables = report.by_metric() if pivot else report.by_condition()
    return "".join(f"{line}\n" for line in write(tables, report.notes(pivot)))


def _terminal(tables: Iterable[Table], notes: list[str]) -> Iterator[str]:
    # Rich's own tables take seconds for each thousand rows.
    for table in tables:
        cells = [table.header, *table.rows]
        texts = [[_line(c) + (" *" if isinstance(c, Best) else "  ") for c in row] for row in cells]
        widths = [max(map(cell_len, column)) for column in zip(*texts, strict=True)]
        lines = ["  ".join(map(_padded, row, widths, range(len(row)))).rstrip() for row in texts]
        yield click.style(_line(table.title), bold=True)
        yield from (lines[0], "─" * (sum(widths) + 2 * len(widths) - 4), *lines[1:], "")
    yield from map(_line, ["Mean ± deviation over the seeds; * marks the best.", *notes])


def _padded(text: str, width: int, column: int) -> str:
    gap = " " * (width - cell_len(text))
    return (
        text + gap if column == 0 else gap + (click.style(text, bold=True) if "*" in text else text)
    )


def _markdown(tables: Iterable[Table], notes: list[str]) -> Iterator[str]:
    def escaped(text: str) -> str:
        safe = _MARKDOWN.sub(r"\\\g<0>", _line(text))
        return f"**{safe}**" if isinstance(text, Best) else safe

    for table in tables:
        header, *rows = (f"| {' | '.join(map(escaped, r))} |" for r in [table.header, *table.rows])
        rule = "|---" + "|---:" * (len(table.header) - 1) + "|"
        yield from (f"### {escaped(table.title)}", "", header, rule, *rows, "")
    yield from (f"- {escaped(note)}" for note in notes)


def _latex(tables: Iterable[Table], notes: list[str]) -> Iterator[str]:
    def escaped(text: str) -> str:
        safe = _line(text).translate(_LATEX)
        return rf"\textbf{{{safe}}}" if isinstance(text, Best) else safe

    yield r"% Needs \usepackage{booktabs}."
    for table in tables:
        header, *rows = (" & ".join(map(escaped, r)) + r" \\" for r in [table.header, *table.rows])
        caption = escaped(" ".join([f"{table.title}.", *notes]))
        yield from (r"\begin{table}", r"\centering\small", rf"\caption{{{caption}}}")
        yield rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}"
        yield from (r"\toprule", header, r"\midrule", *rows, r"\bottomrule")
        yield from (r"\end{tabular}", r"\end{table}", "")


def _line(text: str) -> str:
    return _CONTROL.sub(" ", text)
