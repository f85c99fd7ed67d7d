"""What the six methods do with data that their papers never met."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from mvplatform import Context, Dataset, Labels, Model, Pipeline, UserError, View, resolve
from mvplatform.testing import toy_data

MODELS = {
    "sip": {
        "width": 16,
        "hidden": [],
        "losses": {"label_prototypes": {"hidden": []}},
        "train": {"epochs": 30, "lr": 0.03},
    },
    "naim3l": {"iterations": 40},
    "glocal": {"rank": 4, "iterations": 2},
    "dm2l": {},
    "cdmm": {},
    "lvsl": {"iterations": 3},
}
CLASSICAL = [name for name in MODELS if name != "sip"]


def fitted(name, data, **changes):
    spec, context = (
        resolve(Model, {"use": name} | MODELS[name] | changes),
        Context(0, torch.device("cpu")),
    )
    return Pipeline.fit(spec, "multilabel", len(data.labels.names), data, context)


def relabelled(data, **changes):
    return replace(data, labels=replace(data.labels, **changes))


@pytest.mark.parametrize("name", MODELS)
def test_a_label_with_no_positive_is_never_predicted(name):
    data = toy_data()
    scores = fitted(name, relabelled(data, values=data.labels.values & [0, 1, 1, 1])).predict(data)
    assert scores[:, 0].max() < 0.5
    assert ((scores[:, 1:] > 0.5) == data.labels.values[:, 1:]).mean() > 0.8


@pytest.mark.parametrize("name", CLASSICAL)
def test_a_label_that_is_never_known_is_never_predicted(name):
    data = toy_data()
    scores = fitted(name, relabelled(data, known=data.labels.known & [0, 1, 1, 1])).predict(data)
    assert scores[:, 0].max() < 0.5


@pytest.mark.parametrize("name", MODELS)
def test_it_learns_with_one_view_a_row_and_a_view_of_one_feature(name):
    data = toy_data(views=(8, 8, 1), missing=0)
    data = data.keep_views(np.arange(120)[:, None] % 3 == np.arange(3))
    scores, truth = fitted(name, data).predict(data), data.labels.values
    assert truth[np.arange(120), scores.argmax(1)].mean() > 0.7


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("case", ["no positive", "one label", "two rows", "constant", "unlabelled"])
def test_scores_stay_finite(name, case):
    data = toy_data(rows=24, outputs=1 if case == "one label" else 4, missing=0)
    if case == "no positive":
        data = relabelled(data, values=np.zeros((24, 4)))
    if case == "constant":
        data = replace(data, views=tuple(replace(x, values=0 * x.values) for x in data.views))
    if case == "unlabelled":  # The only rows of the first view have no label.
        labelled = np.arange(24)[:, None] > 3
        data = relabelled(data, known=data.labels.known & labelled)
        data = data.keep_views(~labelled | [False, True, True])
    train = data.take(np.arange(2)) if case == "two rows" else data
    short = {"train": {"epochs": 2}} if name == "sip" else {}
    assert np.isfinite(fitted(name, train, **short).predict(data)).all()


@pytest.mark.parametrize("name", ["cdmm", "lvsl"])
def test_rows_with_no_known_label_are_not_taken_for_negatives(name):
    data = toy_data(missing=0)
    partly = relabelled(data, known=data.labels.known & (np.arange(120) < 60)[:, None])
    with_them, without = (
        fitted(name, rows, transforms=[]).predict(data)
        for rows in (partly, data.take(np.arange(60)))
    )
    np.testing.assert_allclose(with_them, without, atol=1e-5)


def test_the_mean_of_a_standardised_view_stays_at_the_origin():
    assert not fitted("cdmm", toy_data()).model.filling.means.any()


def blank(rows, features, labels):
    """Large data that takes no memory."""
    view = View("view", np.broadcast_to(np.float32(0), (rows, features)), np.arange(rows))
    values = np.ones((rows, labels), bool)
    names = tuple(map(str, range(labels)))
    return Dataset(np.arange(rows), (view,), Labels("multilabel", names, values, values))


@pytest.mark.parametrize(
    ("name", "changes", "size", "message"),
    [
        ("cdmm", {}, (20_001, 1, 2), "cdmm .* at most 20,000 rows, and would get 20,001"),
        ("lvsl", {}, (20_001, 1, 2), "lvsl .* at most 20,000 rows"),
        ("dm2l", {"form": "kernel"}, (20_001, 1, 2), "kernel form .* Set model.form to linear"),
        ("naim3l", {}, (3, 5_001, 2), "at most 5,000 features"),
        ("glocal", {}, (3, 1, 5_001), "at most 5,000 labels"),
        ("sip", {}, (3, 1, 5_001), "at most 5,000 labels"),
    ],
)
def test_more_than_the_stated_limit_is_refused(name, changes, size, message):
    with pytest.raises(UserError, match=message):
        fitted(name, blank(*size), transforms=[], **changes)


def test_glocal_refuses_many_rows_only_with_many_features():
    assert fitted("glocal", blank(20_001, 1, 1), warm_up=0, iterations=1).model.decoder.any()
    data, model = blank(20_001, 20_001, 1), fitted("glocal", blank(3, 1, 1)).model
    model.shape = replace(model.shape, views=(20_001,))
    with pytest.raises(UserError, match="glocal, on more than 20,000 features"):
        model.fit(data, Context(0, torch.device("cpu")))
