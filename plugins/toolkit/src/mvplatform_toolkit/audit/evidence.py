"""What speaks for each label entry, apart from the entry itself."""

import torch
from torch import Tensor

from mvplatform import Labels

_PENALTIES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
"""In units of a label's summed squared residuals."""
_ROWS_TO_CHOOSE_ON = 4000


def as_log_odds(scores: Tensor, exclusive: bool = False) -> Tensor:
    """Scores outside 0 to 1 are no probabilities, and are only standardised."""
    if scores.min() < 0 or scores.max() > 1:
        return (scores - scores.mean()) / scores.std().clamp_min(1e-9)
    return scores.clamp_min(1e-6).log() if exclusive else scores.logit(1e-4)


class Evidence:
    """Clues from the held-out scores, each label's frequency and the row's other known labels."""

    def __init__(self, scores: Tensor, labels: Labels) -> None:
        self.given, self.known = torch.tensor(labels.values), torch.tensor(labels.known)
        self.frequencies = (self.given.sum(0) + 0.5) / (self.known.sum(0) + 1)
        self._log_odds, self._scores = as_log_odds(scores), scores.clamp(0, 1)
        residuals = (self.given.float() - self._scores) * self.known
        # An unknown entry has residual 0, which shrinks the regression by the known share.
        share = self.known.float().mean(0).clamp_min(0.05)
        self._hints = from_other_labels(residuals, self._scores, self.known) / share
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


def from_other_labels(residuals: Tensor, scores: Tensor, known: Tensor) -> Tensor:
    """(rows, labels): each residual as the row's other residuals and all its scores predict it.

    These are ridge regressions that leave out the entry's column and its row. With
    P = (X'X + penalty I)^-1 and U = XP, one inverse gives them all: column j's error is
    U_j / P_jj, and row i's leverage without that column is x_i'P x_i - U_ij^2 / P_jj.
    """
    count = residuals.shape[1]
    inputs = torch.cat([residuals, scores - scores.mean(0)], 1)
    gram = sum(block.double().T @ block.double() for block in inputs.split(_ROWS_TO_CHOOSE_ON))
    strengths, directions = torch.linalg.eigh(gram)
    unit = residuals.square().sum(0).mean().clamp_min(1e-3)

    def inverse(penalty: float) -> Tensor:
        return (directions / (strengths + penalty * unit) @ directions.T).float()

    def errors(rows: Tensor, inverted: Tensor) -> Tensor:
        solved, diagonal = rows @ inverted, inverted.diagonal()[:count]
        own = solved[:, :count]
        leverage = (solved * rows).sum(1, keepdim=True) - own.square() / diagonal
        return own / diagonal / (1 - leverage).clamp_min(1e-4)

    some = slice(None, None, -(-len(inputs) // _ROWS_TO_CHOOSE_ON))
    best = min(
        map(inverse, _PENALTIES),
        key=lambda inverted: float((errors(inputs[some], inverted) * known[some]).square().sum()),
    )
    return residuals - torch.cat([errors(rows, best) for rows in inputs.split(_ROWS_TO_CHOOSE_ON)])
