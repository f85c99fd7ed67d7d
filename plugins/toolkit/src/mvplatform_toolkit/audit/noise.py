"""A model of how given labels arise from true ones, fitted to the given labels alone."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mvplatform import Labels
from mvplatform_toolkit.audit.evidence import Evidence, as_log_odds

_MAX_FITTED = 100_000
"""The most positives, the most negatives, or the most rows of classes, in a fit."""
_BLOCK = 1 << 20
_USUAL_RATE = -2.0
_RATE_PULL = 5.0
"""A prior on the log-odds of the error rates, centred on 12%. Few labels cannot tell the rates."""


def beliefs(scores: np.ndarray, labels: Labels, groups: np.ndarray | None = None) -> np.ndarray:
    """(rows, labels): the log-odds that each label truly applies, given all that is known.

    With classes, the log-probability of each class.
    """
    held_out = torch.tensor(scores, dtype=torch.float32)
    if labels.kind == "classes":
        return _of_classes(held_out, labels).numpy()
    return _of_labels(Evidence(held_out, labels, groups)).numpy()


def _of_labels(evidence: Evidence) -> Tensor:
    """Pr(true) = p = sigmoid(w . clues + c), and Pr(given) = b_j (1 - p) + (1 - m) p.

    Entries that the clues rule out reveal the false-positive rate b_j, which may grow as a power of
    label j's frequency. Entries that they are sure of reveal the miss rate m.
    """
    given, known, frequencies = evidence.given, evidence.known, evidence.frequencies
    samples = [_sample(given), _sample(known & ~given)]
    rows, columns = torch.unravel_index(torch.cat([places for places, _ in samples]), given.shape)
    counts = torch.cat([torch.full((len(places),), weight) for places, weight in samples])
    clues, target = evidence.at(rows, columns), given[rows, columns].float()
    centre = counts @ clues / counts.sum()
    scale = (counts @ (clues - centre).square() / counts.sum()).sqrt().clamp_min(1e-3)
    standard = (clues - centre) / scale
    base, relative = frequencies.mean().logit(), (frequencies / frequencies.mean()).log()
    weights, bias, power = torch.zeros(len(centre)), base.clone(), torch.zeros(())
    rates = torch.full((2,), _USUAL_RATE)

    def error_rates() -> tuple[Tensor, Tensor]:
        return (rates[0] + base.clamp_max(0) + power * relative).sigmoid(), rates[1].sigmoid()

    def loss() -> Tensor:
        false, missed = error_rates()
        true = (standard @ weights + bias).sigmoid()
        seen = (false[columns] * (1 - true) + (1 - missed) * true).clamp(1e-7, 1 - 1e-7)
        misfit = functional.binary_cross_entropy(seen, target, counts, reduction="sum")
        prior = (weights.square().sum() + (bias - base).square()) / 2 + 2 * power.square()
        return (misfit + prior + _rate_prior(rates)) / (1 + given.count_nonzero())

    _minimise(loss, [weights, bias, power, rates])
    every, blocks = torch.arange(len(frequencies)), -(-given.numel() // _BLOCK)
    before = [
        (evidence.at(block[:, None], every) - centre) @ (weights / scale) + bias
        for block in torch.arange(len(given)).chunk(blocks)
    ]
    false, missed = error_rates()
    told = torch.where(given, ((1 - missed) / false).log(), (missed / (1 - false)).log())
    return torch.cat(before) + told * known


def _of_classes(scores: Tensor, labels: Labels) -> Tensor:
    """Pr(true) = softmax(w . clues), and a share e of the rows is given another class at random."""
    given, labelled = torch.tensor(labels.values), torch.tensor(labels.labelled)
    sizes = (given.sum(0) + 1.0).log().expand_as(scores)
    clues = torch.stack([as_log_odds(scores, exclusive=True), sizes], -1)
    rows, count = _sample(labelled)
    weights, rate = torch.tensor([1.0, 0.0]), torch.tensor(_USUAL_RATE)

    def joint(at: Tensor | slice) -> Tensor:
        wrong = functional.logsigmoid(rate) - np.log(given.shape[1] - 1)
        told = torch.where(given[at], functional.logsigmoid(-rate), wrong)
        return (clues[at] @ weights).log_softmax(1) + told

    def loss() -> Tensor:
        misfit = -count * joint(rows).logsumexp(1).sum()
        return (misfit + weights.square().sum() / 2 + _rate_prior(rate)) / labelled.sum()

    _minimise(loss, [weights, rate])
    return joint(slice(None)).log_softmax(1)


def _sample(mask: Tensor) -> tuple[Tensor, float]:
    """Flat positions where it holds, and how many each of them stands for."""
    places = np.flatnonzero(mask.numpy())
    kept = np.random.default_rng(0).choice(places, min(len(places), _MAX_FITTED), replace=False)
    return torch.tensor(np.sort(kept)), len(places) / max(1, len(kept))


def _rate_prior(log_odds: Tensor) -> Tensor:
    return _RATE_PULL * (log_odds - _USUAL_RATE).square().sum()


def _minimise(loss: Callable[[], Tensor], parameters: list[Tensor]) -> None:
    """Change the parameters in place."""
    learned = [parameter.requires_grad_() for parameter in parameters]
    optimizer = torch.optim.LBFGS(learned, max_iter=100, line_search_fn="strong_wolfe")

    def step() -> Tensor:
        optimizer.zero_grad()
        (value := loss()).backward()
        return value.detach()

    optimizer.step(step)
    for parameter in parameters:
        parameter.requires_grad_(False)
