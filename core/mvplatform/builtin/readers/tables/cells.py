"""What the text of a cell stands for: a number, a blank or a word."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from mvplatform.builtin.readers.options import TableOptions
from mvplatform.data import tidy

BLANKS = frozenset(
    {"", "na", "n/a", "nan", "-nan", "null", "#n/a", "#n/a n/a", "#na", "<na>"}
    | {"1.#ind", "-1.#ind", "1.#qnan", "-1.#qnan"}
)
_TRUTH = {"true": 1.0, "false": 0.0}
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.ASCII)
_DIGITS = re.compile(r"[-+.\deE]*", re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_FRACTION = re.compile(r"(?![+-]?[1-9]\d{0,2}[.,]\d{3}$)[+-]?\d*([.,])\d+([eE][+-]?\d+)?")
"""1,5 and 0.125, but not 1,234 or 1.234, which may be a thousand."""
_SCALAR = re.compile(r"np\.\w+\(('[^']*'|[^()]*)\)")
_CALL = re.compile(r"c\((.*)\)|(?:array|tensor)\(\[(.*)\][^]]*\)|set\(\)|character\(0\)", re.DOTALL)
_CODE = re.compile(r"\n(0\d+|true|false)\n", re.IGNORECASE)
_SWAP = str.maketrans(",.", ".,")


@dataclass(frozen=True)
class Spelling:
    """How one table writes its numbers and blanks."""

    decimal: str = "."
    blank: Sequence[str] = ()
    certain: bool = False
    """Whether the user gave the decimal mark, so that the other mark separates thousands."""
    sep: str | None = None
    """What separates the cells of a text file."""

    @classmethod
    def of(cls, options: TableOptions, mark: str | None = None, sep: str | None = None) -> Self:
        """By the settings, else with the decimal mark that the file shows."""
        return cls(options.decimal or mark or ".", options.blank, bool(options.decimal), sep)

    def number(self, text: str) -> float | None:
        """NaN for a blank, and None for what is not a number."""
        lower = text.lower().replace("\u2212", "-")
        if lower in BLANKS or text in self.blank:
            return np.nan
        lower = lower.translate(_SWAP) if self.decimal == "," else lower
        if self.certain and _GROUPED.fullmatch(lower):
            lower = lower.replace(",", "")
        return float(lower) if _NUMBER.fullmatch(lower) else _TRUTH.get(lower)

    def numbers(self, cells: Sequence[str]) -> np.ndarray | None:
        """The cells as numbers, or None if any is a word."""
        if self.decimal == "." and _DIGITS.fullmatch("".join(cells)):
            try:
                return self.blanked(np.array([cell or "nan" for cell in cells], float))
            except ValueError:
                pass
        known: dict[str, float] = {}
        for cell in set(cells):
            if (number := self.number(cell)) is None:
                return None
            known[cell] = number
        return self.blanked(np.array([known[cell] for cell in cells], float))

    def blanked(self, values: np.ndarray) -> np.ndarray:
        """With NaN for the numbers that stand for a blank, such as -999."""
        for marker in filter(_NUMBER.fullmatch, self.blank):
            values = np.where(values == float(marker), np.nan, values)
        return values

    def is_blank(self, text: str) -> bool:
        return text.lower() in BLANKS or text in self.blank


def as_number(text: str) -> float | None:
    """The number that the text spells with either decimal mark, if it spells one."""
    plain = text.lower().replace(",", ".").replace("\u2212", "-")
    return float(plain) if _NUMBER.fullmatch(plain) else None


def has_codes(cells: Iterable[str]) -> bool:
    """Whether a cell would lose its spelling as a number, as 007 and TRUE do."""
    return bool(_CODE.search("\n".join(["", *cells, ""])))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark of the numbers that cannot be thousands. A point anywhere outweighs commas."""
    mark = None
    for found in filter(None, map(_FRACTION.fullmatch, cells)):
        if (mark := found[1]) == ".":
            break
    return mark


def spelt(value: object) -> str:
    """A typed cell, as of a workbook, in the text that a CSV file would hold."""
    if value is None or value != value:
        return ""
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)


def tidied(cells: Sequence[str]) -> list[str]:
    return list(map(str.strip if "".join(cells).isascii() else tidy, cells))


def essence(item: str) -> str:
    """An id without what programs change: R turns 7-A into X7.A, and a spreadsheet 007 into 7."""
    item = re.sub(r"^x(?=[\d\W_])", "", item.casefold())
    item = re.sub(r"^(\d+)[.,]0+$", r"\1", item)
    parts = re.findall(r"\d+|[^\W\d_]+", item)
    return "-" * item.startswith("-") + ".".join(part.lstrip("0") for part in parts)


def mostly(names: Iterable[str], known: Collection[str]) -> bool:
    """Whether more than half of the smaller set is in the other too."""
    held = set(names)
    return 2 * len(held.intersection(known)) > min(len(held), len(known)) > 0


def bracketed(cell: str) -> str:
    """A list as R, NumPy or torch prints it, such as `c(1, 2)`, in plain brackets."""
    if "(" not in cell:
        return cell
    call = _CALL.fullmatch(cell := _SCALAR.sub(r"\1", cell))
    return f"[{call[1] or call[2] or ''}]" if call else cell


def distinct(cells: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """The different texts in ascending order, and each cell's position among them."""
    number = {text: position for position, text in enumerate(sorted(set(cells)))}
    return list(number), np.array([number[cell] for cell in cells], np.int64)
