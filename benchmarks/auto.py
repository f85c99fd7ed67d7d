"""The auto recipes against their goals and rivals. The table `nemo` needs `pip install imml`."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import rivals
from common import MVP, corel5k, main, published, spread, table, timed_run

import mvplatform

SEEDS = [0, 1, 2, 3, 4]
HALF_OF_THE_LABELS = {"use": "missing_labels", "rate": 0.5}
Rival = Callable[[Any, int], np.ndarray]


def halved(scheme: str, *others: dict[str, Any]) -> dict[str, Any]:
    """Settings that hide half of the views."""
    return {"corruptors": [{"use": "missing_views", "rate": 0.5, "scheme": scheme}, *others]}


def figure(result: mvplatform.Result, metric: str) -> str:
    return spread(result.summary["metrics"][metric]["values"])


def rival_accuracy(rival: Rival, recipe: str, **options: Any) -> str:
    """Its accuracy on the splits and masks that the recipe meets."""
    plan, values = mvplatform.plan_for(recipe, **options), []
    for seed in SEEDS:
        rows = plan.rows(seed)
        scores = np.eye(plan.outputs)[rival(rows, seed)]
        values.append(plan.measure(scores, rows.test.labels)["acc"])
    return spread(values)


def corel(folder: Path) -> None:
    def rows() -> Iterator[list[str]]:
        for recipe in ("auto_multilabel", "quick_multilabel"):
            result, units = timed_run(recipe, seeds=SEEDS, **corel5k(folder))
            first = result.summary["metrics"]["ap"]["values"][0]
            figures = [figure(result, key) for key in ("ap", "one_minus_rl", "one_minus_oe")]
            yield [f"`{recipe}`", *figures, f"{first:.3f}", f"{units:.1f}"]

    table(["Recipe", "AP", "1-RL", "1-OE", "AP, fold 0", "Units a fold"], rows())


def multilabel(folder: Path) -> None:
    hidden = halved("per_sample", HALF_OF_THE_LABELS)
    recipes = {f"`{name}`": (name, hidden) for name in ("auto_multilabel", "quick_multilabel")}
    recipes |= {name: (f"{name}_yeast", {}) for name in ("dmhnf", "dicnet", "imvwl")}
    recipes |= {name: ("protocol_yeast", {"model": {"use": name}}) for name in ("network", "prior")}

    def row(name: str) -> list[str]:
        recipe, settings = recipes[name]
        run = partial(mvplatform.run, recipe, seeds=SEEDS, set=settings, device="cpu")
        return [
            name,
            *(figure(run(data=data), "ap") for data in ("yeast", folder / "emotions.mat")),
        ]

    table(["Test AP", "Yeast", "Emotions"], map(row, recipes))


def tables(folder: Path) -> None:
    """Emotions as a user's CSV tables: a run on 450 songs, then `mvp predict` on the other 143."""
    plan = mvplatform.plan_for("auto_multilabel", data=folder / "emotions.mat")
    data, scores = plan.data, {"The first seed's model": [], "With `--refit`": []}
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        songs = np.split(rng.permutation(len(data)), [450])
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            for name, rows in zip(("old", "new"), songs, strict=True):
                _write_tables(Path(name), data.take(rows), rng)
            mvplatform.run("auto_multilabel", data="old", out="run", refit=True)
            for values, model in zip(scores.values(), ("run/seed-0", "run"), strict=True):
                subprocess.check_output([*MVP, "predict", model, "new", "--out=new.csv"])
                found = pd.read_csv("new.csv", index_col="id")
                truth = data.labels.take(found.index.to_numpy())
                values.append(plan.measure(found.to_numpy(), truth)["ap"])
    table(["Model", "AP on the new songs"], ([name, spread(v)] for name, v in scores.items()))


def _write_tables(folder: Path, data: mvplatform.Dataset, rng: np.random.Generator) -> None:
    folder.mkdir()
    matrices = {view.name: view.values for view in data.views} | {"labels": data.labels.values}
    for number, (name, values) in enumerate(matrices.items()):
        frame = pd.DataFrame(values, pd.Index(data.ids, name="id")).add_prefix(name)
        kept = frame.sample(frac=2 / 3 if number == 0 else 1, random_state=rng)
        kept.to_csv(folder / f"{name}.csv")


def _clustering(cases: dict[str, tuple[Any, dict[str, Any], str | None]]) -> None:
    def row(name: str) -> list[str]:
        data, settings, key = cases[name]
        result, units = timed_run("auto_clustering", data=data, seeds=SEEDS, set=settings)
        best = f"{published()['clustering'][key]['best']['acc']:.3f}" if key else ""
        return [name, *(figure(result, key) for key in ("acc", "nmi", "ari")), f"{units:.1f}", best]

    table(["Data", "ACC", "NMI", "ARI", "Units a seed", "Best published ACC"], map(row, cases))


def clustering(folder: Path) -> None:
    half, scene = halved("per_sample"), folder / "Scene-15.mat"
    _clustering(
        {
            "Scene-15": (scene, half, "scene15"),
            "Handwritten": ("handwritten", half, "handwritten"),
            "MNIST-USPS": (folder / "MNIST_USPS.mat", half, "mnist_usps"),
            "Scene-15, first two views": (scene, half | {"select_views": [0, 1]}, None),
        }
    )


def landuse(folder: Path) -> None:
    half, data = halved("per_sample"), folder / "LandUse-21.mat"
    _clustering(
        {
            "LandUse-21": (data, half, None),
            "LandUse-21, last two views": (data, half | {"select_views": [1, 2]}, None),
        }
    )


def nemo(folder: Path) -> None:
    options: dict[str, Any] = {"data": "handwritten", "set": halved("per_view")}

    def rows() -> Iterator[list[str]]:
        ours = mvplatform.run("auto_clustering", seeds=SEEDS, device="cpu", **options)
        yield ["`auto_clustering`", figure(ours, "acc")]
        for name, neighbours in (("its defaults", None), ("20 neighbours", 20)):
            rival = partial(rivals.nemo, clusters=10, neighbours=neighbours)
            yield [f"NEMO, {name}", rival_accuracy(rival, "auto_clustering", **options)]

    table(["Method", "ACC"], rows())


def classification(folder: Path) -> None:
    sets = {"Handwritten": "handwritten", "Scene-15": folder / "Scene-15.mat"}

    def row(name: str) -> list[str]:
        recipe = "auto_classification"
        options: dict[str, Any] = {"data": sets[name], "set": halved("per_view")}
        ours = mvplatform.run(recipe, seeds=SEEDS, device="cpu", **options)
        theirs = [rival_accuracy(one, recipe, **options) for one in (rivals.boosting, rivals.svm)]
        return [name, figure(ours, "acc"), *theirs]

    table(["Test accuracy", "`auto_classification`", "Boosting", "SVM"], map(row, sets))


def parts(folder: Path) -> None:
    variants: dict[str, dict[str, Any]] = {
        "`auto_multilabel`": {},
        "No second stage": {"model.second_stage": False},
        "No solve over known rows": {"model.completion_steps": 0},
        "Standardised features only": {"model.search": {"power": [1.0], "scaling": ["standard"]}},
        "1,000 landmarks": {"model.exact_rows": 1000, "model.landmarks": 1000},
    }

    def row(name: str) -> list[str]:
        options = corel5k(folder) | {"seeds": [0, 1], "set": variants[name], "device": "cpu"}
        result = mvplatform.run("auto_multilabel", **options)
        return [name, f"{result.summary['validation']['ap']['mean']:.3f}"]

    table(["Variant", "Validation AP"], map(row, variants))


if __name__ == "__main__":
    every = (corel, multilabel, tables, clustering, landuse, nemo, classification, parts)
    main(__doc__, {one.__name__: one for one in every})
