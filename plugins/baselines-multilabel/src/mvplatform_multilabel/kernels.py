"""What CDMM and LVSL share: a Gaussian kernel regression for each view, and their weighted sum."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from mvplatform import Batch, Part, Shape
from mvplatform.data import check_pairs
from mvplatform_multilabel.classical import Classical, WeakLabels
from mvplatform_multilabel.filling import FilledView, Filling
from mvplatform_multilabel.limits import MAX_ROWS

THRESHOLDS = 51


class Expansion(Part):
    """One view's (p, d) training points and their (p, n) coefficients."""

    points: Tensor
    coefficients: Tensor


class KernelViews(Classical):
    """Scores a row x as sum_v theta_v k(x_v, training rows) B_v, against one threshold."""

    view_weights: Tensor
    threshold: Tensor

    def __init__(self, settings: Any, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.filling = Filling()
        self.expansions = nn.ModuleList(Expansion() for _ in shape.views)

    @abstractmethod
    def kernel(self, distances: Tensor) -> Tensor:
        """The kernel at these squared distances."""

    def check_size(self, rows: int) -> None:
        advice = "Lower split.train, or use naim3l, which is linear in the rows."
        check_pairs(self.name, rows, MAX_ROWS, advice)

    def keep_solution(
        self,
        views: Sequence[FilledView],
        coefficients: Sequence[Tensor],
        fitted: Sequence[Tensor],
        weights: Tensor,
        labels: WeakLabels,
    ) -> None:
        """Keep each view's pooled B_v. `fitted` holds the (m, n) training scores K_v B_v."""
        for expansion, view, values in zip(self.expansions, views, coefficients, strict=True):
            assert isinstance(expansion, Expansion)
            expansion.keep(points=view.points, coefficients=values)
        scores = torch.tensordot(weights, torch.stack(list(fitted)), 1)
        self.keep(view_weights=weights, threshold=best_threshold(scores, labels))

    def margins(self, batch: Batch) -> Tensor:
        scores = []
        for view, kept in zip(self.filling.views(batch), self.expansions, strict=True):
            assert isinstance(kept, Expansion)
            kernel = self.kernel(view.distances(kept.points))
            scores.append((kernel @ kept.coefficients)[view.index])
        return 2 * (torch.tensordot(self.view_weights, torch.stack(scores), 1) - self.threshold)

    def diagnostics(self) -> dict[str, Tensor]:
        return {"view_weights": self.view_weights}


def weigh_views(errors: Tensor, evenness: float) -> Tensor:
    """theta_v = 1 / s + (mean(e) - e_v) / evenness, kept positive and summing to 1."""
    weights = (1 / len(errors) + (errors.mean() - errors) / evenness).clamp_min(1e-7)
    return weights / weights.sum()


def best_threshold(scores: Tensor, labels: WeakLabels) -> Tensor:
    """Of 51 values from 0 to the highest score, the first that errs least on the known labels."""
    candidates = torch.linspace(0, 1, THRESHOLDS).to(scores) * scores.max().clamp_min(0)
    signs = labels.signs
    # Calling an entry positive gains 1 if it is, and loses 1 if it is known not to be.
    gains = torch.stack([(signs * (scores > value)).sum() for value in candidates])
    return candidates[gains.argmax()]
