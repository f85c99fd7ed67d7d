from itertools import product

import pytest
import torch

from mvplatform import Batch, Loss, Shape, resolve, run
from mvplatform.testing import toy_data

SHAPE = Shape("clustering", (6, 9, 4), outputs=4, width=5)
BATCH = Batch.of(toy_data("clustering", rows=30))
EMBEDDINGS = 2 * torch.randn(30, 3, 5, generator=torch.Generator().manual_seed(0))


def codes(v, w):
    both = BATCH.observed[:, v] & BATCH.observed[:, w]
    return EMBEDDINGS[both, v].softmax(1), EMBEDDINGS[both, w].softmax(1)


def contrast(v, w):
    joint = sum(torch.outer(first, second) for first, second in zip(*codes(v, w), strict=True))
    p = (joint + joint.T) / (joint + joint.T).sum()
    return -sum(
        p[a, b] * (p[a, b].log() - 10 * p[a].sum().log() - 10 * p[b].sum().log())
        for a, b in product(range(5), repeat=2)
    )


@pytest.mark.parametrize(
    ("scheme", "weights"),
    [
        ("pairwise", [1 / 3, 1 / 3, 1 / 3]),
        ("complete_graph", [1 / 3, 0.1 / 3, 0.1 / 3]),
        ("core_view", [1 / 2, 0.1 / 2, 0]),
    ],
)
def test_mutual_information_follows_its_equation(scheme, weights):
    loss = resolve(Loss, "mutual_information").build(SHAPE)
    terms = torch.stack([contrast(0, 1), contrast(0, 2), contrast(1, 2)])
    found = loss({"view_embeddings": EMBEDDINGS, "completer.scheme": scheme}, BATCH)
    torch.testing.assert_close(found, terms @ torch.tensor(weights))


def test_dual_prediction_follows_its_equation():
    loss = resolve(Loss, "dual_prediction").build(SHAPE)
    errors = [
        (loss.predict(v, w, codes(v, w)[0]) - codes(v, w)[1]).square().mean()
        for v, w in product(range(3), repeat=2)
        if v != w
    ]
    torch.testing.assert_close(loss({"view_embeddings": EMBEDDINGS}, BATCH), sum(errors) / 3)


def test_one_hot_codes_give_finite_gradients():
    saturated = (1e4 * EMBEDDINGS).requires_grad_()
    loss = resolve(Loss, "mutual_information").build(SHAPE)
    loss({"view_embeddings": saturated}, BATCH).backward()
    assert saturated.grad.isfinite().all()


def test_the_losses_work_in_the_network_model():
    losses = ["mutual_information", {"use": "dual_prediction", "hidden": [8]}]
    model = {
        "use": "network",
        "width": 32,
        "dropout": 0,
        "losses": losses,
        "train": {"epochs": 40, "lr": 0.05},
    }
    result = run({"task": "clustering", "model": model}, data=toy_data("clustering"), device="cpu")
    assert result.metrics["acc"]["mean"] > 0.7
