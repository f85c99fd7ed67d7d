"""The auto recipes beside plain rivals."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rivals
import users
from common import corel5k, main, published, spread, table, timed_run

import mvplatform
from mvplatform import Labels
from mvplatform.data import assign_folds

SEEDS = [0, 1, 2, 3, 4]
HALVED = {"corruptors": [{"use": "missing_views", "rate": 0.5, "scheme": "per_sample"}]}
BREADTH = ["3Sources", "BBCSport", "NGs", "WebKB", "Cora", "Wikipedia", "Prokaryotic", "ORL"]
CPU = mvplatform.pick_device("cpu")
Rival = Callable[[Any, int], np.ndarray]


def figure(result: mvplatform.Result, metric: str) -> str:
    return spread(result.summary["metrics"][metric]["values"])


def accuracy(rival: Rival, plan: Any, seed: int) -> float:
    rows = plan.rows(seed)
    return plan.measure(np.eye(plan.outputs)[rival(rows, seed)], rows.test.labels)["acc"]


def corel(folder: Path) -> None:
    def rows() -> Iterator[list[str]]:
        for recipe in ("auto_multilabel", "quick_multilabel"):
            result, timing = timed_run(recipe, seeds=SEEDS, **corel5k(folder))
            first = result.summary["metrics"]["ap"]["values"][0]
            figures = [figure(result, key) for key in ("ap", "one_minus_rl", "one_minus_oe")]
            yield [f"`{recipe}`", *figures, f"{first:.3f}", str(timing)]

    table(["Recipe", "AP", "1-RL", "1-OE", "AP, fold 0", "Time a fold"], rows())


def clustering(folder: Path) -> None:
    sets = {
        "Scene-15": (folder / "Scene-15.mat", "scene15"),
        "Handwritten": ("handwritten", "handwritten"),
        "MNIST-USPS": (folder / "MNIST_USPS.mat", "mnist_usps"),
    }

    def row(name: str) -> list[str]:
        data, key = sets[name]
        result = mvplatform.run("auto_clustering", data=data, seeds=SEEDS, set=HALVED, device="cpu")
        best = published()["clustering"][key]["best"]["acc"]
        return [name, *(figure(result, x) for x in ("acc", "nmi", "ari")), f"{best:.3f}"]

    table(["Data", "ACC", "NMI", "ARI", "Best published ACC"], map(row, sets))


def breadth(folder: Path) -> None:
    """Words, citations, genomes and faces, with half of the samples incomplete, on two masks."""
    leads = []

    def row(name: str) -> list[str]:
        options = {"data": folder / "breadth" / f"{name}.mat", "set": HALVED}
        plan = mvplatform.plan_for("auto_clustering", **options)

        def ours(rows: Any, seed: int, clusters: int) -> np.ndarray:
            return plan.fit(rows.train, seed, CPU).predict(rows.train).argmax(1)

        contenders = (ours, rivals.svd, rivals.graphs, rivals.spectral)
        methods = (partial(one, clusters=plan.outputs) for one in contenders)
        found = [np.mean([accuracy(one, plan, seed) for seed in SEEDS[:2]]) for one in methods]
        leads.append(found[0] - max(found[1:]))
        return [name, *(f"{x:.3f}" for x in found), f"{leads[-1]:+.3f}"]

    table(["ACC", "`auto_clustering`", "SVD", "Graphs", "scikit-learn", "Lead"], map(row, BREADTH))
    print(f"Mean lead {np.mean(leads):+.3f}\n")


def cora(folder: Path) -> None:
    """Four sparse views. Set OMP_NUM_THREADS=1 for the time on one thread."""
    data = folder / "breadth/Cora.mat"
    result, timing = timed_run("auto_clustering", data=data, seeds=SEEDS, set=HALVED)
    table(["ACC", "Time a seed"], [[figure(result, "acc"), timing]])


def count(folder: Path) -> None:
    sets: dict[str, Any] = {name: folder / "breadth" / f"{name}.mat" for name in BREADTH}
    sets |= {name: folder / f"{name}.mat" for name in ("Scene-15", "LandUse-21", "MNIST_USPS")}
    sets["Handwritten"] = "handwritten"

    def row(name: str) -> list[Any]:
        settings = HALVED | {"clusters": "auto", "model.rounds": 1}
        plan = mvplatform.plan_for("auto_clustering", data=sets[name], set=settings)
        data = plan.rows(0).train
        ours = plan.fit(data, 0, CPU).model.shape.outputs
        theirs = rivals.silhouette_count(data, [*range(2, 22), *range(25, 51, 5)], 0)
        return [name, len(plan.data.labels.names), ours, theirs]

    table(["Data", "Classes", "`clusters: auto`", "Silhouette"], map(row, sets))


def unlabelled(_: Path) -> None:
    """A tenth of the training rows keep their labels, and half of the samples are incomplete."""

    def row(name: str) -> list[str]:
        plan = mvplatform.plan_for("auto", data=name, set=HALVED | {"split.train": 0.7})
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
    every = (classes, regression, corel, unlabelled, breadth, clustering, cora, count)
    main(__doc__, {one.__name__: one for one in every})
