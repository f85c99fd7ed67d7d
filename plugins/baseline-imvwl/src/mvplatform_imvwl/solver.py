"""The alternating solver: the bases, then the codes, then the label predictor."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from mvplatform import Batch
from mvplatform_imvwl.predictor import Predictor
from mvplatform_imvwl.squares import LeastSquares

WARM_UP_ROUNDS = 10
REFIT_ROUNDS = 20


def coding_problem(data: Batch, bases: Sequence[Tensor], ridge: float) -> LeastSquares:
    """For each row's code v >= 0:  sum over its views of |x - U v|^2, plus ridge |v|^2."""
    targets = data.present.new_zeros(len(data), bases[0].shape[1])
    for x, rows, basis in zip(data.views, data.positions, bases, strict=True):
        targets.index_add_(0, rows, x @ basis)
    grams = torch.stack([basis.T @ basis for basis in bases])
    return LeastSquares(grams, data.present, targets, ridge)


def basis_problem(x: Tensor, codes: Tensor, ridge: float, signed: bool) -> LeastSquares:
    """For a view's basis U:  |X - V U'|^2 + ridge |U|^2, with U >= 0 unless it is `signed`."""
    weights = x.new_ones(x.shape[1], 1)
    return LeastSquares((codes.T @ codes)[None], weights, (codes.T @ x).T, ridge, not signed)


class Solver:
    """Holds V, each U and the predictor. Every update minimises J, or a tight bound on it."""

    def __init__(self, data: Batch, settings: Any) -> None:
        self.data, self.settings = data, settings
        self.signed = [bool(x.min() < 0) for x in data.views]
        self._energy = sum(x.square().sum(1).double().sum() for x in data.views)
        # Rows start in random groups, so the first bases are the means of those groups.
        groups = torch.randperm(len(data)) % settings.rank
        self.codes = torch.eye(settings.rank)[groups].to(data.present)
        self.bases = [x.new_zeros(x.shape[1], settings.rank) for x in data.views]
        self.predictor = Predictor(data, settings)

    def run(self) -> Iterator[float]:
        """J after each round, until it stops falling."""
        # Random codes predict nothing, and a predictor that has shrunk to zero stays there.
        for _ in range(WARM_UP_ROUNDS):
            self._update_subspace()
        before = math.inf
        for _ in range(self.settings.iterations):
            subspace_cost = self._update_subspace()
            self.predictor.update(self.codes)
            objective = float(subspace_cost + self.predictor.cost(self.codes))
            yield objective
            if before - objective < self.settings.tolerance * objective:
                return
            before = objective

    def refit(self) -> None:
        """Code the rows as new ones, without their labels, and fit a predictor to those codes."""
        self.codes = coding_problem(self.data, self.bases, self.settings.ridge).solve()
        self.predictor = Predictor(self.data, self.settings)
        for _ in range(REFIT_ROUNDS):
            self.predictor.update(self.codes)

    def _update_subspace(self) -> Tensor:
        """One sweep over each U and over V. Returns the terms of J that involve no label."""
        data, ridge = self.data, self.settings.ridge
        for view, (x, rows) in enumerate(zip(data.views, data.positions, strict=True)):
            problem = basis_problem(x, self.codes[rows], ridge, self.signed[view])
            self.bases[view] = problem.sweep(self.bases[view])
        problem = coding_problem(data, self.bases, ridge)
        self.codes = self.predictor.added_to(problem, self.codes).sweep(self.codes)
        return (
            self._energy + problem.cost(self.codes) + ridge * torch.cat(self.bases).square().sum()
        )
