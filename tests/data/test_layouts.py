"""MATLAB and .npz files in the layouts that researchers publish."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

CLASS_LAYOUTS = {
    "cell": lambda t: {"X": [t.a, t.b], "Y": t.classes},
    "columns": lambda t: {"X": [t.a.T, t.b.T], "truth": t.classes[:, None]},
    "mixed directions": lambda t: {"X": [t.a, t.b.T], "Y": t.classes},
    "numbered": lambda t: {"X2": t.b.T, "X1": t.a.T, "gt": t.classes},
    "names tell nothing": lambda t: {"p": t.a, "q": t.b, "r": t.classes},
    "Y is a view": lambda t: {"X": t.a, "Y": t.b, "label": t.classes},
    "repeated labels": lambda t: {"data": [t.a, t.b], "truelabel": [t.classes, t.classes]},
    "one-hot": lambda t: {"X": [t.a, t.b], "Y": np.eye(3)[t.classes - 1]},
    "text classes": lambda t: {"X": [t.a, t.b], "Y": [f"class{c}" for c in t.classes]},
    "struct": lambda t: {"set": {"first": t.a, "second": t.b, "label": t.classes}},
    "graphs beside": lambda t: {"W": [t.a @ t.a.T, t.b @ t.b.T], "v": [t.a, t.b], "Y": t.classes},
    "bookkeeping": lambda t: {
        "X": [t.a, t.b],
        "Y": t.classes,
        "order": np.arange(1, 41),
        "draws": np.arange(1, 41).reshape(2, 20).T,
        "parts": [np.arange(1, 21), np.arange(21, 41)],
        "seed": {"Type": "twister", "State": np.arange(625)},
        "features": np.array([5, 7]),
    },
}
LABEL_LAYOUTS = {
    "six-view": lambda t: {"X": [t.a, t.b], "label": t.labels},
    "signs in columns": lambda t: {"data": [t.a, t.b], "target": 2.0 * t.labels.T - 1},
    "sparse labels": lambda t: {"X": [t.a, t.b], "Y": sparse.csc_array(t.labels.astype(float))},
    "names tell nothing": lambda t: {"p": t.a, "q": t.b, "r": t.labels},
    "noisy copies": lambda t: {"v": [t.a, t.b], "noise_target": 1 - t.labels, "target": t.labels},
}


def assert_views(data, *matrices):
    for view, matrix in zip(data.views, matrices, strict=True):
        assert_array_equal(view.values.toarray() if view.is_sparse else view.values, matrix)


@pytest.mark.parametrize("layout", CLASS_LAYOUTS)
def test_classes_are_found_by_structure(layout, toy, mat, read):
    data = read(mat(**CLASS_LAYOUTS[layout](toy)))
    assert_views(data, toy.a, toy.b)
    assert data.labels.kind == "classes"
    assert_array_equal(data.labels.classes, toy.classes - 1)


@pytest.mark.parametrize("layout", LABEL_LAYOUTS)
def test_label_matrices_are_found_by_structure(layout, toy, mat, read):
    data = read(mat(**LABEL_LAYOUTS[layout](toy)))
    assert_views(data, toy.a, toy.b)
    assert data.labels.kind == "multilabel" and data.labels.known.all()
    assert_array_equal(data.labels.values, toy.labels)


def test_version_73_reads_as_version_5(toy, mat, mat73, read):
    variables = {"X": [toy.a, sparse.csc_array(toy.b)], "label": toy.labels}
    variables |= {"features": ["hue", "gist"], "label_names": ["sky", "sun", "sea", "city"]}
    old, new = read(mat(**variables)), read(mat73(**variables))
    assert old.fingerprint == new.fingerprint
    assert [(view.name, view.is_sparse) for view in new.views] == [("hue", False), ("gist", True)]
    assert new.labels.names == ("sky", "sun", "sea", "city")


def test_labels_tell_the_direction_of_views_of_one_width(toy, mat, read, refusal):
    wide = np.random.default_rng(1).normal(size=(2, 60, 40))
    assert_views(read(mat(X=list(wide), Y=toy.classes)), wide[0].T, wide[1].T)
    unlabelled = mat(X=[wide[0].T, wide[1].T])
    assert "40 samples in rows, or 60 in columns" in refusal(unlabelled)
    assert len(read(unlabelled, samples="rows")) == 40


def test_images_are_flattened(toy, mat, read):
    images = np.random.default_rng(1).normal(size=(40, 3, 4))
    data = read(mat(X1=images, X2=images.transpose(1, 2, 0), Y=toy.classes))
    assert_views(data, images.reshape(40, 12), images.reshape(40, 12))


@pytest.mark.parametrize("marking", ["nan", "present", "missing"])
def test_missing_views_are_absent(marking, toy, mat, read):
    present = np.column_stack([np.arange(40) % 4 != 0, np.arange(40) % 4 != 1])
    filler = np.nan if marking == "nan" else 0
    a, b = np.where(present[:, :1], toy.a, filler), np.where(present[:, 1:], toy.b, filler)
    mask = {"nan": {}, "present": {"m": present * 1}, "missing": {"m": 1 - present}}[marking]
    data = read(mat(V1=a, V2=b, y=toy.classes, **mask))
    assert_array_equal(data.present, present)
    assert_views(data, toy.a[present[:, 0]], toy.b[present[:, 1]])


def test_a_mask_over_rows_that_hold_values_needs_a_setting(toy, mat, read, refusal):
    mask = np.column_stack([np.arange(40) % 2, np.ones(40)])
    path = mat(X=[toy.a, toy.b], Y=toy.classes, mask=mask)
    assert "--set views.present=mask" in refusal(path)
    assert_array_equal(read(path, present="mask").present, mask)
    assert read(path, present="none").present.all()


def test_a_row_with_no_view_is_left_out_with_a_warning(toy, npz, read, caplog):
    toy.a[3] = toy.b[3] = np.nan
    data = read(npz(a=toy.a, b=toy.b, labels=toy.classes))
    assert_array_equal(data.ids, np.delete(np.arange(40), 3))
    assert_array_equal(data.labels.classes, np.delete(toy.classes - 1, 3))
    assert "no view at all are left out: '3'" in caplog.text


def test_parts_are_listed_and_can_be_stacked(toy, mat, read, refusal):
    signs = 2.0 * toy.labels.T - 1
    path = mat(train=[toy.a[:30].T, signs[:, :30]], test=[toy.a[30:].T, signs[:, 30:]])
    message = refusal(path)
    assert (
        "train.0 (5 x 30)" in message and "views.views=" in message and "views.labels=" in message
    )
    data = read(path, views="train.0+test.0", labels="train.1+test.1")
    assert_views(data, toy.a)
    assert_array_equal(data.labels.values, toy.labels)


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        (lambda t: {"content": t.a, "cites": t.a @ t.a.T, "y": t.classes}, "view or a graph"),
        (lambda t: {"pair": [t.a, 2.0 * t.labels - 1]}, "may be a view or the labels"),
        (lambda t: {"X": [t.a], "p": t.classes, "q": t.classes[::-1] % 2}, "Several variables"),
        (lambda t: {"X": [t.a, t.b[:39]], "Y": t.classes}, "X.0 (40 x 5), X.1 (39 x 7)"),
        (lambda t: {"X": [t.a, t.a[:39]], "Y": t.classes}, "different lengths"),
        (lambda t: {"X1": t.a, "X2": t.b[:39], "Y": t.classes}, "different lengths"),
        (lambda t: {"X": [t.a, t.b], "Y": t.classes[:39]}, "different lengths"),
        (lambda t: {"X": [t.a, t.b], "label": 2 * t.labels}, "holds 0 and 1"),
        (lambda t: {"note": "nothing here"}, "No variable looks like a view"),
        (lambda t: {"folds": [t.labels, t.labels]}, "fold file"),
    ],
)
def test_what_is_unclear_or_wrong_is_refused(variables, cause, toy, mat, refusal):
    message = refusal(mat(**variables(toy)))
    assert cause in message and "data.mat" in message


def test_a_misspelt_variable_gets_the_nearest(toy, mat, refusal):
    assert "Did you mean 'target'?" in refusal(mat(X=toy.a, target=toy.labels), labels="targte")


def test_three_signs_need_the_meaning_of_zero(toy, mat, read, refusal):
    signs = np.random.default_rng(1).integers(-1, 2, (40, 4))
    path = mat(X=[toy.a, toy.b], label=signs)
    assert "--set views.zero=unknown" in refusal(path)
    assert_array_equal(read(path, zero="unknown").labels.known, signs != 0)
    assert_array_equal(read(path, zero="negative").labels.known, signs != -1)


def test_every_array_of_an_npz_is_a_view_in_its_order(toy, npz, read):
    labels = np.where(np.eye(40, 4), np.nan, toy.labels)
    ids = np.array([f"s{row}" for row in range(40)])
    data = read(npz(z=toy.b, y=toy.labels, x=toy.a[:, 0], labels=labels, id=ids))
    assert [(view.name, view.features) for view in data.views] == [("z", 7), ("y", 4), ("x", 1)]
    assert_array_equal(data.labels.known, ~np.isnan(labels))
    assert_array_equal(data.ids, ids)


def test_npz_views_of_different_lengths_are_refused(toy, npz, refusal):
    assert "a (40 x 5), b (39 x 5)" in refusal(npz(a=toy.a, b=toy.a[:39]))


@pytest.mark.parametrize(
    ("last", "kind"),
    [(255, "uint8"), (-1, "int8"), (256, "uint16"), (1e5, "uint32"), (0.5, "f4"), (0.1, "f8")],
)
def test_values_take_the_narrowest_exact_type(last, kind, npz, read):
    values = np.ones((200, 100))
    values[-1, -1] = last
    (view,) = read(npz(a=values)).views
    assert view.values.dtype == kind
    assert_array_equal(view.values, values)


def test_a_view_of_rare_words_is_not_taken_for_a_mask(toy, mat, read):
    toy.a[0], words = 0, np.eye(40, 9) * [1, 1, 1, 0, 0, 0, 0, 0, 0]
    assert_views(read(mat(links=toy.a, words=words, y=toy.classes)), toy.a, words)
