"""DICNet against its authors' curve and speed, and the scores and times of the baseline recipes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from common import corel5k, main, published, spread, table, timed, timed_run

import mvplatform

METRICS = {"ap": "AP", "one_minus_rl": "1-RL", "auc": "AUC"}


def curve(folder: Path) -> None:
    """Validation AP at the authors' settings. It takes a GPU if there is one."""
    theirs = published()["authors_code"]["dicnet"]
    epochs = list(theirs["validation_ap"])
    changes = {"model.train.epochs": max(epochs)}
    result = mvplatform.run("dicnet_corel5k", seeds=[0], set=changes, **corel5k(folder))
    ours = {step: ap for step, name, ap in result.trials[0].curves if name == "validation"}
    rows = {
        "Authors' code": [*theirs["validation_ap"].values(), theirs["test_ap_at_epoch_60"]],
        f"dicnet_corel5k on {result.summary['device']}": [
            *(ours[epoch] for epoch in epochs),
            result.metrics["ap"]["mean"],
        ],
    }
    table(
        ["", *(f"Epoch {epoch}" for epoch in epochs), "Test AP"],
        ([name, *(f"{ap:.3f}" for ap in values)] for name, values in rows.items()),
    )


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
    ours = (seconds[1] - seconds[0]) / 3 / timing.unit
    theirs = published()["authors_code"]["dicnet"]["units_per_epoch"]
    table(
        ["Units an epoch", "Authors' code", "Speed-up"],
        [[f"{ours:.1f}", theirs, f"{theirs / ours:.1f}"]],
    )


def folds(folder: Path) -> None:
    """The two quick recipes on the five folds of four-view Corel5k."""

    def rows() -> Iterator[list[str]]:
        for recipe in ("dicnet_corel5k_fast", "imvwl_corel5k"):
            result, units = timed_run(recipe, **corel5k(folder))
            yield [f"`{recipe}`", *_spreads(result.metrics), f"{units:.0f}"]
        yield ["Label frequencies", *_spreads(result.summary["prior"]), ""]

    table(["Recipe", *METRICS.values(), "Units a seed"], rows())


def _spreads(metrics: dict[str, Any]) -> list[str]:
    return [spread(metrics[name]["values"]) for name in METRICS]


if __name__ == "__main__":
    main(__doc__, {"curve": curve, "epoch": epoch, "folds": folds})
