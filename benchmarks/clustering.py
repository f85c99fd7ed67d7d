"""SLC_CE and COMPLETER: scores, missing rates, ablations and time."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import common

import mvplatform

FILES = {"scene15": "Scene-15.mat", "mnist_usps": "MNIST_USPS.mat", "landuse21": "LandUse-21.mat"}
RATE = "corruptors.missing_views.rate"
ABLATIONS = {
    "no consistency losses": {"model.consistency": False},
    "MLP for Transformer": {"model.interaction.attention": False},
    "neighbours without soft labels": {"model.imputation.soft_labels": False},
}


class Case(NamedTuple):
    """A row of a table. Settings were developed on seeds 0 to 4, so these begin at 5."""

    label: str
    recipe: str
    seeds: int = 5
    changes: dict[str, Any] | None = None

    def options(self, folder: Path) -> dict[str, Any]:
        data = next((folder / file for name, file in FILES.items() if name in self.recipe), None)
        return {"data": data, "seeds": range(5, 5 + self.seeds), "set": self.changes or {}}


def recipes(*names: str) -> list[Case]:
    return [Case(f"`{name}`", name) for name in names]


def three_views(label: str, changes: dict[str, Any]) -> Case:
    return Case(label, "slcce_scene15", 3, {"select_views": None} | changes)


CASES = {
    "slcce": recipes("slcce_scene15", "slcce_mnist_usps"),
    "completer": recipes("completer_scene15"),
    "fast": recipes("completer_scene15_fast"),
    "handwritten": recipes("slcce_handwritten", "completer_handwritten"),
    "paper": recipes("slcce_scene15_paper"),
    "rates": [three_views(f"Rate {rate}", {RATE: rate}) for rate in (0.1, 0.3, 0.5, 0.7)],
    "ablations": [three_views(name, {RATE: 0.7} | switch) for name, switch in ABLATIONS.items()],
}
TIMED = recipes("slcce_scene15", "completer_scene15_fast", "completer_scene15")


def scores(cases: list[Case], folder: Path) -> None:
    def rows() -> Iterator[list[str]]:
        for case in cases:
            metrics = mvplatform.run(case.recipe, **case.options(folder)).metrics
            yield [
                case.label,
                *(common.spread(metrics[m]["values"]) for m in ("acc", "nmi", "ari")),
            ]

    common.table(["Run", "ACC", "NMI", "ARI"], rows())


def time(folder: Path) -> None:
    def row(case: Case) -> list[str]:
        result, timing = common.timed_run(case.recipe, **case.options(folder) | {"seeds": [5]})
        scores = (f"{result.metrics[name]['mean']:.4f}" for name in ("acc", "nmi", "ari"))
        return [case.label, str(timing), *scores]

    common.table(["Recipe, seed 5", "Time", "ACC", "NMI", "ARI"], map(row, TIMED))


def epoch(folder: Path) -> None:
    """An epoch of COMPLETER at its authors' settings, with its predictors at work."""
    seconds, case = [], Case("", "completer_scene15", 1)
    with common.timed() as timing:
        for epochs in (2, 2, 22):  # The first fit warms the process up.
            changes = {"model.train.epochs": epochs, "model.losses.dual_prediction.start": 0}
            result = mvplatform.run(case.recipe, **case.options(folder) | {"set": changes})
            seconds.append(result.summary["seconds"]["fit"]["mean"])
    ours = (seconds[2] - seconds[1]) / 20
    theirs = common.published()["authors_code"]["completer"]["units_per_epoch"]
    units = ours / timing.unit
    common.table(
        ["Seconds an epoch", "Units", "Authors' code", "Speed-up"],
        [[f"{ours:.2f}", f"{units:.2f}", theirs, f"{theirs / units:.1f}"]],
    )


if __name__ == "__main__":
    tables = {name: partial(scores, cases) for name, cases in CASES.items()}
    common.main(__doc__, {**tables, "time": time, "epoch": epoch})
