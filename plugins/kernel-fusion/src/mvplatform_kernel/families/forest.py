"""Trees, which find thresholds and interactions among single columns."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mvplatform import Dataset
from mvplatform_kernel.families.base import Family, Problem
from mvplatform_kernel.families.table import Table
from mvplatform_kernel.kernel import Kernel

TREES = 100
SHARE = 0.7
MAX_TREE_ROWS = 8000
MAX_TRIED = 32
MAX_OUTPUTS = 16


class Forest(Family):
    """Extremely randomised trees (Geurts et al. 2006) on the joined columns.

    Each tree grows on a random share of the groups, and scores the others as held-out rows. Of
    many labels, it regresses the leading principal components.
    """

    roots: Tensor
    branches: Tensor
    columns: Tensor
    thresholds: Tensor
    values: Tensor
    axes: Tensor

    def __init__(self, views: int) -> None:
        super().__init__(views)
        self.table = Table(views)

    def fit(self, problem: Problem) -> Tensor:
        from sklearn.tree import ExtraTreeRegressor

        (data, targets), rng = problem.sample, problem.context.rng("forest")
        x, units = self.table.fit(data, targets.values.device), targets.units
        axes = torch.linalg.eigh(targets.values.T @ targets.values)[1][:, -MAX_OUTPUTS:]
        cells = np.asfortranarray(x.cpu().numpy())
        y, weights = (targets.values @ axes).cpu().numpy(), targets.weights.cpu().numpy()
        groups = targets.independent
        size = max(1, int(groups * min(SHARE, MAX_TREE_ROWS / len(x))))
        grown = np.stack([rng.permutation(groups)[units] < size for _ in range(TREES)])
        tree = ExtraTreeRegressor(
            min_samples_leaf=2,
            max_features=min(MAX_TRIED, -(-x.shape[1] // 3)),
            random_state=np.random.RandomState(rng.integers(2**32)),
        )
        trees = [tree.fit(cells, y, weights * rows, check_input=False).tree_ for rows in grown]
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        branches = np.vstack([np.c_[tree.children_left, tree.children_right] for tree in trees])
        # A leaf leads to itself.
        moved = branches + np.repeat(roots, [tree.node_count for tree in trees])[:, None]
        arrays = {
            "roots": roots,
            "branches": np.where(branches < 0, np.arange(len(moved))[:, None], moved),
            "columns": np.concatenate([tree.feature for tree in trees]).clip(0),
            "thresholds": np.concatenate([tree.threshold for tree in trees], dtype=np.float32),
            "values": np.vstack([tree.value[..., 0] for tree in trees], dtype=np.float32),
        }
        self.keep(
            axes=axes.contiguous(),
            **{k: torch.tensor(v, device=x.device) for k, v in arrays.items()},
        )
        unseen = functional.normalize(torch.tensor(~grown.T).to(x), p=1)
        means = self.values[self.roots]
        return (self._scores(x, unseen) - unseen @ means) @ self.axes.T

    def forward(self, data: Dataset, kernels: Sequence[Kernel]) -> Tensor:
        blocks = self.table.blocks(data)
        scores = [self._scores(x, x.new_ones(len(x), len(self.roots))) for x in blocks]
        return (torch.cat(scores) / len(self.roots) - self.values[self.roots].mean(0)) @ self.axes.T

    def _scores(self, x: Tensor, shares: Tensor) -> Tensor:
        """Walk each row down each tree. Every few steps, those that are at a leaf drop out."""
        nodes = self.roots.repeat_interleave(len(x))
        starts = (torch.arange(len(x), device=x.device) * x.shape[1]).repeat(len(self.roots))
        cells, branches = x.flatten(), self.branches.flatten()
        walking, at = torch.arange(len(nodes), device=x.device), nodes
        while len(at):
            for _ in range(4):
                before, places = at, starts + self.columns.index_select(0, at)
                right = cells.index_select(0, places) > self.thresholds.index_select(0, at)
                at = branches.index_select(0, 2 * at + right)
            nodes[walking], going = at, (at != before).nonzero()[:, 0]
            walking, at, starts = (part.index_select(0, going) for part in (walking, at, starts))
        leaves = nodes.view(len(self.roots), -1).T
        return functional.embedding_bag(leaves, self.values, mode="sum", per_sample_weights=shares)
