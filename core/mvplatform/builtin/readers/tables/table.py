"""One table in memory, whatever file held it, and the roles that its columns have been given."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import translate
from functools import cached_property

import numpy as np

from mvplatform import Schema
from mvplatform.builtin.readers.tables.cells import Spelling, spelt

_PANDAS_INDEX = re.compile(r"Unnamed: \d+(\.\d+)*|__index_level_0__|\.\.\.[1-3]")


def model_columns(model: Schema | None) -> set[str]:
    """The names of a saved model's features, in lower case."""
    return {x.casefold() for view in (model.views if model else ()) for x in view.columns or ()}


@dataclass(eq=False)
class Table:
    columns: list[str]
    texts: dict[int, list[str]]
    """The columns that keep their spelling, by position."""
    numbers: np.ndarray | None
    """(rows, columns), with 0 in the columns of `texts`. None if those are all."""
    spelling: Spelling
    has_header: bool = True
    declared: dict[int, str] = field(default_factory=dict)
    """The columns that the file itself calls `labels`, `text` or `index`."""
    name: str = ""
    """The name of its view."""
    file: str = ""
    """How messages name it."""
    ids: list[str] = field(default_factory=list)
    key: str | None = None
    """The name of the id column."""
    transposed: bool = False
    taken: dict[int, str] = field(default_factory=dict)
    """The columns that are no features, each with the reason; empty for the id or the labels."""

    def __post_init__(self) -> None:
        self.columns = ["" if _PANDAS_INDEX.fullmatch(name) else name for name in self.columns]

    def __len__(self) -> int:
        return len(self.texts[0] if self.numbers is None else self.numbers)

    @cached_property
    def folded(self) -> dict[str, int]:
        """The position of each name in lower case."""
        return {name.casefold(): at for at, name in reversed(list(enumerate(self.columns)))}

    def position(self, name: str) -> int | None:
        """Of the column with this name: as it is spelt, else in another letter case."""
        at = self.folded.get(name.casefold())
        differs = at is not None and self.columns[at] != name and name in self.columns
        return self.columns.index(name) if differs else at

    def matching(self, pattern: str) -> list[int]:
        """The column with this name, else those that fit it as a pattern such as `gene_*`."""
        if (at := self.position(pattern)) is not None:
            return [at]
        if not set(pattern) & set("*?["):
            return []
        fits = re.compile(translate(pattern), re.IGNORECASE).match
        return [at for at, name in enumerate(self.columns) if fits(name)]

    def free(self) -> list[int]:
        return [at for at in range(len(self.columns)) if at not in self.taken]

    def take(self, positions: Iterable[int], reason: str = "") -> None:
        self.taken = dict.fromkeys(positions, reason) | self.taken

    def text(self, at: int) -> list[str]:
        if self.numbers is None or at in self.texts:
            return self.texts[at]
        return list(map(spelt, self.numbers[:, at].tolist()))

    def cell(self, at: int, row: int) -> str:
        if self.numbers is None or at in self.texts:
            return self.texts[at][row]
        return spelt(self.numbers.item(row, at))

    def values(self, at: int) -> np.ndarray | None:
        """The column as numbers, or None if it holds a word."""
        if self.numbers is None or at in self.texts:
            return self.spelling.numbers(self.texts[at])
        return self.spelling.blanked(self.numbers[:, at].astype(float))

    def is_empty(self, row: int) -> bool:
        """Whether the row holds nothing outside the columns that are taken."""
        texts = (cells[row] for at, cells in self.texts.items() if at not in self.taken)
        if not all(map(self.spelling.is_blank, texts)):
            return False
        rest = [at for at in self.free() if at not in self.texts]
        return self.numbers is None or bool(np.isnan(self.numbers[row, rest]).all())

    def keep_rows(self, rows: Sequence[int]) -> None:
        self.texts = {at: [cells[row] for row in rows] for at, cells in self.texts.items()}
        self.numbers = None if self.numbers is None else self.numbers[list(rows)]
        self.ids = [self.ids[row] for row in rows]

    def restore_first_row(self) -> None:
        """Make the line that was taken for the header a sample."""
        self.texts = {at: [self.columns[at], *cells] for at, cells in self.texts.items()}
        if self.numbers is not None:
            first = np.array([list(map(self.spelling.number, self.columns))], float)
            self.numbers = np.concatenate([first, self.numbers])
        self.columns, self.has_header = list(map(str, range(len(self.columns)))), False
        vars(self).pop("folded", None)

    def place(self, at: int, row: int) -> str:
        return f"Column {self.columns[at]!r}, id {self.ids[row]!r}"
