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

    A row's texts are joined, one a line. A row with none lacks the new view.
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

    def learn(self, texts: list[str]) -> Fitted:
        """Learn from the training rows' texts."""
        return {}

    @abstractmethod
    def encode(self, view: View, fitted: Fitted) -> View:
        """Numbers for a view that has one string a row, in `view.cells(0)`."""

    def fit(self, view: View) -> Fitted:
        if not (columns := self._columns(view)):
            return {}
        texts = _joined(view, columns)
        names = some(view.names[at] for at in columns)
        note = f"{view.name}: encoded the text of {names} with {self.name}"
        found = {"columns": columns} | ({"note": note} if view.columns else {})
        return found | self.learn([text for text in texts if text])

    def apply(self, view: View, fitted: Fitted) -> View | list[View]:
        if not fitted:
            return view
        texts = _joined(view, fitted["columns"])
        text = View("text", texts[:, None], view.rows, kind="text")
        *rest, text = divided(view, fitted["columns"], text, texts != "")
        text = text.keep(text.cells(0) != "")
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


def _joined(view: View, columns: list[int]) -> np.ndarray:
    rows = zip(*map(view.cells, columns), strict=True)
    return np.array(["\n".join(filter(None, cells)).strip() for cells in rows], object)
