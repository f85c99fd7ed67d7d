import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV

from mvplatform import MultiViewClassifier, MultiViewClusterer, MultiViewMultilabel, Views
from mvplatform.testing import toy_data

NETWORK = {"model": {"use": "network", "width": 8, "train": {"epochs": 20}}}


def arrays(task):
    data = toy_data(task, missing=0)
    views = [view.values for view in data.views]
    views[0][::3], views[1][1::3] = np.nan, np.nan
    return views, data.labels.values.astype(float) if task == "multilabel" else data.labels.classes


def test_multilabel_with_unknown_labels_and_frames(folder):
    views, labels = arrays("multilabel")
    frames = {name: pd.DataFrame(view) for name, view in zip("abc", views, strict=True)}
    given = np.where(np.random.default_rng(0).random(labels.shape) < 0.3, np.nan, labels)
    model = MultiViewMultilabel()
    with pytest.raises(NotFittedError):
        model.predict(frames)
    assert model.fit(frames, given).score(frames, labels) > 0.9
    assert (model.predict(dict(reversed(frames.items()))) == labels).mean() > 0.9
    assert not list(folder.iterdir())


@pytest.mark.parametrize("names", [[-2, 5, 100, 7], ["cat", "dog", "eel", "ant"]])
def test_classes_come_back_as_they_were_given(names):
    views, classes = arrays("classification")
    truth = np.array(names)[classes]
    given = truth.astype(object)
    given[::4] = None
    model = MultiViewClassifier().fit(views, given)
    assert (model.predict(views) == truth).mean() > 0.95 and model.score(views, given) > 0.95
    assert sorted(model.classes_) == sorted(names)
    assert model.predict_proba(views).sum(1) == pytest.approx(1, abs=1e-5)


def test_clusterer():
    views, classes = arrays("clustering")
    model = MultiViewClusterer(n_clusters=4)
    assert adjusted_rand_score(classes, model.fit_predict(views)) > 0.9
    assert (model.predict(views) == model.labels_).mean() > 0.95


def test_clone_and_grid_search():
    views, classes = arrays("classification")
    model = MultiViewClassifier(NETWORK, settings={"model.dropout": 0.1}, refit=False)
    assert clone(model).get_params() == model.get_params()
    search = GridSearchCV(
        model, {"model__train__lr": np.array([1e-9, 0.05])}, cv=2, error_score="raise"
    )
    search.fit(Views(views), classes)
    assert search.best_estimator_.settings == {"model.dropout": 0.1, "model.train.lr": 0.05}
    assert search.best_score_ > 0.9


def test_grid_search_takes_unknown_labels_and_scores_pair_them_by_name():
    views, labels = arrays("multilabel")
    labels[::4, 1] = np.nan
    frame = pd.DataFrame(labels, columns=list("wxyz"))
    search = GridSearchCV(
        MultiViewMultilabel(NETWORK, random_state=None), {"model__width": [8]}, cv=2
    )
    search.fit(Views(views), frame)
    assert search.score(views, frame) == pytest.approx(search.score(views, frame[list("zyxw")]))
