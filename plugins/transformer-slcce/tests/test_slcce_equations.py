import math
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from mvplatform import Batch, Context, Fuser, Loss, Shape, resolve, run
from mvplatform.testing import toy_data
from mvplatform_slcce.imputation import Imputation, ImputationSettings

SHAPE = Shape("clustering", (6, 9, 4), outputs=4, width=5)
BATCH = Batch.of(toy_data("clustering", rows=24))
PAIRS = [(v, w, BATCH.observed[:, v] & BATCH.observed[:, w]) for v, w in combinations(range(3), 2)]


def per_view(width, seed=0):
    values = torch.randn(24, 3, width, generator=torch.Generator().manual_seed(seed))
    return values * BATCH.present[..., None]


def nce(first, second, temperature):
    pooled = torch.cat([first, second])
    total = 0
    for u, anchor in enumerate(pooled):
        odds = (torch.cosine_similarity(anchor, pooled) / temperature).exp()
        total -= (odds[(u + len(first)) % len(pooled)] / (odds.sum() - odds[u])).log()
    return total / len(pooled)


def test_feature_consistency_contrasts_observed_pairs_in_every_layer():
    settings = {"temperature": 0.5, "before_attention": 2, "after_attention": 3}
    loss = resolve(Loss, {"use": "feature_consistency", **settings}).build(SHAPE)
    factors = {"view_embeddings": 2, "slcce.first_layer": 3, "slcce.second_layer": 3}
    outputs = {name: per_view(5, seed) for seed, name in enumerate(factors)}
    expected = sum(
        factors[name] * nce(e[both, v], e[both, w], 0.5)
        for name, e in outputs.items()
        for v, w, both in PAIRS
    )
    torch.testing.assert_close(loss(outputs, BATCH), expected)


def test_label_consistency_contrasts_columns_and_balances_clusters():
    loss = resolve(Loss, {"use": "label_consistency", "balance": 2}).build(SHAPE)
    q = per_view(4).softmax(2)
    expected = sum(nce(q[both, v].T, q[both, w].T, 1) for v, w, both in PAIRS)
    for view, rows in enumerate(BATCH.observed.T):
        sizes = q[rows, view].mean(0)
        expected += 2 * (math.log(4) + (sizes * sizes.log()).sum())
    torch.testing.assert_close(loss({"view_logits": per_view(4)}, BATCH), expected)


def test_the_fuser_is_a_softmax_over_the_present_views():
    fuser = resolve(Fuser, {"use": "adaptive", "gamma": 3}).build(SHAPE)
    importance = torch.tensor([0.2, 1.1, 0.7])
    fuser.load_state_dict({"importance": importance})
    shares = (importance**3).masked_fill(BATCH.present == 0, -math.inf).softmax(1)
    expected = torch.einsum("bs,bsh->bh", shares, per_view(5))
    torch.testing.assert_close(fuser(per_view(5), BATCH.present), expected)


def test_an_absent_view_follows_the_gaussian_of_its_soft_label_neighbours():
    torch.manual_seed(0)
    embeddings, logits = per_view(5), per_view(4, seed=1)
    imputation = Imputation(ImputationSettings(k=3, draws=20_000, embedding_weight=1e-4), 3).eval()
    for bank in imputation.banks:
        bank.prepare(SimpleNamespace(data=BATCH, context=Context(0, torch.device("cpu"))))
        bank.refresh(embeddings[bank.donors.rows], logits[bank.donors.rows])
    draws = imputation(embeddings, logits, BATCH)
    assert (draws[:, BATCH.observed] == embeddings[BATCH.observed]).all()

    for row, view in np.argwhere(~BATCH.observed):
        others = BATCH.observed & (np.arange(3) != view)
        soft = [logits[i, others[i]].softmax(1).mean(0) for i in range(24)]
        donors = np.flatnonzero(BATCH.observed[:, view] & others.any(1))
        near = embeddings[sorted(donors, key=lambda j: torch.dist(soft[row], soft[j]))[:3], view]
        torch.testing.assert_close(draws[:, row, view].mean(0), near.mean(0), atol=1e-4, rtol=0)
        torch.testing.assert_close(draws[:, row, view].T.cov(), near.T.cov(), atol=0.1, rtol=0.05)


@pytest.mark.parametrize(
    ("task", "losses", "metric"),
    [
        ("clustering", ["feature_consistency", "label_consistency", "reconstruction"], "acc"),
        ("classification", ["cross_entropy", "label_consistency"], "acc"),
        ("multilabel", ["masked_bce", {"use": "feature_consistency", "weight": 0.1}], "ap"),
    ],
)
def test_the_parts_work_in_the_network_model(task, losses, metric):
    model = {"use": "network", "width": 32, "fuser": "adaptive", "losses": losses}
    recipe = {"task": task, "model": model | {"train": {"epochs": 30, "lr": 0.02}}}
    trial = run(recipe, data=toy_data(task), device="cpu").trials[0]
    assert trial.record["metrics"][metric] > 0.9
    if task != "clustering":  # There, no loss reads the fused embedding.
        assert trial.diagnostics["view_weights"].std() > 0
