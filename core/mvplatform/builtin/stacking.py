"""One calibrated probability from several models' scores."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from mvplatform import Labels

_EDGE = 1e-6
_MAX_ENTRIES = 2_000_000


@dataclass(frozen=True)
class Stack:
    """Logistic regression on the members' log-odds, with coefficients that all labels share."""

    task: str
    prior: np.ndarray
    """(outputs,): the training frequencies."""
    weights: list[float]
    prior_weight: float
    bias: float

    @classmethod
    def of(cls, task: str, train: Labels, **coefficients: Any) -> Stack:
        return cls(task, (train.values.sum(0) + 0.5) / (train.known.sum(0) + 1), **coefficients)

    @property
    def coefficients(self) -> dict[str, Any]:
        return {"weights": self.weights, "prior_weight": self.prior_weight, "bias": self.bias}

    @classmethod
    def fit(
        cls, task: str, train: Labels, held_out: list[tuple[np.ndarray, Labels]], members: int
    ) -> Stack:
        """Maximise the likelihood of the held-out labels, starting from equal weights."""
        from scipy.optimize import minimize

        stack = cls.of(task, train, weights=[1 / members] * members, prior_weight=0.0, bias=0.0)
        if not held_out:
            return stack
        step = -(-sum(truth.values.size for _, truth in held_out) // _MAX_ENTRIES)
        features = stack._features(np.concatenate([scores for scores, _ in held_out], 1)[:, ::step])
        values = np.concatenate([truth.values for _, truth in held_out])[::step]
        known = np.concatenate([truth.known for _, truth in held_out])[::step]
        start = stack._vector

        def objective(vector: np.ndarray) -> tuple[float, np.ndarray]:
            logits = np.tensordot(vector, features, 1)
            if task == "multilabel":
                loss = (np.logaddexp(0, logits) * known).sum()
            else:
                loss = special.logsumexp(logits, 1) @ known[:, 0]
            # A Cauchy prior keeps a few rows from giving extreme weights, and yields to many.
            moved = vector - start
            loss += np.log1p(moved**2).sum() - logits[values].sum()
            errors = (stack._link(logits) - values) * known
            return loss, np.tensordot(features, errors, 2) + 2 * moved / (1 + moved**2)

        bounds = [(0, None)] * members + [(None, None)] * 2
        *weights, prior_weight, bias = (
            minimize(objective, start, jac=True, bounds=bounds).x.round(4).tolist()
        )
        return cls(task, stack.prior, weights, prior_weight, bias)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """(members, rows, outputs) -> (rows, outputs)."""
        return self._link(np.tensordot(self._vector, self._features(scores), 1)).astype(np.float32)

    @property
    def _vector(self) -> np.ndarray:
        return np.array([*self.weights, self.prior_weight, self.bias])

    def _features(self, scores: np.ndarray) -> np.ndarray:
        prior = np.broadcast_to(self.prior, (1, *scores.shape[1:]))
        odds = np.concatenate([scores, prior], dtype=np.float64).clip(_EDGE, 1 - _EDGE)
        logs = special.logit(odds) if self.task == "multilabel" else np.log(odds)
        return np.concatenate([logs, np.ones(prior.shape)])

    def _link(self, logits: np.ndarray) -> np.ndarray:
        return special.expit(logits) if self.task == "multilabel" else special.softmax(logits, 1)
