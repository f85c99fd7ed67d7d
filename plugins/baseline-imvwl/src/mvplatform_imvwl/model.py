"""The iMVWL model."""

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from mvplatform import Batch, Context, Dataset, Model, Spec, Transform, default
from mvplatform_imvwl.solver import Solver, coding_problem


class IMVWL(Model):
    """Learns a subspace that the views share, and a label predictor (iMVWL, Tan et al. 2018).

    With codes V >= 0 (m, k), bases U_v (d_v, k), weights B (k, n), label correlations C (n, n),
    offsets b (n,), labels Y of -1 and +1, and masks O_v of observed rows and G of known labels:

        J = sum_v |O_v * (X_v - V U_v')|^2 + alpha |G * (V B C + b - Y)|^2 + beta |C|_*
            + ridge (|V|^2 + sum_v |U_v|^2 + |B|^2)

    U_v >= 0 too, unless the view has negative values. No step of the alternating solver raises J.
    A new row's code is the non-negative least-squares fit to the views that it has, and its
    scores are sigmoid(2 (v B C + b)). V partly stores the training labels, which such a code
    cannot; `refit` therefore ends by fitting the predictor to training rows coded as new ones.

    Source: a reconstruction of Tan, Yu, Domeniconi, Wang and Zhang, IJCAI 2018.
    """

    name = "imvwl"
    tasks = ("multilabel",)
    bases: Tensor
    mapping: Tensor
    offset: Tensor

    class Settings(Model.Settings):
        transforms: list[Spec[Transform]] = default(
            ["standardize", "normalize"],
            "The feature transforms. The other defaults assume that they give rows of unit length.",
        )
        rank: PositiveInt = Field(
            64, description="The number of dimensions of the shared subspace."
        )
        alpha: float = Field(
            0.003, gt=0, description="The weight of the label error in the objective."
        )
        beta: float = Field(
            0.0005,
            gt=0,
            description="The weight of the nuclear norm, which keeps the matrix of label "
            "correlations at a low rank.",
        )
        ridge: float = Field(
            1.0,
            gt=0,
            description="The weight of the squared penalty on the codes, the bases and the "
            "predictor.",
        )
        iterations: PositiveInt = Field(
            100, description="The largest number of rounds of the alternating solver."
        )
        tolerance: float = Field(
            1e-5,
            ge=0,
            description="The solver stops once a round lowers the objective by less than this "
            "share.",
        )
        refit: bool = Field(
            True,
            description="Whether the predictor is fitted again at the end, on codes that were "
            "computed without the labels, as those of new rows are.",
        )

    def fit(self, train: Dataset, context: Context) -> np.ndarray | None:
        rows = train.join(context.unlabelled) if context.unlabelled else train
        solver = Solver(Batch.of(rows, self.device), self.settings)
        for iteration, objective in enumerate(solver.run(), 1):
            context.log(iteration, {"objective": objective})
            self.chosen["iterations"] = iteration
        if self.settings.refit:
            solver.refit()
        predictor = solver.predictor
        self.keep(bases=torch.cat(solver.bases), mapping=predictor.mapping, offset=predictor.offset)
        return self._scores(solver.codes) if context.unlabelled else None

    def predict(self, data: Dataset) -> np.ndarray:
        return self._scores(self._codes(data))

    def embed(self, data: Dataset) -> np.ndarray:
        return self._codes(data).cpu().numpy()

    def _codes(self, data: Dataset) -> Tensor:
        bases = self.bases.split(self.shape.views)
        return coding_problem(Batch.of(data, self.device), bases, self.settings.ridge).solve()

    def _scores(self, codes: Tensor) -> np.ndarray:
        return (2 * (codes @ self.mapping + self.offset)).sigmoid().cpu().numpy()
