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
        # As scikit-learn's, whose checks would cost a millisecond a target in every resample.
        values, known = outcome.truth.values, outcome.truth.known
        counts = known.sum(0)
        errors = np.where(known, outcome.scores - values, 0)
        deviations = np.where(known, values - values.sum(0) / np.maximum(1, counts), 0)
        left, total = (np.square(x).sum(0)[counts > 1] for x in (errors, deviations))
        varies = total > 1e-24 * np.square(values).sum(0)[counts > 1]
        shares = np.where(varies, 1 - left / np.where(varies, total, 1), left == 0)
        return float(shares.mean()) if len(shares) else np.nan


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
