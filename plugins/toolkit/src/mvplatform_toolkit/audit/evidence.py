"""What speaks for each label entry, apart from the entry itself."""

import numpy as np
import torch
from torch import Tensor

from mvplatform import Labels
from mvplatform.data import group_blocks

_PENALTIES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
"""The ridge penalties to try, as multiples of a label's summed squared residuals."""
_BLOCK_ROWS = 4000
"""The rows in one block. About this many rows are also used to choose the penalty."""


def as_log_odds(scores: Tensor, exclusive: bool = False) -> Tensor:
    """Scores outside 0 to 1 are no probabilities, and are only standardised."""
    if scores.min() < 0 or scores.max() > 1:
        return (scores - scores.mean()) / scores.std().clamp_min(1e-9)
    return scores.clamp_min(1e-6).log() if exclusive else scores.logit(1e-4)


class Evidence:
    """Clues from the held-out scores, each label's frequency and the row's other known labels."""

    def __init__(self, scores: Tensor, labels: Labels, groups: np.ndarray | None = None) -> None:
        self.given, self.known = torch.tensor(labels.values), torch.tensor(labels.known)
        self.frequencies = (self.given.sum(0) + 0.5) / (self.known.sum(0) + 1)
        self._log_odds, self._scores = as_log_odds(scores), scores.clamp(0, 1)
        residuals = (self.given.float() - self._scores) * self.known
        # An unknown entry has residual 0, which shrinks the regression by the known share.
        share = self.known.float().mean(0).clamp_min(0.05)
        self._hints = from_other_labels(residuals, self._scores, self.known, groups) / share
        self._surprise, self._count = residuals.sum(1), self.given.sum(1)

    def at(self, rows: Tensor, columns: Tensor) -> Tensor:
        """(..., 7) clues for these entries. None of them reads the entry's own given value."""
        score, hint = self._scores[rows, columns], self._hints[rows, columns]
        given, frequency = self.given[rows, columns].float(), self.frequencies[columns]
        clues = (
            self._log_odds[rows, columns],
            frequency.logit(),
            hint,
            (3 * hint / (frequency * (1 - frequency)).sqrt()).asinh(),
            ((score + hint) / frequency).asinh(),
            self._surprise[rows] - (given - score) * self.known[rows, columns],
            self._count[rows] - given,
        )
        return torch.stack(torch.broadcast_tensors(*clues), -1)


def from_other_labels(
    residuals: Tensor, scores: Tensor, known: Tensor, groups: np.ndarray | None = None
) -> Tensor:
    """(rows, labels): each residual as the row's other residuals and all its scores predict it.

    These are ridge regressions that leave out the entry's column and its row's group G. With
    P = (X'X + penalty I)^-1, U = X_G P and V = (I - U X_G')^-1 U, one inverse gives them all:
    the errors in column j are V_j / (P_jj + U_j'V_j).
    """
    count = residuals.shape[1]
    inputs = torch.cat([residuals, scores - scores.mean(0)], 1)
    gram = sum(block.double().T @ block.double() for block in inputs.split(_BLOCK_ROWS))
    strengths, directions = torch.linalg.eigh(gram)
    unit = residuals.square().sum(0).mean().clamp_min(1e-3)

    def inverse(penalty: float) -> Tensor:
        return directions / (strengths + penalty * unit) @ directions.T

    def errors(block: Tensor, inverted: Tensor) -> Tensor:
        rows = inputs[block].double()
        solved = rows @ inverted
        size, width = rows.shape[1:]
        if size <= width:
            held = torch.linalg.solve(torch.eye(size) - solved @ rows.mT, solved[..., :count])
        else:  # The same, by a system that does not grow with the group.
            held = rows @ torch.linalg.solve(
                torch.eye(width) - solved.mT @ rows, inverted[None, :, :count]
            )
        leverage = (solved[..., :count] * held).sum(1, keepdim=True)
        return (held / (inverted.diagonal()[:count] + leverage)).float()

    groups = np.arange(len(inputs)) if groups is None else groups
    blocks = [torch.tensor(block) for block in group_blocks(groups, _BLOCK_ROWS)]
    step = -(-len(inputs) // _BLOCK_ROWS)
    some = [block[::step] for block in blocks]
    best = min(
        map(inverse, _PENALTIES),
        key=lambda x: sum(float((errors(at, x) * known[at]).square().sum()) for at in some),
    )
    predicted = residuals.clone()
    for block in blocks:
        predicted[block] -= errors(block, best)
    return predicted
