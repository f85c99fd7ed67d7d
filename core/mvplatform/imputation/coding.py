"""A view as a matrix of standardised numbers, and back."""

import numpy as np
import pandas as pd

from mvplatform.data.dataset import View
from mvplatform.data.schema import recode, texts_in

MAX_TEXTS = 50
"""A column with more different texts, such as dates or sentences, is neither used nor filled."""
_MAX_EMPHASIS = 3


def dense(view: View) -> np.ndarray:
    return np.asarray(view.values.toarray() if view.is_sparse else view.values, float)


class Coding:
    """The columns of numbers come first, and then a 0/1 column for each text."""

    def __init__(self, view: View) -> None:
        values, self.width = dense(view), view.features
        texts = {at: texts_in(view, at) for at in view.categories}
        self.texts = {at: known for at, known in texts.items() if 0 < len(known) <= MAX_TEXTS}
        usable = ~np.isnan(values).all(0)
        usable[list(texts)] = False
        self.numbers = np.flatnonzero(usable)
        wide = pd.DataFrame(self._expanded(view))
        self.mean, spread = wide.mean().to_numpy(), wide.std(ddof=0).to_numpy()
        self.low, self.high = wide.min().to_numpy(), wide.max().to_numpy()
        varies = self.high > self.low
        self.scale = np.where(varies, spread, 1)
        relative = spread / np.median(spread[varies]) if varies.any() else self.scale
        self.emphasis = relative.clip(1 / _MAX_EMPHASIS, _MAX_EMPHASIS)
        """Each target column's weight. It grows with the deviation, but is capped as units vary."""

    def encode(self, view: View) -> np.ndarray:
        """(observed, coded): NaN where a cell is blank or holds an unseen text."""
        return np.asarray((self._expanded(view) - self.mean) / self.scale)

    def decode(self, coded: np.ndarray) -> np.ndarray:
        """(rows, features): numbers within their training range, and positions in `texts`."""
        wide, start = coded * self.scale + self.mean, len(self.numbers)
        values = np.full((len(wide), self.width), np.nan)
        values[:, self.numbers] = wide.clip(self.low, self.high)[:, :start]
        for at, known in self.texts.items():
            values[:, at] = wide[:, start : (start := start + len(known))].argmax(1)
        return values

    def _expanded(self, view: View) -> np.ndarray:
        values = dense(recode(view, self.texts))
        codes = ((values[:, [at]], np.arange(len(known))) for at, known in self.texts.items())
        ticks = (np.where(np.isnan(code), np.nan, code == each) for code, each in codes)
        return np.hstack([values[:, self.numbers], *ticks])
