"""From scores to probabilities, by small logistic regressions on held-out scores."""

import torch
from torch import Tensor
from torch.nn import functional

from mvplatform import Part
from mvplatform_kernel.geometry import TINY
from mvplatform_kernel.minimum import minimise
from mvplatform_kernel.targets import Targets

LOGIT_MARGIN = 0.05
MAX_MIXED_CLASSES = 30
MAX_CELLS = 500_000
FREE = (-50.0, 50.0)


class ClassLink(Part):
    """p = softmax(log frequencies + b + S (a I + W)), with b and W drawn towards 0.

    W recovers a class that lies between two others, which a linear score never ranks first.
    """

    bias: Tensor
    matrix: Tensor

    def fit(self, scores: Tensor, frequencies: Tensor, targets: Targets) -> Tensor:
        classes, size = len(frequencies), scores.square().mean().sqrt().clamp(min=1e-3)
        z, base = scores / size, frequencies.clamp(min=0.1 / len(scores)).log()
        # One imagined row of every class keeps the slope finite where no row is wrong.
        labels = targets.labels(frequencies).lerp(z.new_tensor(1 / classes), 1 / (len(z) + 1))
        labels, mixed = labels * targets.weights[:, None] / len(z), classes <= MAX_MIXED_CLASSES

        def cost(at: Tensor) -> Tensor:
            slope, bias, mixing = at.float().split([1, classes, len(at) - classes - 1])
            logits = base + bias + slope * z + (z @ mixing.view(classes, -1) if len(mixing) else 0)
            prior = bias.square().sum() / 8 + 1.5 * mixing.square().sum()
            return prior / targets.independent - (labels * logits.log_softmax(1)).sum()

        cells = classes**2 * (mixed and classes > 2)
        best = minimise(cost, [(0.0, 50.0)] + [FREE] * (classes + cells), z.device)
        matrix = best[0] * torch.eye(classes, device=z.device)
        matrix += best[-cells:].view_as(matrix) if cells else 0
        self.keep(bias=base + best[1 : classes + 1], matrix=matrix / size)
        return self(scores)

    def forward(self, scores: Tensor) -> Tensor:
        return (self.bias + scores @ self.matrix).softmax(1)


class Calibration(Part):
    """The final logits: a weighted sum of 1, logit f, L(p, 0.05), L(p, f) and log q.

    f are the frequencies, and L(p, m) = asinh(p / m) - asinh((1 - p) / m) is a logit that stays
    finite where an estimate p leaves [0, 1]. For labels, q is their vote. For classes, q is the
    pooled probability, and the only term.
    """

    weights: Tensor

    def fit_classes(self, q: Tensor, frequencies: Tensor, targets: Targets) -> None:
        logs, labels = q.clamp(min=TINY).log(), targets.labels(frequencies)

        def cost(change: Tensor) -> Tensor:
            losses = functional.cross_entropy((1 + change.float()) * logs, labels, reduction="none")
            return (losses @ targets.weights + 8 * change.square().sum()) / len(labels)

        power = 1 + minimise(cost, [(-0.9, 1.0)], logs.device)
        self.keep(weights=functional.pad(power, (4, 0)))

    def fit_labels(self, p: Tensor, q: Tensor, frequencies: Tensor, targets: Targets) -> None:
        rows = 1 + MAX_CELLS // p.shape[1]
        weights = (targets.known * targets.weights[:, None])[:rows]
        terms = _terms(p[:rows], q[:rows], frequencies)[:, weights > 0]
        labels, weights = targets.labels(frequencies)[:rows][weights > 0], weights[weights > 0]
        start = terms.new_tensor([0, 0.5, 0.25, 0, 0])

        def cost(change: Tensor) -> Tensor:
            logits = (start + change.float()) @ terms
            loss = functional.binary_cross_entropy_with_logits(
                logits, labels, weights, reduction="sum"
            )
            return (loss + change.square().sum()) / len(labels) ** 0.5

        bounds = [FREE, FREE, (-0.25, 2.0), (0.0, 2.0), (0.0, 2.0)]
        self.keep(weights=start + minimise(cost, bounds, terms.device))

    def forward(self, p: Tensor, q: Tensor, frequencies: Tensor) -> Tensor:
        return torch.tensordot(self.weights, _terms(p, q, frequencies), 1)


def _terms(p: Tensor, q: Tensor, frequencies: Tensor) -> Tensor:
    rates = frequencies.clamp(1e-4, 1 - 1e-4).expand_as(p)
    finite = [(p / m).asinh() - ((1 - p) / m).asinh() for m in (LOGIT_MARGIN, rates)]
    return torch.stack([torch.ones_like(p), rates.logit(), *finite, q.clamp(min=TINY).log()])
