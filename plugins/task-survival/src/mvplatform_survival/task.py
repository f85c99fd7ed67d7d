"""The task: rank samples by the risk of an event whose time may be censored."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mvplatform import Dataset, Labels, Task, UserError
from mvplatform.data import log, some

if TYPE_CHECKING:
    from torch import Tensor


class Survival(Task):
    """The time to an event, which for some samples is only known to exceed their follow-up.

    The labels are the columns `time` and `event`: 1 if the event happened at that time, and 0 if
    the sample was censored then. The second may also be named `status`. The score `risk` is a log
    hazard ratio, so a higher one means an earlier event.
    """

    name = "survival"
    target_kind = "survival"
    target_columns = ("time", "event")
    metrics = ("c_index",)
    default_loss = "cox"
    default_model = "kernel_cox"
    priority = 1

    @classmethod
    def claims(cls, names: Sequence[str]) -> bool:
        # R's usual name. A regression on it would take each censored time for a true one.
        return super().claims(["event" if x.casefold() == "status" else x for x in names])

    def suits(self, labels: Labels | None) -> bool:
        return labels is not None and labels.values.dtype != bool and self.claims(labels.names)

    def targets(self, labels: Labels | None) -> Labels:
        if labels is None or labels.values.dtype == bool or len(labels.names) != 2:
            found = f"{labels.kind}: {some(labels.names)}" if labels else "absent"
            raise UserError(
                f"The task survival needs the columns `time` and `event`, and the labels are "
                f"{found}. For columns of other names, give the time first: "
                "--set 'views.label_columns=[TIME,EVENT]' --set views.label_kind=numbers."
            )
        first, second = (name.casefold() for name in labels.names)
        order = [1, 0] if first in ("event", "status") or second == "time" else [0, 1]
        values, known = labels.values[:, order], labels.known.all(1)
        if not known.any():
            raise UserError(f"No row has a value in both of the columns {some(labels.names)}.")
        _check(*values[known].T, *(labels.names[at] for at in order))
        if halves := int((labels.labelled & ~known).sum()):
            log.warning(
                f"Rows that lack their time or their event count as unlabelled: {halves:,}."
            )
        return Labels(self.target_kind, self.target_columns, values, np.c_[known, known])

    def output_names(self, data: Dataset, clusters: int | None) -> tuple[str, ...]:
        return ("risk",)

    def loss(self, logits: Tensor, labels: Tensor, known: Tensor) -> Tensor:
        from mvplatform_survival.likelihood import cox_loss

        return cox_loss(logits, labels, known)

    def baseline(self, train: Labels) -> np.ndarray:
        return np.zeros(1)

    def ideal(self, truth: Labels) -> np.ndarray:
        times = truth.values[:, :1]
        return 1 - times / times.max()

    def example(self, signal: np.ndarray, rng: np.random.Generator) -> Labels:
        times = np.exp(signal.argmax(1) + 0.2 * rng.normal(size=len(signal)))
        values = np.column_stack([times, rng.random(len(signal)) < 0.8])
        return Labels(self.target_kind, self.target_columns, values, np.ones(values.shape, bool))


def _check(times: np.ndarray, events: np.ndarray, time: str, event: str) -> None:
    if len(other := np.setdiff1d(events, (0, 1))):
        advice = "In views.label_columns, the time comes first and the event second."
        if set(events) == {1, 2}:
            advice = "If 1 means censored and 2 an event, as in R, subtract 1 from the column."
        raise UserError(
            f"The column {event!r} holds {some(f'{x:g}' for x in other)}. An event is 1 where it "
            f"happened and 0 where the sample was censored. {advice}"
        )
    if len(negative := times[times < 0]):
        raise UserError(
            f"The column {time!r} holds a negative time, {negative[0]:g}. If that means unknown, "
            f"--set 'views.blank=[\"{negative[0]:g}\"]'."
        )
    if not events.any():
        raise UserError(
            f"The column {event!r} has no event at all: every sample is censored, so none can be "
            "ranked. An event is written as 1."
        )
    if events.all() and np.ptp(times) == 0:
        raise UserError(f"The column {time!r} is constant, so there is nothing to predict.")
    if times[events == 1].min() == times.max() and events[times == times.max()].all():
        raise UserError(f"No sample outlives an event in {time!r}, so none can be ranked.")
