"""`mvp audit` beside cleanlab: average precision on label entries that were flipped on purpose.

Needs `pip install cleanlab`. Cleanlab has no unknown labels, so it is called label by label on the
rows that know that label, and it gets the best of three of its rankings.
"""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import common
import numpy as np
import torch
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.preprocessing import scale

import mvplatform
from mvplatform import Corruptor, Dataset, Labels
from mvplatform.data import assign_folds
from mvplatform_toolkit.audit.held_out import held_out_scores
from mvplatform_toolkit.audit.listing import ranked
from mvplatform_toolkit.audit.noise import beliefs
from mvplatform_toolkit.commands import audit

DEFAULTS = {option.name: option.default for option in audit.params}
PARTS = DEFAULTS["parts"]
HEADER = [
    "Data",
    "Noise",
    "Unknown",
    "Seeds",
    "`mvp audit`",
    "Cleanlab, same scores",
    "Cleanlab, logistic regression",
    "Unknown entries: `mvp audit`",
    "Unknown entries: scores alone",
]


def corrupted(data: Dataset, rng: np.random.Generator, **corruptor: Any) -> Dataset:
    return mvplatform.resolve(Corruptor, corruptor).build().apply(data, rng)[0]


def flipped_within_labels(data: Dataset, rate: float, rng: np.random.Generator) -> Dataset:
    """Each label gains as many false positives as it loses true ones, so it keeps its frequency."""
    values = data.labels.values.copy()
    for column in values.T:
        sides = np.flatnonzero(column), np.flatnonzero(~column)
        count = min(round(rate * len(sides[0])), len(sides[1]))
        column[np.concatenate([rng.choice(side, count, replace=False) for side in sides])] ^= True
    return replace(data, labels=replace(data.labels, values=values))


def listed(data: Dataset, scores: np.ndarray) -> np.ndarray:
    """(rows, labels): minus each entry's place in the audit's list. Unlisted entries come last."""
    columns = {name: number for number, name in enumerate(data.labels.names)}
    rows = {identifier: number for number, identifier in enumerate(data.ids.tolist())}
    places = np.full(scores.shape, -scores.size)
    for lines in ranked(data, beliefs(scores, data.labels), DEFAULTS["top"]):
        for place, (identifier, label, *_) in enumerate(lines):
            places[rows[identifier], columns.get(label, slice(None))] = -place
    return places


def cleanlab_rankings(given: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """(3, rows): by self-confidence, by it adjusted for thresholds, and flagged rows first."""
    doubt = 1 - get_label_quality_scores(given, probabilities)
    if len(set(given)) < 2:
        return np.stack([doubt] * 3)
    adjusted = 1 - get_label_quality_scores(given, probabilities, adjust_pred_probs=True)
    return np.stack([doubt, adjusted, doubt + find_label_issues(given, probabilities, n_jobs=1)])


def cleanlab_precision(labels: Labels, scores: np.ndarray, wrong: np.ndarray) -> float:
    scores = scores.astype(float)
    if labels.kind == "classes":
        rows = labels.labelled
        rankings = cleanlab_rankings(labels.classes[rows], scores[rows])
        truth = wrong.any(1)[rows]
    else:
        columns = zip(labels.values.T, labels.known.T, scores.T, strict=True)
        rankings = np.hstack(
            [cleanlab_rankings(y[at].astype(int), np.c_[1 - p, p][at]) for y, at, p in columns]
        )
        truth = wrong.T[labels.known.T]
    return max(average_precision_score(truth, ranking) for ranking in rankings)


def joined_features(data: Dataset) -> np.ndarray:
    """Standardised views side by side. Wide histograms get a square root and 64 components."""
    views = [np.asarray(view.values, np.float32) for view in data.views]
    if sum(view.shape[1] for view in views) > 1000:
        roots = (np.sqrt(view / view.sum(1, keepdims=True)) for view in views)
        views = [PCA(64, random_state=0).fit_transform(root) for root in roots]
    return scale(np.hstack(views).astype(float))


def logistic_scores(features: np.ndarray, labels: Labels, seed: int, c: float) -> np.ndarray:
    """Cleanlab's usual classifier, out of fold on the audit's own parts."""
    part, scores = (
        assign_folds(
            Dataset(np.arange(len(features)), (), labels), PARTS, np.random.default_rng(seed)
        ),
        np.zeros(labels.known.shape),
    )
    for held in (part == number for number in range(PARTS)):
        if labels.kind == "classes":
            train = ~held & labels.labelled
            model = LogisticRegression(C=c).fit(features[train], labels.classes[train])
            scores[held] = model.predict_proba(features[held])
            continue
        for column, (given, known) in enumerate(zip(labels.values.T, labels.known.T, strict=True)):
            if len(set(given[train := ~held & known])) == 2:
                model = LogisticRegression(C=c).fit(features[train], given[train])
                scores[held, column] = model.predict_proba(features[held])[:, 1]
    return scores


def trial(
    recipe: str, truth: Labels, data: Dataset, features: np.ndarray, seed: int
) -> list[float]:
    labels = data.labels
    plan = mvplatform.plan_for(recipe, data=data, seeds=[seed])
    scores = held_out_scores(plan, PARTS, 1, torch.device("cpu"))
    places, wrong = listed(data, scores), labels.values != truth.values
    if labels.kind == "classes":
        ours = average_precision_score(wrong.any(1)[labels.labelled], places[labels.labelled, 0])
    else:
        ours = average_precision_score(wrong[labels.known], places[labels.known])
    usual = (logistic_scores(features, labels, seed, c) for c in (0.01, 0.1))
    figures = [ours, cleanlab_precision(labels, scores, wrong)]
    figures.append(max(cleanlab_precision(labels, logistic, wrong) for logistic in usual))
    if labels.kind == "multilabel" and (unknown := ~labels.known).any():
        figures += [
            average_precision_score(truth.values[unknown], r[unknown]) for r in (places, scores)
        ]
    return figures


def rows(
    name: str, source: Any, recipe: str, seeds: int, rate: float = 0.2, within: bool = False
) -> Iterator[list[Any]]:
    clean = mvplatform.plan_for(recipe, data=source).data
    features = joined_features(clean)
    for unknown in (0.0, 0.5):
        figures = []
        for seed in range(seeds):
            rng = np.random.default_rng(seed)
            if within:
                data = flipped_within_labels(clean, rate, rng)
            else:
                data = corrupted(clean, rng, use="label_noise", rate=rate)
            data = corrupted(data, rng, use="missing_labels", rate=unknown)
            figures.append(trial(recipe, clean.labels, data, features, seed))
        cells = [common.spread(column) for column in np.array(figures).T]
        noise = f"{rate:.0%}" + " within labels" * within
        yield [name, noise, f"{unknown:.0%}", seeds, *cells, *[""] * (5 - len(cells))]


def emotions(folder: Path) -> None:
    common.table(HEADER, rows("Emotions", folder / "emotions.mat", "auto_multilabel", 5))


def yeast(folder: Path) -> None:
    common.table(HEADER, rows("Yeast", "yeast", "auto_multilabel", 3))


def corel5k(folder: Path) -> None:
    common.table(HEADER, rows("Corel5k", common.corel5k(folder)["data"], "quick_multilabel", 1))


def other_noise(folder: Path) -> None:
    """Noise that the ranking was not developed on: far less, of another shape, and of classes."""
    sets = [("Emotions", folder / "emotions.mat", 5), ("Yeast", "yeast", 1)]
    kinds = [{"rate": 0.03}, {"within": True}]
    cases = [rows(n, data, "auto_multilabel", s, **kind) for n, data, s in sets for kind in kinds]
    cases.append(rows("LandUse-21", folder / "LandUse-21.mat", "auto_classification", 1))
    common.table(HEADER, (row for case in cases for row in case))


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # Cleanlab warns of every rare label.
    common.main(__doc__, {f.__name__: f for f in (emotions, yeast, corel5k, other_noise)})
