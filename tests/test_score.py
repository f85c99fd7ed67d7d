"""`mvp score`, and what a saved model says of new rows that differ from its own."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics

import mvplatform
from mvplatform import UserError
from mvplatform.data.arrays import from_arrays

NETWORK = {"use": "network", "width": 8, "train": {"epochs": 8, "lr": 0.05}}
KINDS = np.array(["ant", "bee", "cat"])


def animals(first, count=90):
    """A view of five measures, and each row's class, which the first three tell roughly."""
    rng, ids = np.random.default_rng(first), pd.RangeIndex(first, first + count, name="id")
    kind = np.arange(count) % 3
    values = rng.normal(size=(count, 5)) + 2 * np.eye(5)[kind] + 100
    return pd.DataFrame(values, ids, [*"abcde"]), pd.DataFrame({"kind": KINDS[kind]}, ids)


def save(folder, **frames):
    folder.mkdir()
    for name, frame in frames.items():
        frame.to_csv(folder / f"{name}.csv")
    return folder


def train(folder, view, labels, **recipe):
    recipe = {"transforms": ["standardize"], "model": NETWORK} | recipe
    mvplatform.run(recipe, data=save(folder / "train", body=view, labels=labels), out=folder / "m")
    return mvplatform.load(folder / "m")


def scored(mvp, folder, view, labels, *more):
    name = f"new{len(list(folder.iterdir()))}"
    result = mvp("score", "m", save(folder / name, body=view, labels=labels), "--json", *more)
    return json.loads(result.stdout, parse_constant=pytest.fail), result.stderr


def test_classes_are_matched_by_name(mvp, folder):
    model = train(folder, *animals(0))
    view, labels = animals(1000)
    right = KINDS[model.predict({"body": view}).argmax(1)] == labels.kind
    assert 0.6 < right.mean() < 1

    found, warnings = scored(mvp, folder, view, labels[::-1], "--metric=map")
    low, high = found["intervals"]["acc"]
    assert found["rows"] == 90 and low < found["metrics"]["acc"] == right.mean() < high
    assert "map" in found["metrics"] and not warnings
    assert model.score({"body": view}, labels.kind)["acc"] == right.mean()

    cats = labels.kind == "cat"
    found, warnings = scored(mvp, folder, view, labels[cats])
    assert found["rows"] == 30 and found["metrics"]["acc"] == right[cats].mean()
    assert found["metrics"]["auroc"] is None and "60 rows have no label" in warnings

    found, warnings = scored(mvp, folder, view, labels.replace("cat", "bat"))
    assert found["metrics"]["acc"] == (right & ~cats).mean() and "'bat'" in warnings

    shown = mvp("score", "m", "train")
    assert "90 labelled rows" in shown.stdout and " to " in shown.stdout
    assert "trained on at least 63 of these 90" in shown.stderr
    bare = save(folder / "bare", body=view)
    assert "no labels" in mvp("score", "m", bare, status=2).stderr
    with pytest.raises(UserError, match="None of the data's labels"):
        model.score({"body": view}, np.arange(90) % 3)


def test_labels_are_matched_by_name_in_columns_and_in_lists(mvp, folder):
    view, labels = animals(0)
    model = train(folder, view, pd.get_dummies(labels.kind, dtype=int).assign(big=view.d > 100))
    view, labels = animals(1000)
    columns = pd.get_dummies(labels.kind, dtype=int).assign(big=0)
    right = (model.predict({"body": view}) > 0.5) == columns

    for given in (columns.iloc[:, ::-1], labels):  # A list leaves out the labels that are negative.
        found, _ = scored(mvp, folder, view, given)
        assert found["metrics"]["one_minus_hl"] == pytest.approx(right.to_numpy().mean())
    found, warnings = scored(mvp, folder, view, columns.rename(columns={"big": "tall"}))
    assert found["metrics"]["one_minus_hl"] == pytest.approx(right[KINDS].to_numpy().mean())
    assert "'big'" in warnings and "'tall'" in warnings


def test_targets_stay_numbers_where_the_new_ones_are_whole(mvp, folder):
    view, _ = animals(0)
    model = train(folder, view, pd.DataFrame({"p": 9 * view.a, "q": -9 * view.b}))
    view, _ = animals(1000)
    truth = pd.DataFrame({"p": 9 * view.a, "q": -9 * view.b}).round().astype(int)
    found, _ = scored(mvp, folder, view, truth[["q", "p"]])
    assert found["metrics"]["r2"] == pytest.approx(
        metrics.r2_score(truth, model.predict({"body": view}))
    )
    found, _ = scored(mvp, folder, view[:1], truth[:1])
    assert found["metrics"]["r2"] is None and found["intervals"]["mae"] is None


def test_clusters_are_scored_against_any_classes(mvp, folder):
    view, labels = animals(0)
    options = {"data": save(folder / "train", body=view), "set": {"clusters": 3}, "out": "m"}
    mvplatform.run("auto_clustering", **options)
    clusters = mvplatform.load("m").predict({"body": view}).argmax(1)
    found, warnings = scored(mvp, folder, view, two := labels.replace("bee", "cat"))
    assert found["metrics"]["ari"] == metrics.adjusted_rand_score(two.kind, clusters)
    assert not warnings


def in_memory(views, labels, **recipe):
    recipe = {"model": NETWORK} | recipe
    return mvplatform.run(recipe, data=from_arrays(views, labels)).trials[0].model


def test_only_true_copies_count_as_training_rows(caplog):
    rng, classes = np.random.default_rng(0), np.arange(200) % 2
    ratings = rng.integers(1, 6, (2, 200, 3))
    in_memory([ratings[0]], classes).score([ratings[1]], classes)
    assert not caplog.text
    words = sparse.random_array((200, 300), density=0.1, rng=rng, format="csr")
    in_memory([words], classes).score([words.toarray()], classes)
    assert "at least 140 of these 200" in caplog.text


def test_an_absent_column_gets_its_training_median(folder, caplog):
    model = train(folder, *animals(0))
    view, _ = animals(1000)
    scores = model.predict({"body": view.drop(columns="e").assign(note="new")})
    np.testing.assert_allclose(scores, model.predict({"body": view.assign(e=100)}), atol=0.1)
    assert "'e'" in caplog.text and "'note'" in caplog.text
    with pytest.raises(UserError, match="only 2 of the model's 5 columns"):
        model.predict({"body": view[["a", "b"]]})


def test_unseen_categories_and_far_values_are_named(caplog):
    view, labels = animals(0)
    view["site"] = ["north", "south"] * 45
    model = in_memory({"body": view}, labels.kind, transforms=["one_hot", "standardize"])
    model.predict({"body": view.replace("north", "North")})
    assert not caplog.text
    unseen = model.predict({"body": view.assign(site="east")})
    assert "'east'" in caplog.text
    np.testing.assert_allclose(model.predict({"body": view.drop(columns="site")}), unseen)
    model.predict({"body": view.assign(c=-999)})
    assert "'c', such as -999" in caplog.text
