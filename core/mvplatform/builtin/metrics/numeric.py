"""Metrics for numeric targets. Only known entries take part."""

import numpy as np

from mvplatform import Metric, Outcome


def _errors(outcome: Outcome) -> np.ndarray:
    return np.asarray((outcome.scores - outcome.truth.values)[outcome.truth.known])


class _Numeric(Metric):
    target_kinds = ("numbers",)


class R2(_Numeric):
    """R squared: the share of a target's variance that is explained, averaged over the targets."""

    name = "r2"

    def measure(self, outcome: Outcome) -> float:
        from sklearn.metrics import r2_score

        columns = zip(outcome.truth.values.T, outcome.scores.T, outcome.truth.known.T, strict=True)
        shares = [r2_score(y[known], x[known]) for y, x, known in columns if known.sum() > 1]
        return float(np.mean(shares)) if shares else np.nan


class RootMeanSquaredError(_Numeric):
    """The root of the mean squared error of all known entries, in the targets' own units."""

    name = "rmse"
    higher_is_better = False

    def measure(self, outcome: Outcome) -> float:
        return float(np.sqrt(np.mean(outcome.derive(_errors) ** 2)))


class MeanAbsoluteError(_Numeric):
    """The mean absolute error of all known entries, in the targets' own units."""

    name = "mae"
    higher_is_better = False

    def measure(self, outcome: Outcome) -> float:
        return float(np.mean(np.abs(outcome.derive(_errors))))


METRICS: list[type[Metric]] = [R2, RootMeanSquaredError, MeanAbsoluteError]
