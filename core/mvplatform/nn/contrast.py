"""Learning from pairs of views."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mvplatform.data.dataset import Dataset
from mvplatform.errors import UserError

MAX_CONTRASTED_PAIRS = 1024


def info_nce(first: Tensor, second: Tensor, temperature: float, own: float = -math.inf) -> Tensor:
    r"""The InfoNCE loss, which draws each row of `first` towards the same row of `second`.

    Both inputs are (N, h). All 2N vectors are pooled. With $u^+$ the partner of $u$ and $t$ the
    temperature, the loss is the mean over $u$ of

    $$
    -\log \frac{\exp(\cos(u, u^+) / t)}{\exp(\text{own}) + \sum_{w \ne u} \exp(\cos(u, w) / t)}
    $$

    Above 1,024 pairs, negatives come from within equal groups of at most that many, so that memory
    grows linearly. With no pairs the loss is 0.
    """
    if not len(first):
        return first.sum()
    groups = math.ceil(len(first) / MAX_CONTRASTED_PAIRS)
    total = first.new_zeros(())
    for group in range(groups):
        pooled = functional.normalize(torch.cat([first[group::groups], second[group::groups]]))
        logits = (pooled / temperature @ pooled.T).fill_diagonal_(own)
        partners = torch.arange(len(pooled), device=pooled.device).roll(len(pooled) // 2)
        total = total + functional.cross_entropy(logits, partners, reduction="sum")
    return total / (2 * len(first))


def linked_views(data: Dataset, who: str) -> np.ndarray:
    """Return an (s, s) bool matrix of the pairs of views that share at least two rows.

    If these pairs do not connect all views, it raises a `UserError` that names the method `who`.
    """
    from scipy.sparse.csgraph import connected_components

    present = data.present.astype(np.int64)
    linked = (present.T @ present > 1) & ~np.eye(len(data.views), dtype=bool)
    count, group = connected_components(linked)
    if count > 1:
        names = np.array([view.name for view in data.views])
        groups = " and ".join(str(names[group == number].tolist()) for number in range(count))
        raise UserError(
            f"{who} aligns views through the samples that they share, and the views {groups} "
            "share fewer than two. Pick views that overlap with `select_views`."
        )
    return linked
