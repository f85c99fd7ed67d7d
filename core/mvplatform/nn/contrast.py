"""The contrastive loss between two lists of paired vectors."""

import math

import torch
from torch import Tensor
from torch.nn import functional

MAX_CONTRASTED_PAIRS = 1024


def info_nce(first: Tensor, second: Tensor, temperature: float, own: float = -math.inf) -> Tensor:
    """Pool all 2N vectors, and let u+ be the partner of u:

        mean over u of  -log( exp(cos(u, u+) / t) / (exp(own) + sum_{w != u} exp(cos(u, w) / t)) )

    Both inputs are (N, h). Above 1,024 pairs, negatives come from within equal groups of at most
    that many, so that memory grows linearly. No pairs give 0.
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
