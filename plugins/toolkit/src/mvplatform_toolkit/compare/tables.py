"""A table before it is given a format."""

import math
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Score:
    """A cell that holds a figure."""

    mean: str
    deviation: str = ""
    marks: str = ""
    place: int = 0
    """1 for the best of those that it is compared with, and 2 for the second."""

    @property
    def figure(self) -> str:
        return self.mean + f" ± {self.deviation}" * bool(self.deviation)

    def __str__(self) -> str:
        return f"{self.figure} {self.marks}".rstrip()


Cell = str | Score
Row = list[Cell]


@dataclass
class Table:
    title: str
    header: list[str]
    groups: list[list[Row]]
    """Its rows, in groups that a rule divides."""
    stubs: int = 1
    """The number of columns that name the rows."""
    notes: list[str] = field(default_factory=list)

    @property
    def rows(self) -> list[Row]:
        return [row for group in self.groups for row in group]


def number(value: float, form: str) -> str:
    return "" if math.isnan(value) else format(value, form)


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else number(p, ".3f")


def p_statement(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def places(gains: np.ndarray, count: int) -> list[int]:
    """Each gain's place if it is among the first `count` and is not the last, or else 0.

    After a tie for the first place there is no second.
    """
    best = sorted(gains[np.isfinite(gains)].tolist(), reverse=True)[:-1][:count]
    return [best.index(gain) + 1 if gain in best else 0 for gain in gains.tolist()]
