import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import mvplatform
from mvplatform.testing import toy_data

NETWORK = {"use": "network", "width": 6, "train": {"epochs": 10, "lr": 0.03}}


@pytest.mark.parametrize(
    "recipe",
    [
        "auto_classification",
        "auto_clustering",
        {"model": {"use": "ensemble", "members": [NETWORK, "prior"], "min_validation": 1}},
    ],
    ids=["kernel", "clusters", "ensemble"],
)
def test_rows_of_one_class_lie_together_whichever_views_they_have(recipe, mvp, save_npz):
    path = save_npz(data := toy_data("classification"))
    mvplatform.run(recipe, data=path, out="run", seeds=[0], set={"split": "holdout"}, refit=False)
    mvp("embed", "run", path, "--out=z.csv")
    written = pd.read_csv("z.csv", index_col="id")
    assert [*written.index] == [*data.ids] and written.columns[0] == "z0"
    assert np.allclose(written, mvplatform.load("run").embed(path), atol=1e-6)
    classes = data.labels.classes
    nearest = KNeighborsClassifier(3).fit(written[::2], classes[::2])
    assert nearest.score(written[1::2], classes[1::2]) > 0.85
    assert "an input" in mvp("embed", "run", path, f"--out={path}", "--force", status=2).stderr


def test_a_model_with_no_representation_says_so(mvp, save_npz):
    mvplatform.run({"model": "prior"}, data=(path := save_npz(toy_data())), out="run")
    assert "no representation" in mvp("embed", "run", path, "--out=z.csv", status=2).stderr


def test_an_estimator_is_a_step_of_a_pipeline():
    data = toy_data("classification", missing=0)
    table, classes = np.hstack([view.values for view in data.views]), data.labels.classes
    first = mvplatform.MultiViewClassifier({"model": NETWORK}, views=[slice(4), slice(4, None)])
    pipeline = make_pipeline(first.set_output(transform="pandas"), KNeighborsClassifier(3))
    assert pipeline.fit(table[::2], classes[::2]).score(table[1::2], classes[1::2]) > 0.85
    assert [*first.transform(table).columns] == [f"multiviewclassifier{n}" for n in range(6)]
