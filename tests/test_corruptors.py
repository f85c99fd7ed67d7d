import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mvplatform import Corruptor, UserError, plan_for, resolve
from mvplatform.testing import toy_data


def corrupt(data, use, seed=0, **values):
    corruptor = resolve(Corruptor, {"use": use, **values}).build()
    return corruptor.apply(data, np.random.default_rng(seed))


def complete(views, rows=1000, **options):
    return toy_data(rows=rows, views=[1] * views, missing=0, **options)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(2, 7), st.integers(5, 200), st.floats(0, 1), st.integers(0, 99))
def test_per_view_is_exact_at_every_feasible_rate(views, rows, share, seed):
    rate = share * (1 - 1 / views)
    data, _ = corrupt(complete(views, rows), "missing_views", seed, rate=rate)
    assert ((~data.present).sum(0) == int(rate * rows + 1e-9)).all()
    assert data.present.any(1).all()


@pytest.mark.parametrize(
    ("scheme", "views", "incomplete", "cells"),
    [
        ("per_view", 2, 1, 0.5),
        ("per_view", 6, 0.98, 0.5),
        ("per_sample", 2, 0.5, 0.25),
        ("per_sample", 6, 0.5, 0.25),
    ],
)
def test_reported_rates_are_real_and_follow_the_scheme(scheme, views, incomplete, cells):
    data, report = corrupt(complete(views), "missing_views", scheme=scheme)
    assert report == {
        "incomplete_samples": (~data.present.all(1)).mean(),
        "missing_cells": (~data.present).mean(),
    }
    assert list(report.values()) == pytest.approx([incomplete, cells], abs=0.021)


def test_per_sample_draws_the_number_lost_uniformly():
    data, _ = corrupt(complete(5, 4000), "missing_views", scheme="per_sample")
    counts = np.bincount((~data.present).sum(1), minlength=6)
    assert counts[0] == 2000 and counts[5] == 0
    assert counts[1:5] == pytest.approx([500] * 4, abs=70)


def test_impossible_rate_names_the_highest():
    with pytest.raises(UserError, match=r"0\.7 .* highest possible rate is 0\.5\."):
        corrupt(complete(2), "missing_views", rate=0.7)
    assert (corrupt(complete(4), "missing_views", rate=0.7)[0].present.sum(0) == 300).all()
    with pytest.raises(UserError, match="only 0 of 1000 have two"):
        corrupt(complete(1), "missing_views", scheme="per_sample")


def test_views_that_are_already_missing_stay_missing():
    before = toy_data(rows=300, views=[1, 1, 1], missing=0.3)
    after, _ = corrupt(before, "missing_views", rate=0.5)
    assert not (after.present & ~before.present).any() and after.present.any(1).all()
    assert (after.present.sum(0) == np.ceil(before.present.sum(0) / 2)).all()


def test_missing_labels_hides_each_side_of_each_label():
    before = complete(1).labels
    after = corrupt(complete(1), "missing_labels", rate=0.3)[0].labels
    for side in (before.values, ~before.values):
        assert ((side & ~after.known).sum(0) == np.floor(0.3 * side.sum(0) + 1e-9)).all()
    assert np.array_equal(after.values, before.values & after.known)


@pytest.mark.parametrize("scheme", ["count_matched", "per_entry"])
def test_label_noise_flips_the_stated_counts(scheme):
    data = corrupt(complete(1), "missing_labels")[0]
    noisy, report = corrupt(data, "label_noise", scheme=scheme)
    positive, negative = data.labels.values, data.labels.known & ~data.labels.values
    added = (negative & noisy.labels.values).sum()
    assert (positive & ~noisy.labels.values).sum() == round(0.2 * positive.sum())
    assert added == round(0.2 * (positive if scheme == "count_matched" else negative).sum())
    assert report["flipped_negatives"] == added / negative.sum()
    assert np.array_equal(noisy.labels.known, data.labels.known)


def test_classes_lose_whole_rows_and_move_to_another_class():
    data = complete(1, task="classification")
    assert corrupt(data, "missing_labels")[0].labels.labelled.sum() == 500
    noisy = corrupt(data, "label_noise")[0].labels
    assert (noisy.classes != data.labels.classes).sum() == 200 and (noisy.values.sum(1) == 1).all()


def rows_of(**recipe):
    return plan_for({"model": "prior", **recipe}, data=complete(3, 200)).rows(0)


def test_label_corruptors_spare_held_out_rows_unless_asked():
    hide = ["missing_labels"]
    rows = rows_of(corruptors=hide)
    assert rows.validation.labels.known.all() and rows.test.labels.known.all()
    rows = rows_of(corruptors=hide, split={"validation_labels": "corrupted"})
    assert not rows.validation.labels.known.all() and rows.test.labels.known.all()


def test_streams_are_separate():
    alone = rows_of(corruptors=["missing_views"])
    among = rows_of(corruptors=["label_noise", "missing_views"], model="network")
    assert np.array_equal(alone.test.ids, among.test.ids)
    assert np.array_equal(alone.train.present, among.train.present)
