from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.optimize import nnls
from scipy.special import expit

from mvplatform import Batch, Context, Dataset, Labels, Model, Shape, UserError, View, resolve, run
from mvplatform_imvwl.solver import Solver

FEATURES = (9, 3, 6)
SETTINGS = {"use": "imvwl", "rank": 5, "alpha": 0.5, "beta": 0.3, "ridge": 0.2, "iterations": 30}


def sample(shift=0.0, rows=60):
    """Three incomplete views of four factors; `shift` makes the first view signed."""
    rng = np.random.default_rng(0)
    factors, present = rng.random((rows, 4)), rng.random((rows, 3)) < 0.5
    present[np.arange(rows), rng.integers(3, size=rows)] = True
    values = [factors @ rng.random((4, features)) ** 3 for features in FEATURES]
    values[0] -= shift
    views = tuple(
        View(f"view{number}", x[seen], np.flatnonzero(seen))
        for number, (x, seen) in enumerate(zip(values, present.T, strict=True))
    )
    known = rng.random((rows, 4)) < 0.6
    known[:5] = False
    return Dataset(
        np.arange(rows), views, Labels("multilabel", tuple("wxyz"), factors > 0.6, known)
    )


def solver_of(data, **settings):
    torch.manual_seed(0)
    return Solver(Batch.of(data), resolve(Model, SETTINGS | settings).settings)


def fitted(data, unlabelled=None, **settings):
    torch.manual_seed(0)
    model = resolve(Model, SETTINGS | settings).build(Shape("multilabel", FEATURES, 4))
    return model, model.fit(data, Context(0, torch.device("cpu"), unlabelled=unlabelled))


def dense_objective(data, settings, codes, weights, correlations, offset, *bases):
    total = settings.ridge * sum(part.square().sum() for part in (codes, weights, *bases))
    for view, basis in zip(data.views, bases, strict=True):
        total = total + (torch.tensor(view.values) - codes[view.rows] @ basis.T).square().sum()
    errors = codes @ weights @ correlations + offset - torch.tensor(2.0 * data.labels.values - 1)
    total = total + settings.alpha * errors[data.labels.known].square().sum()
    return total + settings.beta * torch.linalg.matrix_norm(correlations, "nuc")


def variables(solver):
    labels = solver.predictor
    parts = (solver.codes, labels.weights, labels.correlations, labels.offset, *solver.bases)
    return [part.double().clone() for part in parts]


@pytest.mark.parametrize("shift", [0.0, 0.5])
@pytest.mark.parametrize(
    "settings", [{}, {"alpha": 50.0}, {"beta": 100.0}, {"ridge": 1e-4}, {"rank": 70}], ids=str
)
def test_the_objective_is_the_formula_and_never_rises(shift, settings):
    data = sample(shift)
    solver, curve = solver_of(data, tolerance=0.0, **settings), []
    for objective in solver.run():
        curve.append(dense_objective(data, solver.settings, *variables(solver)).item())
        assert objective == pytest.approx(curve[-1], rel=1e-4)
    assert np.diff(curve).max() <= 1e-6 * curve[0]
    assert curve[-1] < curve[0]


def test_it_ends_where_no_block_can_improve():
    data = sample(0.5)
    solver = solver_of(data, iterations=1000, tolerance=0.0, beta=0.05)
    *_, objective = solver.run()
    parts = [part.requires_grad_() for part in variables(solver)]
    dense_objective(data, solver.settings, *parts).backward()
    bounded = [True, False, False, False, False, True, True]
    for part, non_negative in zip(parts, bounded, strict=True):
        blocked = (part == 0) & (part.grad > 0) & non_negative
        assert part.grad[~blocked].abs().max() < 1e-3 * objective


def test_only_a_signed_view_gets_a_signed_basis():
    model, _ = fitted(sample(0.5))
    assert [bool(basis.min() < 0) for basis in model.bases.split(FEATURES)] == [True, False, False]


@pytest.mark.parametrize("shift", [0.0, 0.5])
def test_new_rows_are_coded_by_non_negative_least_squares(shift):
    data = sample(shift)
    model, _ = fitted(data)
    bases, codes = model.bases.split(FEATURES), []
    for row in range(len(data)):
        seen = [
            (basis, view.values[view.rows == row][0])
            for basis, view in zip(bases, data.views, strict=True)
            if row in view.rows
        ]
        design, target = zip(*seen, (np.sqrt(0.2) * np.eye(5), np.zeros(5)), strict=True)
        codes.append(nnls(np.vstack(design), np.concatenate(target))[0])
    np.testing.assert_allclose(model.embed(data), codes, atol=2e-3)
    signs = np.array(codes) @ model.mapping.numpy() + model.offset.numpy()
    np.testing.assert_allclose(model.predict(data), expit(2 * signs), atol=5e-3)


@pytest.mark.parametrize(
    "change",
    {
        "rank": 3,
        "alpha": 2,
        "beta": 2,
        "ridge": 1,
        "iterations": 2,
        "tolerance": 0.1,
        "refit": False,
    }.items(),
)
def test_every_setting_changes_the_scores(change):
    data = sample()
    changed, plain = (
        fitted(data, **settings)[0].predict(data) for settings in (dict([change]), {})
    )
    assert np.abs(changed - plain).max() > 1e-3


def test_a_transductive_fit_scores_the_unlabelled_rows_too():
    data = sample()
    held_out = data.take(np.arange(40, 60)).without_labels()
    model, scores = fitted(data.take(np.arange(40)), held_out, iterations=200, refit=False)
    np.testing.assert_allclose(scores[40:], model.predict(held_out), atol=0.05)


def test_it_survives_having_no_known_label():
    data = sample()
    data = replace(data, labels=replace(data.labels, known=np.zeros((60, 4))))
    assert np.isfinite(fitted(data)[0].predict(data)).all()


@pytest.mark.parametrize("transforms", [["minmax", "normalize"], ["hellinger", "pca", "normalize"]])
def test_it_beats_the_label_frequencies_on_yeast_whatever_the_signs(transforms):
    model = {"use": "imvwl", "rank": 24, "ridge": 0.3, "iterations": 15}
    recipe = {"extends": "protocol_yeast.yaml", "transforms": transforms, "model": model}
    result = run(recipe, seeds=[0], device="cpu")
    assert result.metrics["ap"]["mean"] > result.summary["prior"]["ap"]["mean"] + 0.02


@pytest.mark.parametrize("task", ["classification", "clustering"])
def test_other_tasks_are_refused_by_name(task):
    with pytest.raises(UserError, match=f"'imvwl' does not serve the task {task}"):
        run({"task": task, "views": "handwritten", "model": "imvwl"})
