"""The LVSL model."""

from typing import Any

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from mvplatform import Batch, Context
from mvplatform.nn import SparseProduct, conjugate_gradients, inner, links_to
from mvplatform_multilabel.classical import WeakLabels
from mvplatform_multilabel.filling import FilledView
from mvplatform_multilabel.kernels import KernelViews, weigh_views
from mvplatform_multilabel.linalg import shrink

FIRST_PENALTY, PENALTY_GROWTH, LAST_PENALTY = 0.1, 1.5, 1e6
_SORTED_POINTS = 1024


class LVSL(KernelViews):
    """Each view regresses on its own soft labels, which a low-rank matrix ties to the given ones.

    With the known positives Y (m, n), Gaussian kernels K_v, the Laplacians L_v of neighbour
    graphs, soft labels P_v (m, n) and label correlations C (n, n):

        e_v = |K_v B_v - P_v|^2 + smoothness tr(P_v' L_v P_v)
        J   = sum_v ( theta_v e_v + ridge tr(B_v' K_v B_v) + tie |P_v - Y C|^2 )
              + 2 low_rank |C|_* + evenness |theta|^2 / 2

    A row scores sum_v theta_v k(x_v, training rows) B_v. A missing view is filled with its mean,
    and an unknown label is 0 in Y. It is cubic in the training rows, and takes at most 20,000.

    Source: Zhao, Gao, Lu and Sun, IEEE Transactions on Multimedia 25, and its code.
    """

    name = "lvsl"

    class Settings(KernelViews.Settings):
        sigma: PositiveFloat = Field(
            0.4, description="The standard deviation of the Gaussian kernel."
        )
        ridge: PositiveFloat = Field(
            0.1, description="The ridge penalty on each regression (λ1 in the paper)."
        )
        evenness: PositiveFloat = Field(
            1e5, description="A higher value makes the views' weights more equal (λ2 in the paper)."
        )
        smoothness: NonNegativeFloat = Field(
            1e-3,
            description="The weight of agreement between neighbours' soft labels (λ3 in the "
            "paper).",
        )
        tie: PositiveFloat = Field(
            100.0,
            description="The weight that holds soft labels near the given ones (λ4 in the paper).",
        )
        low_rank: NonNegativeFloat = Field(
            1e-3,
            description="The weight of the nuclear norm of the label correlations (λ5 in the "
            "paper).",
        )
        neighbours: PositiveInt = Field(
            10, description="The number of neighbours of each row in a view's graph."
        )
        iterations: PositiveInt = Field(
            30,
            description="The number of rounds. The objective is smallest at zero, so many more "
            "rounds do harm.",
        )

    def kernel(self, distances: Tensor) -> Tensor:
        return (distances / (-2 * self.settings.sigma**2)).exp_()

    def solve(self, batch: Batch, labels: WeakLabels, context: Context) -> None:
        settings, y, views = self.settings, labels.positives, self.filling.views(batch)
        learners = [ViewLearner(view, self, y) for view in views]
        theta = y.new_full((len(views),), 1 / len(views))
        identity, gram = torch.eye(y.shape[1]).to(y), len(views) * y.T @ y
        correlations, multipliers, mu = identity, torch.zeros_like(identity), FIRST_PENALTY
        for iteration in range(1, settings.iterations + 1):
            tied = y @ correlations
            errors = [x.update(weight, tied) for x, weight in zip(learners, theta, strict=True)]
            low_rank = shrink(correlations + multipliers / mu, settings.low_rank / mu)
            soft = torch.stack([x.soft for x in learners]).sum(0)
            correlations = torch.linalg.solve(
                gram + mu / settings.tie * identity,
                soft.T @ y + (mu * low_rank - multipliers) / settings.tie,
            )
            multipliers = multipliers + mu * (correlations - low_rank)
            mu = min(PENALTY_GROWTH * mu, LAST_PENALTY)
            theta = weigh_views(torch.stack(errors), settings.evenness)
            context.log(iteration, {"error": float(theta @ torch.stack(errors))})
        coefficients, fitted = [x.coefficients() for x in learners], [x.fitted for x in learners]
        self.keep_solution(views, coefficients, fitted, theta, labels)


class ViewLearner:
    """One view's regression B and soft labels P.

    The kernel is decomposed once. With N = E'E and N^1/2 K N^1/2 = Q diag(a) Q' on the view's
    points, the regression for any weight theta is a rescaling of Q' N^-1/2 E' P.
    """

    def __init__(self, view: FilledView, model: LVSL, y: Tensor) -> None:
        self.view, self.settings = view, model.settings
        distances = view.distances(view.points).fill_diagonal_(0)
        links = neighbour_links(view, distances, self.settings.neighbours)
        self.links, self.degrees = SparseProduct(links), torch.tensor(links.sum(1)).to(y)[:, None]
        self.roots = view.index.bincount().double().sqrt()[:, None]
        values, vectors = torch.linalg.eigh(model.kernel(distances) * self.roots * self.roots.T)
        self.values, self.basis = values.clamp_min(0)[:, None], vectors / self.roots
        self.soft = torch.full_like(y, 0.5)

    def update(self, theta: Tensor, tied: Tensor) -> Tensor:
        """Solve for B, then for P given Y C. Returns the view's error e."""
        ridge, tie, smoothness = self.settings.ridge, self.settings.tie, self.settings.smoothness
        self.rotated = self.basis.T @ self.view.pool(self.soft) / (self.values + ridge / theta)
        self.fitted = (self.basis @ (self.values * self.rotated))[self.view.index]
        diagonal = theta + tie + theta * smoothness * self.degrees
        target = torch.addcmul(tie * tied, theta, self.fitted)
        self.soft = conjugate_gradients(
            lambda x: self.links(x).mul_(-theta * smoothness).addcmul_(diagonal, x),
            lambda x: x / diagonal,
            target,
            start=target / (theta + tie),
            steps=200,
        )
        roughness = inner(self.soft, self.degrees * self.soft - self.links(self.soft))
        return torch.dist(self.fitted, self.soft).square() + smoothness * roughness

    def coefficients(self) -> Tensor:
        """(p, n): E' B."""
        return self.roots.square() * (self.basis @ self.rotated)


def neighbour_links(view: FilledView, distances: Tensor, count: int) -> Any:
    """Sparse (m, m): exp(-distance^2 / 2) where either row is among the other's nearest.

    `distances` are the squared ones between the view's points. Of tied rows the first are taken.
    """
    index, rows = view.index, torch.arange(len(view.index), device=view.index.device)
    count = min(count, len(rows) - 1)
    # Filled rows coincide, so no later one than the first few can be a neighbour.
    last = index == len(view.points) - 1
    candidates = rows[~last | (last.cumsum(0) <= count + 1)]
    orders = [
        block[:, index[candidates]].argsort(dim=1, stable=True)[:, : count + 1].clone()
        for block in distances.split(_SORTED_POINTS)
    ]
    nearest = candidates[torch.cat(orders)][index]
    others = nearest != rows[:, None]
    weights = (distances[index[:, None], index[nearest]] / -2).exp()
    links = links_to(nearest, len(rows), weights * (others & (others.cumsum(1) <= count)))
    return links.maximum(links.T)
