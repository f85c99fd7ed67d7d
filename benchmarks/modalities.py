"""Survival, text and photos, beside rivals on the same rows. Needs scikit-survival."""

import os
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from common import main, spread, table
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mvplatform
from mvplatform import Dataset, Transform, View, resolve
from mvplatform.data import image_view

CPU = torch.device("cpu")
Method = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From the numbers of the training and the test rows to the test rows' scores."""


def ours(plan: mvplatform.Plan, data: Dataset) -> Method:
    return lambda train, test: plan.fit(data.take(train), 0, CPU).predict(data.take(test))[:, 0]


def rival(model: Any, x: np.ndarray, y: np.ndarray) -> Method:
    """Blanks take their column's training mean."""

    def fit_predict(train: np.ndarray, test: np.ndarray) -> np.ndarray:
        filled = np.where(np.isnan(x), np.nanmean(x[train], 0), x)
        return model.fit(filled[train], y[train]).predict(filled[test])

    return fit_predict


def joined(views: Iterable[View], rows: int) -> np.ndarray:
    """The views side by side, with NaN where one is missing."""
    blocks = []
    for view in views:
        blocks.append(np.full((rows, view.features), np.nan))
        blocks[-1][view.rows] = view.values
    return np.hstack(blocks)


def encoded(use: str, view: View) -> View:
    transform = resolve(Transform, use).build()
    transform.device = CPU
    result = transform.apply(view, transform.fit(view))
    assert isinstance(result, View)
    return result


def survival(folder: Path) -> None:
    """Four repeats of five folds, which share the deaths evenly."""
    from sksurv.ensemble import RandomSurvivalForest
    from sksurv.linear_model import CoxPHSurvivalAnalysis
    from sksurv.metrics import concordance_index_censored
    from sksurv.util import Surv

    plan = mvplatform.plan_for("auto_survival", data=folder / "users/miniacc")
    data = plan.data
    assert data.labels
    times, events = data.labels.values[:, 0], data.labels.values[:, 1] == 1
    x, y = joined(data.views, len(data)), Surv.from_arrays(events, times)
    x = np.where(np.nanmax(x, 0) > 50, np.log1p(np.abs(x)), x)  # Counts are taken as logarithms.
    cox = GridSearchCV(CoxPHSurvivalAnalysis(), {"alpha": [1e2, 1e3, 1e4]}, cv=3)
    methods = {
        "`auto_survival`": ours(plan, data),
        "Ridge Cox on 60 components": rival(
            make_pipeline(StandardScaler(), PCA(60, svd_solver="full"), cox), x, y
        ),
        "Survival forest": rival(RandomSurvivalForest(200, random_state=0), x, y),
    }
    folds = list(RepeatedStratifiedKFold(n_repeats=4, random_state=0).split(x, events))

    def score(method: Method) -> str:
        found = [concordance_index_censored(events[b], times[b], method(a, b))[0] for a, b in folds]
        return spread(np.reshape(found, (4, 5)).mean(1))

    table(["miniacc", "Concordance"], ((name, score(x)) for name, x in methods.items()))


def _reviews(folder: Path, recipe: str) -> tuple[float, list[Dataset]]:
    """The AUROC on test.csv of a fit on all of train.csv, and the two as they were read."""
    settings = {"views.label_columns": "Recommended IND", "views.drop": "Rating"}
    plan = mvplatform.plan_for(recipe, data=folder / "users/reviews/train.csv", set=settings)
    model = mvplatform.TrainedModel.of(plan, plan.fit(plan.data, 0, CPU), [])
    test, scores = model.predict_labelled(folder / "users/reviews/test.csv")
    assert test.labels
    return roc_auc_score(test.labels.classes, scores[:, 1]), [plan.data, test]


def reviews(folder: Path) -> None:
    score, parts = _reviews(folder, "auto")
    texts, classes = [], []
    for part in parts:
        assert part.labels
        view = part.views[0]
        cells = (view.cells(view.names.index(name)) for name in ("Title", "Review Text"))
        texts.append([" ".join(filter(None, row)) for row in zip(*cells, strict=True)])
        classes.append(part.labels.classes)
    logistic = make_pipeline(
        TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True),
        GridSearchCV(
            LogisticRegression(solver="liblinear"), {"C": [1, 10, 100]}, scoring="roc_auc"
        ),
    ).fit(texts[0], classes[0])
    theirs = roc_auc_score(classes[1], logistic.decision_function(texts[1]))
    rows = [("`auto`", score), ("Logistic regression on TF-IDF of words and pairs", theirs)]
    table(["reviews", "AUROC"], ((name, f"{value:.3f}") for name, value in rows))


def reviews_pretrained(folder: Path) -> None:
    score, _ = _reviews(folder, "auto_pretrained")
    table(["reviews", "AUROC"], [("`auto_pretrained`", f"{score:.3f}")])


def houses(folder: Path) -> None:
    """Five folds by row number. Where half of the photos are missing, each is so at random."""
    plan = mvplatform.plan_for("auto_pretrained", data=folder / "users/houses")
    whole = plan.data
    assert whole.labels
    y, fold = whole.labels.values[:, 0], np.arange(len(whole)) % 5
    facts = next(view for view in whole.views if view.kind == "numbers")
    kept = np.random.default_rng(0).random(whole.present.shape) < 0.5
    kept[:, whole.views.index(facts)] = True
    conditions = [Dataset(whole.ids, (facts,), whole.labels), whole, whole.keep_views(kept)]

    def ridge(data: Dataset) -> Method:
        zips = facts.values[:, 3:] == np.unique(facts.values[:, 3])
        photos = [encoded("image_encoder", x) for x in data.views if x.kind == "images"]
        x = [np.log(facts.values[:, :3]), zips, *([joined(photos, len(y))] if photos else [])]
        return rival(RidgeCV(np.logspace(-3, 3, 13)), np.hstack(x), y)

    def score(method: Method) -> str:
        predicted = np.empty_like(y)
        for number in range(5):
            train, test = np.flatnonzero(fold != number), np.flatnonzero(fold == number)
            predicted[test] = method(train, test)
        return f"{r2_score(y, predicted):.3f}"

    methods = {"`auto_pretrained`": lambda data: ours(plan, data), "Ridge on logarithms": ridge}
    table(
        ["houses, R²", "The table", "With the photos", "With half of the photos"],
        ((name, *(score(make(data)) for data in conditions)) for name, make in methods.items()),
    )


def encoding(folder: Path, count: int = 64) -> None:
    """Reading, preparing and encoding photos. The models are loaded before the clock starts."""
    from PIL import Image
    from transformers import AutoImageProcessor, AutoModel

    from mvplatform_pretrained.checkpoint import Checkpoint

    # Both loops use the commit that the encoder pins.
    name, revision = Checkpoint.find("facebook/dinov2-small", None)
    processor = AutoImageProcessor.from_pretrained(name, revision=revision)
    model = AutoModel.from_pretrained(name, revision=revision)
    paths = sorted((folder / "users/houses/kitchen").iterdir())

    @torch.inference_mode()
    def plain(files: list[Path]) -> np.ndarray:
        images = [Image.open(path).convert("RGB") for path in files]
        batches = (images[at : at + 16] for at in range(0, len(images), 16))
        outputs = [model(**processor(x, return_tensors="pt")).pooler_output for x in batches]
        return torch.nn.functional.normalize(torch.cat(outputs)).numpy()

    def encoder(files: list[Path]) -> np.ndarray:
        return encoded("image_encoder", image_view("photos", files)).values

    def timed(encode: Callable[[list[Path]], np.ndarray]) -> tuple[float, np.ndarray]:
        started = time.process_time()
        vectors = encode(paths[:count])
        return time.process_time() - started, vectors

    with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, MVP_DATA_DIR=empty):
        for encode in (encoder, plain):
            encode(paths[-1:])
        runs = {"Plain loop": timed(plain), "First run": timed(encoder)}
        runs["Second run"] = timed(encoder)
    base, exact = runs["Plain loop"]
    table(
        ["Encoding", "CPU ms an image", "Times as fast", "Least cosine with the plain loop's"],
        (
            (
                name,
                f"{1000 * took / count:.2f}",
                f"{base / took:.2f}",
                f"{(x * exact).sum(1).min():.4f}",
            )
            for name, (took, x) in runs.items()
        ),
    )


if __name__ == "__main__":
    main(
        __doc__, {x.__name__: x for x in (survival, reviews, reviews_pretrained, houses, encoding)}
    )
