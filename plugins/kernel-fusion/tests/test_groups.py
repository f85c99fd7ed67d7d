"""Copies and rows of one subject never vouch for one another inside a fit."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import mvplatform
from mvplatform import Dataset, Labels, MultiViewClassifier, View
from mvplatform.testing import toy_data


def visits(rng, patients):
    """Four visits a patient, whose class is random."""
    groups = np.arange(patients).repeat(4)
    rows = np.arange(len(groups))
    views = [
        rng.normal(size=(patients, 8))[groups] + 0.1 * rng.normal(size=(len(rows), 8)) for _ in "ab"
    ]
    labels = Labels.from_classes(rng.integers(2, size=patients)[groups], "xy")
    return Dataset(rows, (View("a", views[0], rows), View("b", views[1], rows)), labels, groups)


@pytest.mark.parametrize("limits", [{}, {"model.exact_rows": 200, "model.landmarks": 200}])
def test_random_classes_of_patients_give_no_confidence(limits):
    rng = np.random.default_rng(0)
    data, fresh = visits(rng, 100), visits(rng, 100)

    def confidence(train):
        plan = mvplatform.plan_for("auto_classification", data=train, set=limits)
        return plan.fit(train, 0, mvplatform.pick_device("cpu")).predict(fresh).max(1).mean()

    assert confidence(data) < 0.62 < 0.7 < confidence(replace(data, groups=None))


def test_oversampling_a_class_keeps_the_ranking():
    rng = np.random.default_rng(0)
    y = (rng.random(3000) < 0.1) * 1
    x, rows = rng.normal(size=(3000, 6)) + 0.6 * y[:, None], np.arange(400)
    rows = np.r_[rows, rng.choice(rows[y[rows] == 1], 320)]
    scores = MultiViewClassifier().fit([x[rows]], y[rows]).predict_proba([x[400:]])
    assert roc_auc_score(y[400:], scores[:, 1]) > 0.79


def test_views_do_not_agree_merely_because_a_patient_returns():
    data = visits(np.random.default_rng(0), 100)
    chosen = mvplatform.run("auto_clustering", data=data).trials[0].record["chosen"]
    assert chosen["view a"]["agreement"] < 0.05


@pytest.mark.parametrize("task", ["multilabel", "classification", "clustering"])
@pytest.mark.parametrize(("rows", "groups"), [(2, 2), (3, 3), (6, 2), (6, 1)])
def test_very_few_rows_or_groups_give_scores(task, rows, groups):
    data = toy_data(task, 40, outputs=2, missing=0)
    plan = mvplatform.plan_for(f"auto_{task}", data=data)
    train = replace(data.take(np.arange(rows)), groups=np.arange(rows) % groups)
    assert np.isfinite(plan.fit(train, 0, mvplatform.pick_device("cpu")).predict(data)).all()
