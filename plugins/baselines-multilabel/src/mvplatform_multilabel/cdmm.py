"""The CDMM model."""

from collections.abc import Sequence
from typing import Literal

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

from mvplatform import Batch, Context
from mvplatform.nn import squared_distances
from mvplatform_multilabel.classical import WeakLabels
from mvplatform_multilabel.filling import FilledView, with_ones
from mvplatform_multilabel.kernels import KernelViews, weigh_views

MIN_AFFINITY = 0.01


class CDMM(KernelViews):
    """A kernel regression for each view, on labels spread over their affinities, kept diverse.

    With the known positives Y (m, n), a label affinity A with row sums D, Gaussian kernels K_v
    and the centring matrix H:

        T   = Y D^-1/2 A D^-1/2
        M_v = sum over u <= v and w != u of H K_w H
        (K_v + diversity M_v K_v + I / c) B_v = T

    A row scores sum_v theta_v k(x_v, training rows) B_v, where a view with a lower training error
    has a higher theta_v. A missing view is filled with its mean, and an unknown label is 0 in Y.
    It is cubic in the training rows, and takes at most 20,000.

    Source: Zhao, Gao, Lu, Sun and Cheng, Knowledge-Based Systems 218, 2021, and its code.
    """

    name = "cdmm"

    class Settings(KernelViews.Settings):
        sigma: PositiveFloat = Field(
            0.5,
            description="The bandwidth of the Gaussian kernel, which divides the squared distance.",
        )
        c: PositiveFloat = Field(1.0, description="The inverse of the ridge penalty.")
        diversity: float = Field(
            1e-4,
            ge=0,
            description="The weight of the HSIC penalty on views that agree (alpha in the paper).",
        )
        evenness: PositiveFloat = Field(
            1e5, description="A higher value makes the views' weights more equal (λ in the paper)."
        )
        label_share: float = Field(
            0.8,
            ge=0,
            le=1,
            description="The share of the affinity that comes from labels (η in the paper).",
        )
        affinity: Literal["code", "paper"] = Field(
            "code",
            description="Whether the label affinity follows the authors' `code` or their `paper`.",
        )

    def kernel(self, distances: Tensor) -> Tensor:
        return (distances / -self.settings.sigma).exp_()

    def solve(self, batch: Batch, labels: WeakLabels, context: Context) -> None:
        views = self.filling.views(batch)
        targets = self._targets(views, labels.positives)
        kernels = [self.kernel(x.distances(x.points)) for x in views]
        coefficients, fitted = [], []
        for number, (view, kernel) in enumerate(zip(views, kernels, strict=True)):
            # Multiplied by E', the m equations become one for each of the view's points.
            weights = self.settings.diversity * _pooled_penalty(number, views, kernels)
            weights.diagonal().add_(view.index.bincount())
            system = weights @ kernel
            system.diagonal().add_(1 / self.settings.c)
            coefficients.append(torch.linalg.solve(system, view.pool(targets)))
            fitted.append((kernel @ coefficients[-1])[view.index])
        errors = torch.stack([(scores - targets).square().sum() for scores in fitted])
        theta = weigh_views(errors, self.settings.evenness)
        self.keep_solution(views, coefficients, fitted, theta, labels)

    def _targets(self, views: Sequence[FilledView], y: Tensor) -> Tensor:
        share, by_code = self.settings.label_share, self.settings.affinity == "code"
        of_labels, of_sums = (_agreement, _closeness) if by_code else (_jaccard, _mean_kernel)
        sums = (view.pool(y).T @ with_ones(view.points.double()) for view in views)
        affinity = share * of_labels(y) + (1 - share) * sum(map(of_sums, sums)) / len(views)
        affinity = affinity * (affinity >= MIN_AFFINITY)
        scales = (affinity.sum(1) + 1e-10).rsqrt()
        return y @ (scales[:, None] * affinity * scales)


def _pooled_penalty(number: int, views: Sequence[FilledView], kernels: Sequence[Tensor]) -> Tensor:
    """E' M E for this view, without forming the (m, m) matrix M."""
    own, total = views[number], torch.zeros_like(kernels[number])
    for other, (view, kernel) in enumerate(zip(views, kernels, strict=True)):
        if times := number + (other > number):
            means = kernel @ view.index.bincount().double() / len(view.index)
            centred = kernel - means - means[:, None] + means[view.index].mean()
            half = own.pool(centred[view.index]).T.contiguous()
            total.add_(own.pool(half[view.index]), alpha=times)
    return total


def _agreement(y: Tensor) -> Tensor:
    """The share of the rows on which two labels agree."""
    return 1 - squared_distances(y.T, y.T) / len(y)


def _jaccard(y: Tensor) -> Tensor:
    both, counts = y.T @ y, y.sum(0)
    return both / (counts + counts[:, None] - both).clamp_min(1)


def _closeness(sums: Tensor) -> Tensor:
    """1 minus the distance between the labels' summed features, with each column standardised."""
    centred = sums - sums.mean(0)
    deviations = (centred.square().sum(0) / max(1, len(sums) - 1)).sqrt()
    varying = deviations > 1e-12 * sums.abs().amax(0)
    scaled = centred[:, varying] / deviations[varying]
    return 1 - squared_distances(scaled, scaled).fill_diagonal_(0).sqrt()


def _mean_kernel(sums: Tensor) -> Tensor:
    """exp(-distance^2) between the labels' mean features. The last column counts their rows."""
    means = sums / sums[:, -1:].clamp_min(1)
    return (-squared_distances(means, means)).exp()
