"""A regression on the structure that all rows show, with or without labels."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from mvplatform import Dataset
from mvplatform_kernel.agreement import agreeing
from mvplatform_kernel.blend import Blend, spread
from mvplatform_kernel.candidates import Spaces
from mvplatform_kernel.families.base import Family, Problem
from mvplatform_kernel.kernel import Kernel
from mvplatform_kernel.ridge import Ridge
from mvplatform_kernel.rows import compacted
from mvplatform_kernel.spectral import leading_axes
from mvplatform_kernel.targets import Targets

MIN_ROWS = 50
MAX_ROWS = 4000
NEIGHBOURS = 10
SHRINKAGES = (0.1,)


class Unlabelled(Family):
    """Kernel ridge regression on the spectral embedding of labelled and unlabelled rows.

    A regression from each view places new rows in that embedding. It takes part only where there
    are at least half as many unlabelled rows as labelled ones.
    """

    def __init__(self, views: int) -> None:
        super().__init__(views)
        self.placing = nn.ModuleList(Ridge() for _ in range(views))
        self.blend, self.ridge = Blend(), Ridge()

    def fit(self, problem: Problem) -> Tensor | None:
        (sample, targets), context, settings = problem.sample, problem.context, problem.settings
        if len(problem.spare) < max(MIN_ROWS, len(problem.data) / 2):
            return None
        labelled = min(len(sample), MAX_ROWS // 2)
        spare = context.rng("unlabelled").permutation(len(problem.spare))[: MAX_ROWS - labelled]
        data = sample.take(np.arange(labelled)).join(
            compacted(problem.spare.take(spare), like=sample)
        )
        held_out = self._fit_embedding(data, problem)
        rest = self._placed(sample.take(np.arange(labelled, len(sample))))
        points = torch.cat([held_out[:labelled], rest])
        search = settings.search.model_copy(update={"scaling": ["cosine"], "power": [1.0]})
        choice, _ = search.best(points, targets, context.rng("search"))
        return self.ridge.fit(points, choice, targets, settings)

    def forward(self, data: Dataset, kernels: Sequence[Kernel]) -> Tensor:
        return self.ridge(self._placed(data))

    def _fit_embedding(self, data: Dataset, problem: Problem) -> Tensor:
        """Where the other rows place each row, which is as well as a new row is placed."""
        context, settings = problem.context, problem.settings
        numbers = [number for number, view in enumerate(data.views) if len(view.rows)]
        seen = Dataset(data.ids, tuple(data.views[number] for number in numbers), None, data.groups)
        found = agreeing(seen, settings.search.model_copy(update={"rows": 500}), context)
        pairs = [(view, choice) for view, (choice, _) in zip(seen.views, found, strict=True)]
        dims = min(max(16, 2 * problem.targets.values.shape[1]), 64)
        spaces = Spaces(pairs, len(data), dims, NEIGHBOURS, context.rng("noise"), context.device)
        graphs = spaces.graphs(dims, SHRINKAGES if len(pairs) > 1 else ())
        embedding = leading_axes(spaces.embeddings(graphs, dims)["consensus"], 2 * dims)
        targets, held_out = Targets.of(embedding, data.groups), {}
        for number, (view, choice) in zip(numbers, pairs, strict=True):
            ridge = self.placing[number]
            assert isinstance(ridge, Ridge)
            held_out[number] = ridge.fit(view.values, choice, targets.take(view.rows), settings)
        return self.blend.fit(*spread(data, held_out), targets)

    def _placed(self, data: Dataset) -> Tensor:
        return self.blend.of(self.placing, data)
