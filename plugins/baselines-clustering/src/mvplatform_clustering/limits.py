"""The sizes above which a step that is quadratic in the rows is refused."""

from mvplatform import Fitting, Loss, Stage
from mvplatform.data import check_pairs

MAX_SEARCHED_ROWS = 100_000
"""Of a search for each row's nearest rows, which takes quadratic time and linear memory."""
MAX_BATCH_ROWS = 4096
"""Of a batch whose rows x rows matrices are held for the backward pass."""


def refuse_rows(method: str, rows: int, limit: int) -> None:
    advice = "Fit it on a sample, and score the other rows with `mvp predict`."
    check_pairs(method, rows, limit, advice)


class QuadraticLoss(Loss):
    """A loss that compares all pairs of a batch's rows."""

    def begin_stage(self, stage: Stage, fitting: Fitting) -> None:
        size, rows = stage.settings.batch_size, len(fitting.data)
        rows = rows if size == "full" else min(rows, size)
        if any(name.startswith(self.name) for name in stage.losses):
            who = f"In a batch, the loss {self.name!r}"
            check_pairs(who, rows, MAX_BATCH_ROWS, "Lower model.train.batch_size.")
