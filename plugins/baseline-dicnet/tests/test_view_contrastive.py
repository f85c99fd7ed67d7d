from itertools import combinations

import numpy as np
import pytest
import torch

from mvplatform import Batch, Dataset, Loss, Shape, View, resolve, run


def contrast(embeddings, present, **settings):
    views = tuple(
        View(f"view{number}", np.zeros((column.sum(), 1)), np.flatnonzero(column))
        for number, column in enumerate(present.T)
    )
    shape = Shape("multilabel", (1,) * len(views), 2, embeddings.shape[2])
    loss = resolve(Loss, {"use": "view_contrastive", **settings}).build(shape)
    return loss({"view_embeddings": embeddings}, Batch.of(Dataset(np.arange(len(present)), views)))


@pytest.mark.parametrize("temperature", [0.5, 0.2])
def test_it_equals_its_formula(temperature):
    rng = np.random.default_rng(0)
    embeddings, present = rng.normal(size=(12, 3, 4)), rng.random((12, 3)) < 0.7
    unit = embeddings / np.linalg.norm(embeddings, axis=2, keepdims=True)
    expected = 0.0
    for first, second in combinations(range(3), 2):
        rows = np.flatnonzero(present[:, first] & present[:, second])
        pooled = [(row, view) for row in rows for view in (first, second)]
        for row, view in pooled:
            near = {
                other: np.exp(unit[row, view] @ unit[other] / temperature)
                for other in pooled
                if other != (row, view)
            }
            partner = near[row, first + second - view]
            expected -= np.log(partner / (1 + sum(near.values()))) / len(pooled)
    found = contrast(torch.tensor(embeddings), present, temperature=temperature)
    assert found.item() == pytest.approx(expected)


@pytest.mark.parametrize("present", [np.eye(3, dtype=bool), np.ones((3, 1), dtype=bool)])
def test_it_is_zero_where_no_row_has_two_views(present):
    assert contrast(torch.randn(*present.shape, 4), present).item() == 0


def test_it_aligns_the_views_in_a_full_batch_network():
    def last_value(weight):
        losses = ["masked_bce", {"use": "view_contrastive", "weight": weight}]
        model = {"use": "network", "width": 8, "losses": losses, "train": {"epochs": 6, "lr": 0.05}}
        # Yeast's 1,692 complete training rows are more than one group of negatives.
        (trial,) = run({"views": "yeast", "model": model}, device="cpu").trials
        return [value for _, name, value in trial.curves if name == "loss.view_contrastive"][-1]

    assert last_value(1.0) < last_value(0.0) - 0.05
