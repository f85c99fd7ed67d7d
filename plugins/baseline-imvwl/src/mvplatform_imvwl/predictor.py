"""The label side of the objective: V B C + b ~ Y on the known entries."""

from typing import Any

import torch
from torch import Tensor

from mvplatform import Batch
from mvplatform_imvwl.squares import LeastSquares


class Predictor:
    """Lowers  alpha |G * (V B C + b - Y)|^2 + beta |C|_* + ridge |B|^2  in B, C and b.

    Each step fills the unknown entries of Y with the present predictions. The squared error on
    the filled matrix bounds the masked one from above and touches it at the present values, so
    whatever lowers the bound lowers the objective.
    """

    def __init__(self, data: Batch, settings: Any) -> None:
        assert data.labels is not None and data.known is not None
        self.settings, self.known, self.signs = settings, data.known, 2 * data.labels - 1
        self.labelled = self.known.amax(1, keepdim=True)
        self.offset = (2 * data.labels.sum(0) + 1) / (self.known.sum(0) + 1) - 1
        # B and C are small and can be ill-conditioned, so they are kept in double precision.
        self.weights = self.offset.new_zeros(settings.rank, len(self.offset), dtype=torch.float64)
        self._set_correlations(torch.ones_like(self.weights[0]).diag())

    @property
    def mapping(self) -> Tensor:
        """(k, n): B C."""
        return (self.weights @ self.correlations).float()

    def cost(self, codes: Tensor) -> Tensor:
        errors = self.known * (self._scores(codes) - self.signs)
        return (
            self.settings.alpha * errors.square().sum(1).double().sum()
            + self.settings.beta * self.strengths.sum()
            + self.settings.ridge * self.weights.square().sum()
        )

    def added_to(self, problem: LeastSquares, codes: Tensor) -> LeastSquares:
        """The problem of the codes, with the bound on the label error as one more term."""
        mapping, weights = self.mapping, self.settings.alpha * self.labelled
        return LeastSquares(
            torch.cat([problem.grams, (mapping @ mapping.T)[None]]),
            torch.cat([problem.weights, weights], 1),
            problem.targets + weights * ((self._filled(codes) - self.offset) @ mapping.T),
            problem.ridge,
        )

    def update(self, codes: Tensor) -> None:
        filled, share = self._filled(codes), self.labelled.T / self.labelled.sum().clamp(min=1)
        # Centring takes the offset out of the other two problems.
        mean_code, mean_label = share @ codes, share @ filled
        centred = self.labelled * (codes - mean_code)
        gram = self.settings.alpha * (centred.T @ centred).double()
        cross = self.settings.alpha * (centred.T @ (filled - mean_label)).double()
        self._update_weights(gram, cross)
        self._update_correlations(gram, cross)
        self.offset = (mean_label - mean_code @ self.mapping)[0]

    def _update_weights(self, gram: Tensor, cross: Tensor) -> None:
        """Solve  gram B C C' + ridge B = cross C',  which is diagonal in the two eigenbases."""
        variances, axes = torch.linalg.eigh(gram)
        rotated = axes.T @ cross @ self.correlations.T @ self.directions
        scales = variances.clamp(min=0).outer(self.strengths.square()) + self.settings.ridge
        self.weights = axes @ (rotated / scales) @ self.directions.T

    def _update_correlations(self, gram: Tensor, cross: Tensor) -> None:
        """With C = D E and D D' = (C C')^(1/2) as it stands, |C|_* <= (|D|^2 + |E|^2) / 2.

        The two are equal at the present E, and the bound makes E a ridge regression.
        """
        root = self.directions * self.strengths.sqrt()
        mapped = self.weights @ root
        system = mapped.T @ gram @ mapped
        system.diagonal().add_(self.settings.beta / 2)
        self._set_correlations(root @ torch.linalg.solve(system, mapped.T @ cross))

    def _set_correlations(self, correlations: Tensor) -> None:
        self.correlations = correlations
        self.directions, self.strengths, _ = torch.linalg.svd(correlations)

    def _scores(self, codes: Tensor) -> Tensor:
        return torch.addmm(self.offset, codes, self.mapping)

    def _filled(self, codes: Tensor) -> Tensor:
        return self._scores(codes).lerp_(self.signs, self.known)
