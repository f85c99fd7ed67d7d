"""One calibrated prediction from several models' scores."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mvplatform import Labels, Task

_MAX_ENTRIES = 2_000_000


@dataclass(frozen=True)
class Stack:
    """A linear model of the members' logits, with coefficients that all outputs share."""

    task: Task
    prior: np.ndarray
    """(outputs,): the task's baseline."""
    scaling: np.ndarray | None
    """(2, outputs): the shift and the scale of targets that are learned standardised."""
    weights: list[float]
    prior_weight: float = 0.0
    bias: float = 0.0

    @classmethod
    def of(cls, task: Task, train: Labels, **coefficients: Any) -> Stack:
        prior, scaling = task.baseline(train), task.scaling(train)
        if train.values.dtype == bool:  # Smoothed, so that a label with no positive has a logit.
            prior = (train.values.sum(0) + 0.5) / (train.known.sum(0) + 1)
        return cls(task, prior, scaling and np.stack(scaling), **coefficients)

    @property
    def coefficients(self) -> dict[str, Any]:
        return {"weights": self.weights, "prior_weight": self.prior_weight, "bias": self.bias}

    def fitted(self, held_out: list[tuple[np.ndarray, Labels]]) -> Stack:
        """Minimise the task's loss on the held-out labels, starting from these coefficients."""
        from scipy.optimize import minimize

        if not held_out:
            return self
        step = -(-sum(truth.values.size for _, truth in held_out) // _MAX_ENTRIES)
        features = self._features(np.concatenate([scores for scores, _ in held_out], 1)[:, ::step])
        known = torch.tensor(np.concatenate([x.known for _, x in held_out])[::step]).double()
        values = self._scaled(np.concatenate([x.values for _, x in held_out])[::step]) * known
        by_row = held_out[0][1].kind == "classes"
        observations, start = (known[:, 0] if by_row else known).sum(), self._vector

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            vector = torch.tensor(point, requires_grad=True)
            loss = observations * self.task.loss(
                torch.tensordot(vector, features, 1), values, known
            )
            # A Cauchy prior keeps a few rows from giving extreme weights, and yields to many.
            loss = loss + (vector - start).square().log1p().sum()
            return loss.item(), torch.autograd.grad(loss, vector)[0].numpy()

        bounds = [(0, None)] * len(self.weights) + [(None, None)] * 2
        best = minimize(objective, start.numpy(), jac=True, bounds=bounds).x
        *weights, prior_weight, bias = best.round(4).tolist()
        return replace(self, weights=weights, prior_weight=prior_weight, bias=bias)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """(members, rows, outputs) -> (rows, outputs)."""
        joint = self.task.link(torch.tensordot(self._vector, self._features(scores), 1)).numpy()
        joint = joint if self.scaling is None else joint * self.scaling[1] + self.scaling[0]
        return joint.astype(self.task.score_type)

    @property
    def _vector(self) -> Tensor:
        return torch.tensor([*self.weights, self.prior_weight, self.bias], dtype=torch.float64)

    def _scaled(self, values: np.ndarray) -> Tensor:
        values = values if self.scaling is None else (values - self.scaling[0]) / self.scaling[1]
        return torch.tensor(values, dtype=torch.float64)

    def _features(self, scores: np.ndarray) -> Tensor:
        prior = np.broadcast_to(self.prior, (1, *scores.shape[1:]))
        logits = [self.task.unlink(x) for x in self._scaled(np.concatenate([scores, prior]))]
        return torch.stack([*logits, torch.ones_like(logits[0])])
