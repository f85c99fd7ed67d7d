"""The base class of transforms that encode free text."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field

from mvplatform.components.transform import Fitted, Transform
from mvplatform.data.columns import divided, is_free_text
from mvplatform.data.dataset import Dataset, View
from mvplatform.data.messages import some
from mvplatform.errors import UserError, choices


class TextTransform(Transform):
    """Encodes a view of text, or the free text in a table, which becomes a view of its own.

    A row whose texts are all empty lacks the new view.
    """

    view_kinds = ("text", "numbers")
    accepts_blanks = True

    class Settings(Transform.Settings):
        columns: list[str] | None = Field(
            None, description="The text columns to encode. By default, those that hold free text."
        )
        keep: bool = Field(
            False, description="Whether the text also goes on to a later transform that encodes it."
        )

    @classmethod
    def check(cls, settings: Any, data: Dataset) -> None:
        texts = [view.names[at] for view in data.views for at in view.categories]
        for name in (name for name in settings.columns or () if name not in texts):
            raise UserError(f"{cls.name}: there is no text column {name!r}. {choices(name, texts)}")

    @staticmethod
    def joined(view: View) -> list[str]:
        """Each row's texts as one, a line for each column."""
        return ["\n".join(filter(None, cells)) for cells in view.values]

    def learn(self, view: View) -> Fitted:
        """Learn from the training rows, which come as they do to `encode`."""
        return {}

    @abstractmethod
    def encode(self, view: View, fitted: Fitted) -> View:
        """Numbers for a view whose `values` are (rows, columns) strings. Some may be empty."""

    def fit(self, view: View) -> Fitted:
        if not (columns := self._columns(view)):
            return {}
        names = some(view.names[at] for at in columns)
        note = f"{view.name}: encoded the text of {names} with {self.name}"
        found = {"columns": columns} | ({"note": note} if view.columns else {})
        return found | self.learn(_divided(view, columns)[-1])

    def apply(self, view: View, fitted: Fitted) -> View | list[View]:
        if not fitted:
            return view
        *rest, text = _divided(view, fitted["columns"])
        encoded = replace(self.encode(text, fitted), kind="numbers")
        if self.settings.keep:
            return [*rest, replace(encoded, name=f"{view.name} ({self.name})"), text]
        return [*rest, encoded] if rest else encoded

    def _columns(self, view: View) -> list[int]:
        if view.kind == "text":
            return list(range(view.features))
        filled = (at for at in view.categories if not np.isnan(view.values[:, at]).all())
        if self.settings.columns is None:
            return [at for at in filled if is_free_text(view.cells(at))]
        return [at for at in filled if view.names[at] in self.settings.columns]


def _divided(view: View, columns: list[int]) -> list[View]:
    """What is left of the view, if anything, and then its text."""
    cells = np.array([[(x or "").strip() for x in view.cells(at)] for at in columns], object).T
    text = View("text", cells, view.rows, kind="text")
    *rest, text = divided(view, columns, text, (cells != "").any(1))
    return [*rest, text.keep((text.values != "").any(1))]
