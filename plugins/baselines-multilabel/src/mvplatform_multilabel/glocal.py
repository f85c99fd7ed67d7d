"""The GLOCAL model."""

from typing import Any

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn import functional

from mvplatform import Batch, Context, Shape
from mvplatform.data import check_pairs
from mvplatform.nn import conjugate_gradients, kmeans
from mvplatform_multilabel.classical import Classical, WeakLabels
from mvplatform_multilabel.filling import Filling
from mvplatform_multilabel.limits import MAX_ROWS

LAPLACIAN_STEPS = 60


class GLOCAL(Classical):
    """A low-rank regression on the joined views that learns global and local label correlations.

    k-means splits the m rows of X into groups b. With labels S of -1 and +1, a mask G of the known
    ones, latent labels V (m, k), a decoder U (n, k), a regressor B (d, k), predictions F = X B U'
    and, for each group, a label Laplacian Z_b Z_b' whose factor has rows of unit length:

        J = |G * (V U' - S)|^2 + a0 |V - X B|^2 + aV |V|^2 + aU |U|^2 + aB |B|^2
            + sum_b ( aG (m_b / m) |F Z_b|^2 + aL |F_b Z_b|^2 )

    X holds the views side by side, a missing one filled with its mean, and a column of ones. Each
    weight a is a setting, rescaled by the size of its term. It is cubic in the smaller of the
    rows and the features, which may be at most 20,000.

    Source: Zhu, Kwok and Zhou, IEEE TKDE 30(6), 2018, and its code.
    """

    name = "glocal"
    regressor: Tensor
    decoder: Tensor

    class Settings(Classical.Settings):
        rank: PositiveInt = Field(20, description="The number of latent labels.")
        groups: PositiveInt = Field(
            3, description="The number of groups into which the rows are divided."
        )
        coupling: PositiveFloat = Field(
            1.0, description="Scales the weight that holds the latent labels near the regression."
        )
        local_weight: NonNegativeFloat = Field(
            1e-5, description="Scales the weight of the label correlations within each group."
        )
        global_weight: NonNegativeFloat = Field(
            1e-3, description="Scales the weight of the label correlations over all rows."
        )
        factor_ridge: PositiveFloat = Field(
            0.125,
            description="Scales the ridge penalties on the latent labels and on their decoder.",
        )
        ridge: PositiveFloat = Field(
            0.125, description="Scales the ridge penalty on the regressor."
        )
        warm_up: int = Field(
            15,
            ge=0,
            description="The number of first rounds, which leave out the label correlations.",
        )
        iterations: PositiveInt = Field(15, description="The number of rounds after the warm-up.")

    def __init__(self, settings: Any, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.filling = Filling()

    def check_size(self, rows: int) -> None:
        if sum(self.shape.views) > MAX_ROWS:
            name = f"glocal, on more than {MAX_ROWS:,} features,"
            check_pairs(name, rows, MAX_ROWS, "Narrow the views with the transform `pca`.")

    def solve(self, batch: Batch, labels: WeakLabels, context: Context) -> None:
        settings, x = self.settings, self.filling.joined(batch).double()
        components = principal_components(x)
        centres = kmeans(components, min(settings.groups, len(x)), context.rng("groups"), 1)
        groups = torch.cdist(components, centres).argmin(1)
        solver = Solver(components, groups, labels, x.shape[1], settings)
        for iteration in range(1, settings.warm_up + settings.iterations + 1):
            if iteration <= settings.warm_up:
                solver.warm_up()
            else:
                solver.update()
                context.log(iteration, {"objective": float(solver.objective())})
        # The components are X R, so the axes R are X' components / their squared lengths.
        regressor = x.T @ (components @ (solver.b / solver.squares))
        self.keep(regressor=regressor.float(), decoder=solver.u.float())

    def margins(self, batch: Batch) -> Tensor:
        return self.filling.joined(batch) @ self.regressor @ self.decoder.T


def principal_components(x: Tensor) -> Tensor:
    """(m, rank): X R, with the axes R of its thin SVD. The columns are orthogonal."""
    tall = len(x) > x.shape[1]
    squares, vectors = torch.linalg.eigh(x.T @ x if tall else x @ x.T)
    kept = squares > 1e-11 * squares[-1]
    return x @ vectors[:, kept] if tall else vectors[:, kept] * squares[kept].sqrt()


class Solver:
    """Lowers J in one block after another. X has orthogonal columns, so X'X is diagonal."""

    def __init__(
        self, x: Tensor, groups: Tensor, labels: WeakLabels, features: int, settings: Any
    ) -> None:
        self.x, self.squares = x, x.square().sum(0)[:, None]
        self.known, self.signs = labels.known, labels.signs
        (m, n), k, g, total = self.known.shape, settings.rank, settings.groups, self.known.sum()
        self.a0 = settings.coupling * total / (k * m)
        self.av, self.au = (settings.factor_ridge * total / (k * size) for size in (m, n))
        self.ab = settings.ridge * total / (k * features)
        members = functional.one_hot(groups, g).T.to(x)
        self.emphasis = (total / m**2) * (
            settings.global_weight * members.mean(1, keepdim=True)
            + settings.local_weight * g**2 * members
        )
        """(g, m): the diagonals O_b, which make the last sum of J sum_b |O_b^1/2 F Z_b|^2."""
        self.u, self.v = torch.rand(n, k).to(x), torch.rand(m, k).to(x)
        self.z = functional.normalize(torch.rand(g, n, k).to(x), dim=2)
        self.b, self.h = x.new_zeros(x.shape[1], k), x.new_zeros(m, k)
        """h is X B."""

    def warm_up(self) -> None:
        """A round without the Laplacians, in which each block has a closed form."""
        self.u = _solve_rows(_masked_grams(self.known.T, self.v, self.au), self.signs.T @ self.v)
        self._update_v()
        self._set_b(self.a0 * (self.x.T @ self.v) / (self.a0 * self.squares + self.ab))

    def update(self) -> None:
        self._update_z()
        self._update_v()
        self._update_u()
        self._update_b()

    def objective(self) -> Tensor:
        return (
            (self.known * (self.v @ self.u.T) - self.signs).square().sum()
            + self.a0 * (self.v - self.h).square().sum()
            + self.av * self.v.square().sum()
            + self.au * self.u.square().sum()
            + self.ab * self.b.square().sum()
            + (self._spreads() * self._couplings()).sum()
        )

    def _update_z(self) -> None:
        """Projected gradient steps on tr(Z' K Z), for K = U H' O H U', too short to raise it."""
        u, spreads, triangle = self.u, self._spreads(), torch.linalg.qr(self.u).R
        largest = torch.linalg.eigvalsh(triangle @ spreads @ triangle.T)[:, -1:, None]
        pull = u @ torch.where(largest > 0, spreads / (1.01 * largest), 0)
        for _ in range(LAPLACIAN_STEPS):
            self.z = functional.normalize(self.z - pull @ (u.T @ self.z), dim=2)

    def _update_v(self) -> None:
        grams = _masked_grams(self.known, self.u, self.a0 + self.av)
        self.v = _solve_rows(grams, self.signs @ self.u + self.a0 * self.h)

    def _update_u(self) -> None:
        grams, spreads, z = _masked_grams(self.known.T, self.v, self.au), self._spreads(), self.z

        def system(u: Tensor) -> Tensor:
            return (grams @ u[..., None])[..., 0] + (z @ (z.mT @ u) @ spreads).sum(0)

        target = self.signs.T @ self.v
        self.u = conjugate_gradients(system, lambda x: _solve_rows(grams, x), target, self.u)

    def _update_b(self) -> None:
        diagonal, couplings = self.a0 * self.squares + self.ab, self._couplings()

        def system(b: Tensor) -> Tensor:
            correlated = self.emphasis[..., None] * (self.x @ b @ couplings)
            return diagonal * b + self.x.T @ correlated.sum(0)

        target = self.a0 * (self.x.T @ self.v)
        self._set_b(conjugate_gradients(system, lambda x: x / diagonal, target, self.b))

    def _set_b(self, b: Tensor) -> None:
        self.b, self.h = b, self.x @ b

    def _spreads(self) -> Tensor:
        """(g, k, k): H' O_b H."""
        return self.h.T @ (self.emphasis[..., None] * self.h)

    def _couplings(self) -> Tensor:
        """(g, k, k): U' Z_b Z_b' U."""
        projected = self.u.T @ self.z
        return projected @ projected.mT


def _masked_grams(mask: Tensor, factors: Tensor, ridge: Tensor) -> Tensor:
    """For each row i of the mask: factors' diag(mask_i) factors + ridge I."""
    rank = factors.shape[1]
    grams = (mask @ (factors[:, :, None] * factors[:, None]).flatten(1)).view(-1, rank, rank)
    return grams + ridge * torch.eye(rank).to(grams)


def _solve_rows(grams: Tensor, targets: Tensor) -> Tensor:
    return torch.linalg.solve(grams, targets[..., None])[..., 0]
