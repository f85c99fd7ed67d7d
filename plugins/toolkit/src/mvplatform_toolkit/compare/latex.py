r"""Tables as LaTeX that fits the page. Names are escaped, unless a recipe gives their LaTeX.

Widths are estimated, to choose a layout in which the text stays readable. TeX then measures the
table, and `\resizebox` shrinks it if it is still wider than the line.
"""

import math
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from mvplatform_toolkit.compare.formats import one_line
from mvplatform_toolkit.compare.names import replaced
from mvplatform_toolkit.compare.tables import Cell, Row, Score, Table

_COLUMN = 240
"""A table wider than this many points spans both columns of a two-column page."""
_PAGE = 430
"""A table wider than this many points puts each deviation below its mean."""
_WIDEST = 530
"""A table wider than this many points is cut into blocks, so none shrinks below two thirds."""
_LINES = 53
"""The lines that fit on a page, including a table's caption and notes."""
_GAP = 7
_HEADER, _STUB = 8, 24
"""The number of characters after which a column's name and a row's name wrap."""
_FLOATS_IN_A_ROW = 16
"""LaTeX fails when too many floats are waiting, so the page is cleared after this many."""
_GREEK = {
    chr(code): rf"$\{unicodedata.name(chr(code)).split()[-1].lower().replace('mda', 'mbda')}$"
    for code in {*range(ord("\N{GREEK SMALL LETTER ALPHA}"), ord("ω") + 1)} - {0x3BF, 0x3C2}
}
_ESCAPES = str.maketrans(
    {mark: rf"\{mark}" for mark in "&%$#_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*"}  # A row may not start with one.
    | _GREEK
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "†": r"$\dagger$",
        "‡": r"$\ddagger$",
        "•": r"$\bullet$",
        "◦": r"$\circ$",
        "↓": r"$\downarrow$",
    }
)
_SUFFIX = re.compile(r"(.*?)((?: [†‡↓]+)?)")


def latex(
    tables: Iterable[Table], notes: list[str], names: Mapping[str, str], label: str | None
) -> Iterator[str]:
    """`names` has the LaTeX of some names. The tables after the first get LABEL-2 and so on."""
    yield r"% Needs \usepackage{booktabs,graphicx}."
    floats = 0
    for count, table in enumerate(tables, 1):
        layout = _Layout.of(table, names)
        kind = "table" if layout.width <= _COLUMN else "table*"
        letters = 40 if kind == "table" else 60  # In a line of the caption, which is taller.
        room = _LINES - (1.6 * len(table.title) + 0.6 * len(" ".join(notes))) / letters
        for number, page in enumerate(layout.pages(max(room, _LINES / 3))):
            caption = _prose(
                table.title.removesuffix(".") + " (continued)" * bool(number) + ".", {}
            )
            yield from (rf"\begin{{{kind}}}[!tbp]", r"\centering", rf"\caption{{{caption}}}")
            if label and not number:
                yield rf"\label{{{label}{f'-{count}' * (count > 1)}}}"
            yield r"\smallskip\fontsize{8}{9.5}\selectfont\setlength{\tabcolsep}{3.5pt}"
            yield r"\def\sd#1{{\fontsize{6}{6}\selectfont$\pm$#1}}"
            yield r"\providecommand{\resizebox}[3]{#3}"
            yield r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
            yield from page
            if notes:
                yield r"\par\smallskip\parbox{\linewidth}{\fontsize{7}{8}\selectfont\raggedright"
                yield _prose(" ".join(notes), names) + "}"
            yield from (rf"\end{{{kind}}}", "")
            if not (floats := floats + 1) % _FLOATS_IN_A_ROW:
                yield r"\clearpage"


@dataclass
class _Layout:
    table: Table
    names: Mapping[str, str]
    stacked: bool
    """Whether each deviation stands below its mean."""
    blocks: list[list[int]]
    """The columns of each block. A wide table goes on in further blocks below the first."""
    width: float

    @classmethod
    def of(cls, table: Table, names: Mapping[str, str]) -> "_Layout":
        stubs, others = [*range(table.stubs)], range(table.stubs, len(table.header))
        for stacked, limit in ((False, _PAGE), (True, _WIDEST)):
            if (width := sum(_widths(table, stacked))) <= limit:
                return cls(table, names, stacked, [[*stubs, *others]], width)
        if len(others) < 2:
            return cls(table, names, False, [[*stubs, *others]], width)
        widths = _widths(table, stacked=False)
        room = max(_WIDEST - sum(widths[: table.stubs]), _PAGE / 2)
        most = max(1, int(room * len(others) / sum(widths[table.stubs :])))
        size = math.ceil(len(others) / math.ceil(len(others) / most))
        blocks = [[*stubs, *others[at : at + size]] for at in range(0, len(others), size)]
        return cls(table, names, False, blocks, _PAGE)

    def pages(self, room: float) -> Iterator[list[str]]:
        """The `tabular` of each float. It breaks between groups of rows where it can."""
        stubs, columns = self.table.stubs, len(self.blocks[0])
        start = rf"\begin{{tabular}}{{{'l' * stubs}{'c' * (columns - stubs)}}}"
        end = [r"\bottomrule", r"\end{tabular}}"]
        lines, used = list[str](), 0.0
        for block in self.blocks:
            header = [_wrapped(self.table.header[at], _HEADER) for at in block]
            head = _row(
                self._box(x, "b", "c" if at >= stubs else "l") for at, x in enumerate(header)
            )
            is_headed = False
            for piece, height in self._pieces(block, room - 4):
                if lines and used + height + 2 * (not is_headed) > room:
                    yield [start, *lines, *end]
                    lines, used, is_headed = [], 0, False
                if not is_headed:
                    lines += [r"\midrule[\heavyrulewidth]" if lines else r"\toprule", head]
                    used, is_headed = used + max(map(len, header)) + 0.6, True
                lines, used = [*lines, r"\midrule", *piece], used + height + 0.6
        yield [start, *lines, *end]

    def _pieces(self, block: list[int], room: float) -> Iterator[tuple[list[str], int]]:
        """Each group's rows with their height in lines. A group taller than a page is cut."""
        for group in self.table.groups:
            piece, used = list[str](), 0
            for name, row in zip(_first_column(group), group, strict=True):
                cells = [self._cell(row[at]) for at in block[1:]]
                height = max(len(name), 1 + (self.stacked and any(map(_deviation, row))))
                if piece and used + height > room:
                    yield piece, used
                    piece, used = [], 0
                piece, used = [*piece, _row([self._box(name, "t", "l"), *cells])], used + height
            yield piece, used

    def _box(self, lines: list[str], anchor: str, side: str) -> str:
        name, suffix = _SUFFIX.findall(" ".join(lines))[0]
        if name in self.names:
            return self.names[name] + _escaped(suffix)
        texts = [
            replaced(x.removesuffix(","), self.names, _escaped) + "," * x.endswith(",")
            for x in lines
        ]
        return _stack(texts, anchor, side)

    def _cell(self, cell: Cell) -> str:
        if not isinstance(cell, Score):
            return "--" if cell == "-" else self._box([cell], "t", "c")
        style = ("{}", r"\textbf{{{}}}", r"\underline{{{}}}")[cell.place]
        mean = style.format(cell.mean.replace("-", "$-$"))
        deviation = rf"\sd{{{cell.deviation}}}" * bool(cell.deviation)
        # A mark takes no width, so that the figures of a column stay in line.
        marks = rf"\rlap{{$^{{{_escaped(cell.marks).replace('$', '')}}}$}}" * bool(cell.marks)
        if self.stacked and deviation:
            # The last line break only adds space, which parts this row from the next.
            return _stack([mean + marks, f"[-1.5pt]{deviation}", "[1.5pt]"], "t", "c")
        return mean + deviation + marks


def _first_column(group: list[Row]) -> list[list[str]]:
    """The lines of each row's name. A name that stands for a whole group runs down its rows."""
    names = [_wrapped(str(row[0]), _STUB) for row in group]
    if any(row[0] for row in group[1:]) or len(names[0]) > len(group):
        return names
    return [names[0][at : at + 1] or [""] for at in range(len(group))]


def _wrapped(name: str, width: int) -> list[str]:
    """Whole parts of a name stay on one line where they can."""
    if len(name) <= width + 2:
        return [one_line(name)]
    parts = re.split(r"(?<=,) ", one_line(name))
    return [
        line
        for x in parts
        for line in textwrap.wrap(x, width, break_long_words=False, break_on_hyphens=False)
    ] or [""]


def _widths(table: Table, stacked: bool) -> list[float]:
    def width(cell: Cell) -> float:
        if not isinstance(cell, Score):
            return sum(6.3 if letter.isupper() else 4.2 for letter in cell)
        mean, deviation = 4.3 * len(cell.mean), 4.4 * len(cell.deviation)
        return max(mean, deviation) if stacked else mean + deviation

    names = [line for group in table.groups for lines in _first_column(group) for line in lines]
    columns: list[list] = [
        names,
        *([row[at] for row in table.rows] for at in range(1, len(table.header))),
    ]
    return [
        _GAP + max(map(width, [*_wrapped(title, _HEADER), *column]))
        for title, column in zip(table.header, columns, strict=True)
    ]


def _deviation(cell: Cell) -> str:
    return cell.deviation if isinstance(cell, Score) else ""


def _row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _stack(lines: list[str], anchor: str, side: str) -> str:
    if len(lines) == 1:
        return lines[0]
    text = r"\\".join(lines)
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}"


def _escaped(text: str) -> str:
    return one_line(text).translate(_ESCAPES)


def _prose(text: str, names: Mapping[str, str]) -> str:
    """A long word, such as a path, may break at any twelfth letter."""
    words = []
    for word in one_line(text).split(" "):
        bare = word.rstrip(".,:;")
        pieces = textwrap.wrap(word, 12) if len(word) > 20 else [word]
        plain = r"\hfil\penalty100\hfilneg{}".join(map(_escaped, pieces))
        words.append(names[bare] + word[len(bare) :] if bare in names else plain)
    # A mark stays on the line of the words that explain it.
    return re.sub(r"(\$\\(?:bullet|circ|d?dagger|downarrow)\$) ", r"\1~", " ".join(words))
