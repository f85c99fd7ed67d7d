"""DICNet against its authors' curve and speed, and the effect of our departures."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from common import corel5k, main, published, spread, table, timed

import mvplatform
from mvplatform import Batch, Dataset, Outputs
from mvplatform_dicnet.model import DICNet

EPOCHS = (10, 30, 60)
NARROW = {
    "model.relative_widths": [0.05],
    "model.widths": [200, 400],
    "model.losses.reconstruction": None,
}


class Filled(DICNet):
    """As in the authors' code, noise stands in for a missing view in the batch-norm statistics."""

    name = "filled_dicnet"

    def forward(self, batch: Batch) -> Outputs:
        if not self.training:
            return super().forward(batch)
        if not hasattr(self, "filler"):
            self.filler = [torch.randn(4096, x.shape[1], device=x.device) for x in batch.views]
        filled = [
            torch.cat([x, noise[batch.rows[present == 0]]])
            for x, noise, present in zip(batch.views, self.filler, batch.present.T, strict=True)
        ]
        codes = [z[: len(x)] for z, x in zip(self.encoders(filled), batch.views, strict=True)]
        per_view = batch.spread(codes)
        logits = self.head(self.fuser(per_view, batch.present))
        decoded = self.decoders(codes) if self.decoders else []
        return {"view_embeddings": per_view, "logits": logits, "reconstructions": decoded}


def _standardised(data: Dataset) -> Dataset:
    """On all rows, the hidden and held-out ones too, as in the authors' code."""
    from sklearn.preprocessing import scale

    return replace(data, views=tuple(replace(v, values=scale(v.values * 1.0)) for v in data.views))


def _curve(folder: Path, seed: int, changes: dict, filler: bool, leak: bool) -> list[float]:
    options: dict[str, Any] = corel5k(folder)
    changes = changes | {"model.train.epochs": max(EPOCHS), "model.train.validate_every": 10}
    if leak:
        options["data"] = _standardised(mvplatform.plan_for("dicnet_corel5k", **options).data)
        changes["transforms"] = []
    if filler:
        hook = mvplatform.hookimpl(lambda: [Filled])
        options["plugins"] = [SimpleNamespace(register_models=hook)]
        changes = {"model": {"use": Filled.name}} | changes
    result = mvplatform.run("dicnet_corel5k", seeds=[seed], set=changes, **options)
    ours = {step: ap for step, name, ap in result.trials[0].curves if name == "validation"}
    return [*(ours[epoch] for epoch in EPOCHS), result.metrics["ap"]["mean"]]


HEADER = ["", *(f"Epoch {epoch}" for epoch in EPOCHS), "Test AP"]
VARIANTS = {
    "Ours": (False, False),
    "Noise for missing views": (True, False),
    "Standardised on all rows": (False, True),
    "Both": (True, True),
}


def curve(folder: Path) -> None:
    """Validation AP on fold 0 at the authors' settings."""
    theirs = published()["authors_code"]["dicnet"]

    def rows() -> Iterator[list[str]]:
        figures = [*theirs["validation_ap"].values(), theirs["test_ap_at_epoch_60"]]
        yield ["Authors' code", *(f"{ap:.3f}" for ap in figures)]
        for name in ("Ours", "Both"):
            yield [name, *(f"{ap:.3f}" for ap in _curve(folder, 0, {}, *VARIANTS[name]))]

    table(HEADER, rows())


def departures(folder: Path) -> None:
    """The same on two folds, with a narrow network that has no decoder."""
    curves = (
        (name, np.array([_curve(folder, seed, NARROW, *variant) for seed in range(2)]))
        for name, variant in VARIANTS.items()
    )
    table(HEADER, ([name, *map(spread, found.T)] for name, found in curves))


def epoch(folder: Path) -> None:
    """An epoch with its validation: the difference between fits of one and of four epochs."""
    seconds = []
    with timed() as timing:
        for epochs in (1, 4):
            changes = {"model.train.epochs": epochs}
            result = mvplatform.run(
                "dicnet_corel5k", seeds=[0], set=changes, device="cpu", **corel5k(folder)
            )
            seconds.append(result.summary["seconds"]["fit"]["mean"])
    ours = (seconds[1] - seconds[0]) / 3
    theirs = published()["authors_code"]["dicnet"]["units_per_epoch"]
    units = ours / timing.unit
    table(
        ["Seconds an epoch", "Units", "Authors' code", "Speed-up"],
        [[f"{ours:.1f}", f"{units:.1f}", theirs, f"{theirs / units:.1f}"]],
    )


if __name__ == "__main__":
    main(__doc__, {one.__name__: one for one in (curve, departures, epoch)})
