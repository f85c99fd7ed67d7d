"""Choosing kernels without labels: a good one predicts the other views of held-out rows."""

import numpy as np
import torch
from torch import Tensor

from mvplatform import Context, Dataset, View
from mvplatform_kernel.geometry import Geometry
from mvplatform_kernel.kernel import Choice
from mvplatform_kernel.rows import on_device
from mvplatform_kernel.search import Search
from mvplatform_kernel.solvers import groups_of
from mvplatform_kernel.targets import Targets

SKETCH_DIMS = 64
CHANCE = 3.0
"""Among n rows, the search can explain about CHANCE / n of the variance by luck."""
MIN_SHARE_OF_BEST = 0.1


def agreeing(data: Dataset, search: Search, context: Context) -> list[tuple[Choice, float]]:
    """Each view's choice, and the share of the other views' variance that it explains.

    That is 0 for a view that says nothing of the others, which gets the usual choice.
    """
    sketches = [_sketch(view, len(data), context.device) for view in data.views]
    found = {}
    for number, view in enumerate(data.views):
        paired = np.flatnonzero(data.present[view.rows].sum(1) > 1)
        if len(paired) > CHANCE:
            others = torch.cat(sketches[:number] + sketches[number + 1 :], 1)[view.rows[paired]]
            groups, rng = groups_of(data.groups, view.rows[paired]), context.rng("search")
            # Other views would reward the scaling that best spots a copy, so counts keep TF-IDF.
            usual = search.start(view.values)._asdict()
            fixed = {name: [usual[name]] for name in ("scaling", "power", "bandwidth")}
            own = search.model_copy(update=fixed if view.is_sparse else {})
            choice, explained = own.best(
                view.values[paired], Targets.of(others, groups), rng, doubt=0
            )
            if explained > CHANCE / min(len(paired), search.rows):
                found[number] = choice, explained
    floor = MIN_SHARE_OF_BEST * max((explained for _, explained in found.values()), default=0)
    found = {number: pair for number, pair in found.items() if pair[1] > floor}
    return [
        found.get(number) or (search.start(view.values), 0.0)
        for number, view in enumerate(data.views)
    ]


def padded(points: Tensor, view: View, rows: int) -> Tensor:
    """A view's (observed, d) points as (rows, d), zero where it is absent."""
    everyone = points.new_zeros(rows, points.shape[1])
    everyone[view.rows] = points
    return everyone


def _sketch(view: View, rows: int, device: torch.device) -> Tensor:
    whitened = Geometry().fit(on_device(view.values, device), 0.5, "whitened")
    assert isinstance(whitened, Tensor)
    points = whitened[:, :SKETCH_DIMS]
    return padded(points - points.mean(0), view, rows)
