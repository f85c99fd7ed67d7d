"""The training loop's contract, seen from a plugin."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

import mvplatform
from mvplatform import Batch, Loss, RunError, Shape, hookimpl, resolve
from mvplatform.nn import BatchNorm, Dropout, info_nce
from mvplatform.testing import toy_data


def fit(loss=None, start=0, **train):
    losses = ["masked_bce", *([{"use": loss.name, "start": start}] if loss else [])]
    model = {"use": "network", "width": 16, "losses": losses, "train": {"lr": 0.05, **train}}
    plugin = SimpleNamespace(register_losses=hookimpl(lambda: [loss] if loss else []))
    return mvplatform.run({"model": model}, data=toy_data(), plugins=[plugin]).trials[0]


def curve(trial, name):
    return {step: value for step, key, value in trial.curves if key == name}


class Idle(Loss):
    name = "idle"

    def forward(self, outputs, batch):
        return outputs["logits"].sum() * 0


def test_the_rate_warms_up_and_decays():
    places = []

    class Slope(Loss):
        name = "slope"

        def __init__(self, settings, shape):
            super().__init__(settings, shape)
            self.place = torch.nn.Parameter(torch.zeros(()))

        def forward(self, outputs, batch):
            return -self.place

        def after_step(self, fitting):
            places.append(self.place.item())

    plain = {"optimizer": "sgd", "momentum": 0, "weight_decay": 0, "schedule": "constant"}
    fit(Slope, epochs=4, batch_size="full", lr=0.3, lr_warm_up=2, lr_decay=0.5, **plain)
    assert np.diff([0, *places]) == pytest.approx([0.1, 0.2 / 2, 0.3 / 4, 0.3 / 8])


def test_the_best_epoch_is_restored_and_patience_stops():
    trial = fit(epochs=200, patience=5)
    scores, best = curve(trial, "validation"), trial.record["chosen"]["epoch"]
    assert best == max(scores, key=scores.get) and max(scores) == best + 5
    assert trial.record["validation"]["ap"] == pytest.approx(scores[best])
    assert max(curve(fit(epochs=60, patience=None), "validation")) == 60


def test_no_epoch_before_the_last_loss_starts_can_be_best():
    assert fit(epochs=60, patience=5).record["chosen"]["epoch"] < 50
    trial = fit(Idle, start=50, epochs=60, patience=5)
    assert trial.record["chosen"]["epoch"] > 50 and min(curve(trial, "loss.idle")) == 51


def test_life_cycle_batches_and_kept_state():
    calls, batches = [], []

    class Watcher(Idle):
        def prepare(self, fitting):
            calls.append("prepare")

        def begin_epoch(self, epoch, fitting):
            calls.append(epoch)
            self.keep(bank=torch.zeros(epoch + 1))

        def forward(self, outputs, batch):
            batches.append(batch.rows.tolist())
            return super().forward(outputs, batch)

        def finish(self, fitting):
            calls.append(f"finish with {len(self.bank)}")

    best = fit(Watcher, epochs=12, batch_size=83, patience=None).record["chosen"]["epoch"]
    assert best < 12 and calls == ["prepare", *range(12), f"finish with {best}"]
    assert sorted(batches[0] + batches[1]) == list(range(84)) and len(batches[0]) == 42


def test_a_loss_that_diverges_is_named():
    class Diverging(Idle):
        name = "diverging"

        def forward(self, outputs, batch):
            return outputs["logits"].sum() * torch.nan

    with pytest.raises(RunError, match="'diverging' became nan in epoch 3"):
        fit(Diverging, start=2, batch_size=10)


def test_running_out_of_memory_says_what_to_lower():
    class Greedy(Idle):
        def forward(self, outputs, batch):
            return torch.empty(2**60, dtype=torch.uint8)

    with pytest.raises(RunError, match=r"Out of memory on .* Lower model\.train\.batch_size"):
        fit(Greedy)


def test_a_fit_leaves_the_callers_random_state_alone():
    before = torch.get_rng_state()
    fit(epochs=2)
    assert torch.equal(torch.get_rng_state(), before)


def test_a_batch_equals_the_same_rows_of_the_data():
    data, rows = toy_data(), np.array([17, 3, 99, 4])
    cut, made = Batch.of(data).take(rows), Batch.of(data.take(rows))
    for mine, theirs in zip(
        [*cut.views, *cut.positions, cut.labels],
        [*made.views, *made.positions, made.labels],
        strict=True,
    ):
        assert torch.equal(mine, theirs)
    assert torch.equal(cut.spread([x[:, :2] for x in cut.views]).ne(0).all(2).float(), cut.present)


def test_shared_losses_against_their_formulas():
    data = toy_data(rows=12)
    batch, logits = Batch.of(data), torch.randn(12, 4)
    batch.known[::2, 1] = 0

    def loss(use, task="multilabel", **outputs):
        return resolve(Loss, use).build(Shape(task, (6, 9, 4), 4))(outputs, batch).item()

    p, y = logits.sigmoid(), batch.labels
    entries = -(y * p.log() + (1 - y) * (1 - p).log())
    assert loss("masked_bce", logits=logits) == pytest.approx(
        entries[batch.known > 0].mean().item()
    )
    softmax = -(y * logits.log_softmax(1)).sum() / y.sum()
    assert loss("cross_entropy", "classification", logits=logits) == pytest.approx(softmax.item())
    rebuilt = [x + 2 for x in batch.views]
    assert loss("reconstruction", reconstructions=rebuilt) == pytest.approx(12)
    by_batch = loss({"use": "reconstruction", "rows": "batch"}, reconstructions=rebuilt)
    assert by_batch == pytest.approx(4 * data.present.sum() / 12)


def test_info_nce_against_its_formula():
    first, second = torch.randn(2, 5, 3)
    pooled = torch.nn.functional.normalize(torch.cat([first, second]))
    weights = (pooled @ pooled.T / 0.5).exp()
    terms = [
        -(weights[u, (u + 5) % 10] / (weights[u].sum() - weights[u, u])).log() for u in range(10)
    ]
    assert info_nce(first, second, 0.5).item() == pytest.approx(np.mean(terms), rel=1e-5)


def test_layers():
    dropped = Dropout(0.3)(torch.ones(1001, 199))
    assert dropped.unique().tolist() == pytest.approx([0, 1 / 0.7])
    assert dropped.mean().item() == pytest.approx(1, abs=0.01)
    assert [BatchNorm(3)(torch.ones(rows, 3)).shape for rows in (0, 1)] == [(0, 3), (1, 3)]
