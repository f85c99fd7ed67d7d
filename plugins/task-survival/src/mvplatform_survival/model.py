"""A Cox model on a sum of kernels, which chooses their weights itself."""

from typing import Any

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from mvplatform import Context, Dataset, Model, Shape, Spec, Transform, UserError, default
from mvplatform_survival.basis import Basis
from mvplatform_survival.likelihood import RiskSets

_SAMPLE_ROWS = 4000
"""The bases and the variances are learned from at most this many rows."""
_SPREAD = 1.5
"""The prior deviation of the logarithm of a kernel's variance."""
_MAX_STEPS = 30


class KernelCox(Model):
    """A Cox model that allows effects that are not linear, and weighs the views itself.

    The risk, of shape (rows, 1), is the sum of f_v(x_v) + g_v(x_v) over the views v that a row has.
    f_v and g_v are Gaussian processes with a linear and a Gaussian kernel. They maximise Cox's
    partial likelihood times their prior. Each kernel's variance follows the evidence in Laplace's
    approximation (MacKay 1992), so a view with no signal fades, and no row is set aside to tune.
    """

    name = "kernel_cox"
    target_kinds = ("survival",)
    coefficients: Tensor

    class Settings(Model.Settings):
        transforms: list[Spec[Transform]] = default(
            [], "Transforms that run before the model. It needs none, since it scales each view."
        )
        rank: PositiveInt = Field(
            128, description="The largest number of features used to approximate each kernel."
        )

    def __init__(self, settings: Any, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.bases: Any = nn.ModuleList(Basis() for _ in shape.views)

    def fit(self, train: Dataset, context: Context) -> None:
        assert train.labels
        rng = context.rng("samples")
        for basis, view in zip(self.bases, train.views, strict=True):
            sample = rng.permutation(len(view.rows))[:_SAMPLE_ROWS]
            basis.fit(view.values[sample], self.settings.rank, self.device)
        rows = rng.permutation(np.flatnonzero(train.labels.labelled))
        times, events = torch.tensor(train.labels.values[rows], device=self.device).T
        if not events.any():
            raise UserError(
                "The training rows have no event: the data has too few events to split."
            )
        x = self._features(train.take(rows))
        widths = [width for basis in self.bases for width in basis.widths]
        kernels = np.repeat(np.arange(len(widths)), widths)
        members = x.new_tensor(np.arange(len(widths))[:, None] == kernels)
        beta, variances = x.new_zeros(x.shape[1]), x.new_full((len(widths),), 1 / len(widths))
        # The many steps that settle the variances take a sample, and a few more take all rows.
        for count in sorted({min(len(x), _SAMPLE_ROWS), len(x)}):
            part, sets = x[:count], RiskSets(times[:count], events[:count])
            for _ in range(_MAX_STEPS):
                before = beta
                beta, determined = _newton_step(part, sets, beta, variances @ members)
                if (part @ (beta - before)).square().mean() < 1e-5:
                    break
                if count <= _SAMPLE_ROWS:
                    squares = members @ beta.square()
                    variances = _evidence_step(variances, squares, members @ determined)
        self.keep(coefficients=beta)

    def predict(self, data: Dataset) -> np.ndarray:
        return (self._features(data) @ self.coefficients)[:, None].cpu().numpy()

    def embed(self, data: Dataset) -> np.ndarray:
        """(rows, views): the share of each view in the risk."""
        terms = self._features(data) * self.coefficients
        shares = terms.split([sum(basis.widths) for basis in self.bases], 1)
        return torch.stack([share.sum(1) for share in shares], 1).float().cpu().numpy()

    def _features(self, data: Dataset) -> Tensor:
        blocks = []
        for basis, view in zip(self.bases, data.views, strict=True):
            blocks.append(basis.axes.new_zeros(len(data), sum(basis.widths)))
            blocks[-1][view.rows] = basis(view.values)
        return torch.cat(blocks, 1)


def _newton_step(
    x: Tensor, sets: RiskSets, beta: Tensor, variances: Tensor
) -> tuple[Tensor, Tensor]:
    """Better coefficients, and for each the share that the data determines and not the prior."""

    def objective(point: Tensor) -> Tensor:
        return sets.loss(x @ point) + (point.square() / variances).sum() / 2

    gradient, hessian = sets.derivatives(x, x @ beta)
    covariance = torch.cholesky_inverse(torch.linalg.cholesky(hessian + (1 / variances).diag()))
    step, start = covariance @ (gradient + beta / variances), objective(beta)
    while objective(beta - step) > start + 1e-9:
        step = step / 2
    return beta - step, 1 - covariance.diagonal() / variances


def _evidence_step(variances: Tensor, squares: Tensor, determined: Tensor) -> Tensor:
    """MacKay's update of each kernel's variance, under a log-normal prior around an equal share.

    It rests where squares / variances - determined, twice the slope of the log evidence, equals
    the prior's pull.
    """
    pull = 2 * (variances * len(variances)).log() / _SPREAD**2
    up, down = squares / variances + (-pull).relu(), determined + pull.relu()
    return variances * (up + 1) / (down + 1)
