from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import mvplatform
from mvplatform import Transform, UserError, View, resolve
from mvplatform.testing import toy_data

QUICK = {"use": "network", "width": 16, "train": {"epochs": 20, "lr": 0.02}}


def transformed(values, use, **settings):
    transform = resolve(Transform, {"use": use, **settings}).build()
    view = View("v", values.astype(np.float32), np.arange(values.shape[0]))
    result = transform.apply(view, transform.fit(view))
    return result.values.toarray() if result.is_sparse else result.values


def with_views(data, change):
    return replace(
        data, views=tuple(replace(v, values=change(n, v.values)) for n, v in enumerate(data.views))
    )


def scores(data, **recipe):
    return mvplatform.run({"model": QUICK, **recipe}, data=data).trials[0].scores


X = np.random.default_rng(0).normal(size=(30, 5)) * [1, 2, 3, 4, 5]


def test_formulas():
    close = lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5)  # noqa: E731
    close(transformed(X, "standardize"), (X - X.mean(0)) / X.std(0))
    close(transformed(X, "minmax"), (X - X.min(0)) / np.ptp(X, 0))
    close(transformed(X, "minmax", per_column=False), (X - X.min()) / np.ptp(X))
    close(transformed(X, "normalize"), X / np.linalg.norm(X, axis=1, keepdims=True))
    close(transformed(X, "hellinger"), np.sign(X) * np.sqrt(abs(X) / abs(X).sum(1, keepdims=True)))
    left, singular, _ = np.linalg.svd(X - X.mean(0), full_matrices=False)
    close(abs(transformed(X, "pca", dims=3)), abs(left * singular)[:, :3])
    close(transformed(X, "pca", whiten=1.0).std(0), 1)


@pytest.mark.parametrize("width", [20, 1500])
def test_pca_stops_at_the_rank(width):
    rng = np.random.default_rng(0)
    assert transformed(rng.normal(size=(40, 3)) @ rng.normal(size=(3, width)), "pca").shape == (
        40,
        3,
    )


@pytest.mark.parametrize("use", ["hellinger", "normalize", "pca", "impute"])
def test_sparse_equals_dense(use):
    values = X * (X > 0)
    np.testing.assert_allclose(
        transformed(sparse.csr_array(values), use), transformed(values, use), atol=1e-5
    )


def test_integer_storage_and_scale_do_not_matter():
    data = with_views(toy_data(), lambda n, x: np.clip(235 + 3 * x, 0, 255).round())
    expected = scores(data)
    assert np.array_equal(scores(with_views(data, lambda n, x: x.astype(np.uint8))), expected)
    rescaled = scores(with_views(data, lambda n, x: x * [1e6, 1e-3, 1][n]))
    np.testing.assert_allclose(rescaled, expected, atol=1e-3)


def test_a_wide_sparse_view_is_narrowed_or_refused():
    data = toy_data(rows=10_000, views=[3], missing=0)
    wide = sparse.random_array((10_000, 100_000), density=1e-4, format="csr", rng=0)
    data = replace(data, views=(*data.views, View("text", wide, np.arange(10_000))))
    with pytest.raises(UserError, match=r"'text' .* GB .* `pca`"):
        scores(data)
    assert np.isfinite(scores(data, transforms=[{"use": "pca", "dims": 4}])).all()


def test_bad_cells_are_named_and_blanks_can_be_filled():
    data = toy_data(missing=0)
    data.views[1].values[7, 2] = np.inf
    with pytest.raises(UserError, match="View 'view1', row 7, column 2 is infinite"):
        scores(data)
    data.views[1].values[7, 2] = np.nan
    with pytest.raises(UserError, match=r"View 'view1', row 7, column 2 is blank.*`impute`"):
        scores(data)
    filled = transformed(np.array([[1, 0], [np.nan, 0], [2, 0], [9, np.nan]]), "impute")
    assert filled.tolist() == [[1, 0], [2, 0], [2, 0], [9, 0]]


def test_one_hot_knows_only_the_training_texts():
    one_hot = resolve(Transform, "one_hot").build()
    values = np.array([[5, 0], [6, 1], [7, 2], [8, np.nan]], dtype=np.float32)
    view = View("v", values, np.arange(4), ("size", "colour"), {1: ("red", "green", "blue")})
    fitted = one_hot.fit(view.keep(np.arange(2)))
    assert one_hot.apply(view, fitted).values.tolist() == [
        [5, 1, 0],
        [6, 0, 1],
        [7, 0, 0],
        [8, 0, 0],
    ]
    assert "'colour' (2 values)" in fitted["note"]


def test_views_setting_limits_a_transform():
    recipe = {"model": "prior", "transforms": [{"use": "pca", "dims": 2, "views": ["view1", 2]}]}
    assert mvplatform.run(recipe, data=toy_data()).trials[0].model.pipeline.model.shape.views == (
        6,
        2,
        2,
    )
    with pytest.raises(UserError, match="no view 'veiw1'"):
        mvplatform.run(recipe, data=toy_data(), set={"transforms.pca.views": ["veiw1"]})
