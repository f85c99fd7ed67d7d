"""The auto recipes beside plain rivals. The table `nemo` needs `pip install imml`."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import rivals
import users
from common import MVP, corel5k, main, published, spread, table, timed_run

import mvplatform
from mvplatform import Labels
from mvplatform.data import assign_folds

SEEDS = [0, 1, 2, 3, 4]
HALF_OF_THE_LABELS = {"use": "missing_labels", "rate": 0.5}
BREADTH = ["3Sources", "BBCSport", "NGs", "WebKB", "Cora", "Wikipedia", "Prokaryotic", "ORL"]
CPU = mvplatform.pick_device("cpu")
Rival = Callable[[Any, int], np.ndarray]


def halved(scheme: str, *others: dict[str, Any]) -> dict[str, Any]:
    """Settings that hide half of the views."""
    return {"corruptors": [{"use": "missing_views", "rate": 0.5, "scheme": scheme}, *others]}


def figure(result: mvplatform.Result, metric: str) -> str:
    return spread(result.summary["metrics"][metric]["values"])


def rival_accuracy(rival: Rival, recipe: str, **options: Any) -> str:
    """Its accuracy on the splits and masks that the recipe meets."""
    plan = mvplatform.plan_for(recipe, **options)
    return spread([accuracy(rival, plan, seed) for seed in SEEDS])


def accuracy(rival: Rival, plan: Any, seed: int) -> float:
    rows = plan.rows(seed)
    return plan.measure(np.eye(plan.outputs)[rival(rows, seed)], rows.test.labels)["acc"]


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
        "The views' kernels alone": {"model.families": []},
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


def breadth(folder: Path) -> None:
    """Words, citations, genomes and faces, with half of the samples incomplete, on two masks."""
    leads = []

    def row(name: str) -> list[str]:
        options = {"data": folder / "breadth" / f"{name}.mat", "set": halved("per_sample")}
        plan = mvplatform.plan_for("auto_clustering", **options)

        def ours(rows: Any, seed: int, clusters: int) -> np.ndarray:
            return plan.fit(rows.train, seed, CPU).predict(rows.train).argmax(1)

        methods = (partial(one, clusters=plan.outputs) for one in (ours, rivals.svd, rivals.graphs))
        found = [np.mean([accuracy(one, plan, seed) for seed in SEEDS[:2]]) for one in methods]
        leads.append(found[0] - max(found[1:]))
        return [name, *(f"{x:.3f}" for x in found), f"{leads[-1]:+.3f}"]

    table(["ACC", "`auto_clustering`", "SVD", "Graphs", "Lead"], map(row, BREADTH))
    print(f"Mean lead {np.mean(leads):+.3f}\n")


def cora(folder: Path) -> None:
    """Four sparse views. Set OMP_NUM_THREADS=1 for the time on one thread."""
    _clustering({"Cora": (folder / "breadth/Cora.mat", halved("per_sample"), None)})


def count(folder: Path) -> None:
    sets: dict[str, Any] = {name: folder / "breadth" / f"{name}.mat" for name in BREADTH}
    sets |= {name: folder / f"{name}.mat" for name in ("Scene-15", "LandUse-21", "MNIST_USPS")}
    sets["Handwritten"] = "handwritten"

    def row(name: str) -> list[Any]:
        settings = halved("per_sample") | {"clusters": "auto", "model.rounds": 1}
        plan = mvplatform.plan_for("auto_clustering", data=sets[name], set=settings)
        data = plan.rows(0).train
        ours = plan.fit(data, 0, CPU).model.shape.outputs
        theirs = rivals.silhouette_count(data, [*range(2, 22), *range(25, 51, 5)], 0)
        return [name, len(plan.data.labels.names), ours, theirs]

    table(["Data", "Classes", "`clusters: auto`", "Silhouette"], map(row, sets))


def unlabelled(_: Path) -> None:
    """A tenth of the training rows keep their labels, and half of the samples are incomplete."""

    def row(name: str) -> list[str]:
        plan = mvplatform.plan_for(
            "auto", data=name, set=halved("per_sample") | {"split.train": 0.7}
        )
        metric, found = next(iter(plan.metrics)), []
        for seed in SEEDS:
            rows = plan.rows(seed)
            kept = np.random.default_rng(seed).random(len(rows.train)) < 0.1
            labels = replace(rows.train.labels, known=rows.train.labels.known & kept[:, None])
            both = rows.train.take(np.flatnonzero(kept)), replace(rows.train, labels=labels)
            models = (plan.fit(train, seed, CPU, validation=rows.validation) for train in both)
            found.append(
                [plan.measure(x.predict(rows.test), rows.test.labels)[metric] for x in models]
            )
        without, along = np.transpose(found)
        return [name, metric, spread(without), spread(along), spread(along - without, "+")]

    header = ["Data", "Metric", "Labelled rows alone", "With the others", "Difference"]
    table(header, map(row, ("handwritten", "yeast")))


def _read(folder: Path, name: str, settings: list[str]) -> mvplatform.Dataset:
    """The labelled rows of a published data set."""
    source = ["model=prior", "transforms=[]", *settings]
    data = mvplatform.plan_for("auto", data=folder / "users" / name, set=source).inputs.data
    return data.take(np.flatnonzero(data.labels.labelled))


def _folds(data: mvplatform.Dataset, *numbers: np.ndarray) -> list[Any]:
    return [
        (data.take(np.flatnonzero(fold != k)), data.take(np.flatnonzero(fold == k)))
        for fold in numbers
        for k in range(5)
    ]


def _random_folds(data: mvplatform.Dataset, repeats: int) -> list[Any]:
    return _folds(data, *(assign_folds(data, 5, np.random.default_rng(x)) for x in range(repeats)))


def _side_by_side(splits: list[Any], others: Any, metrics: list[str]) -> list[str]:
    """Ours and each rival's metrics, over the test rows of all splits."""
    scores: dict[str, list[np.ndarray]] = {}
    truths = []
    for train, test in splits:
        plan = mvplatform.plan_for("auto", data=train)
        ours = plan.fit(train, 0, CPU)
        if not isinstance(test, mvplatform.Dataset):
            test = mvplatform.TrainedModel.of(plan, ours, []).read(*test, with_labels=True)
        encoded = replace(ours.transform(train), labels=train.labels), ours.transform(test)
        for name, found in ({"auto": ours.predict(test)} | others(*encoded)).items():
            scores.setdefault(name, []).append(found)
        truths.append(test.labels.values)
    values = np.vstack(truths)
    truth = replace(train.labels, values=values, known=np.ones(values.shape, bool))
    measured = (plan.measure(np.vstack(found), truth) for found in scores.values())
    return [" / ".join(f"{one[metric]:.3f}" for metric in metrics) for one in measured]


def classes(folder: Path) -> None:
    """Published tables: each method is fitted on the same rows."""

    def cases() -> Iterator[tuple[str, list[Any]]]:
        data = _read(folder, "miniacc", [])
        dead = data.labels.values[:, data.labels.names.index("event")].astype(int)
        data = replace(data, labels=Labels.from_classes(dead, ["alive", "dead"]))
        yield "miniacc, dead or alive, 2 x 5 folds", _random_folds(data, 2)
        for name, (part, settings) in users.TEST_PARTS.items():
            train = _read(folder, name, users.SETTINGS[name])
            ids = [x for x in users.SETTINGS[name] if x.startswith("views.id=")]
            test = folder / "users" / part, [*ids, *settings]
            yield f"{name.split('/')[0]}, its own split", [(train, test)]
        data = _read(folder, "patchseq", users.SETTINGS["patchseq"])
        yield "patchseq, 5 folds by mouse", _random_folds(data, 1)
        yield (
            "rosmap, 2 x 5 folds",
            _random_folds(_read(folder, "rosmap", users.SETTINGS["rosmap"]), 2),
        )

    header = ["Accuracy / log loss", "`auto`", "Logistic", "Forest", "Boosting", "Late fusion"]
    compared = partial(
        _side_by_side, others=rivals.class_probabilities, metrics=["acc", "log_loss"]
    )
    table(header, ([name, *compared(splits)] for name, splits in cases()))


def regression(folder: Path) -> None:
    houses = _read(folder, "houses", ["views.views=[facts]"])
    settings = [
        f"views.views=[{users.PATCHSEQ}_ephys_features, {users.PATCHSEQ}_morph_features]",
        "views.id=[Cell, cell id]",
        "views.label_columns=Soma depth (µm)",
        "views.blank=Slice Lost",
        "views.groups=Mouse",
        "views.drop=[cell class, normalized layer, normalized depth]",
    ]
    cases = {
        "houses, the table, 5 folds": _folds(houses, np.arange(len(houses)) % 5),
        "patchseq, soma depth, 5 folds by mouse": _random_folds(
            _read(folder, "patchseq", settings), 1
        ),
    }
    rows = ([name, *_side_by_side(x, rivals.numbers, ["r2"])] for name, x in cases.items())
    table(["R²", "`auto`", "Ridge", "Forest", "Boosting"], rows)


if __name__ == "__main__":
    every = (
        *(corel, multilabel, tables, parts, classification, classes, regression, unlabelled),
        *(clustering, breadth, cora, count, landuse, nemo),
    )
    main(__doc__, {one.__name__: one for one in every})
