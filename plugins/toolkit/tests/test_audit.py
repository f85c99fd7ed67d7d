import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.special import expit
from sklearn.metrics import average_precision_score

import mvplatform
from mvplatform import Labels
from mvplatform.data import assign_folds
from mvplatform.testing import toy_data
from mvplatform_toolkit.audit.evidence import Evidence, from_other_labels
from mvplatform_toolkit.audit.held_out import held_out_scores
from mvplatform_toolkit.audit.noise import beliefs

CLUSTERING = {"clusters": 2, "model": {"use": "network", "losses": ["reconstruction"]}}


@pytest.fixture
def audit(mvp):
    def lines(recipe, *options):
        longer = "model={width: 16, dropout: 0, train: {epochs: 25, lr: 0.05}}"
        mvp("audit", recipe, "--set", longer, "--out", "out.csv", *options)
        with Path("out.csv").open() as file:
            return list(csv.DictReader(file))

    return lines


def labelled(values, known=True):
    names = tuple(map(str, range(values.shape[1])))
    return Labels("multilabel", names, values, np.broadcast_to(known, values.shape))


def test_flipped_entries_lead_and_then_unknown_positives(recipe, audit):
    data, rng = toy_data(rows=200, missing=0), np.random.default_rng(0)
    truth = data.labels.values
    flipped, known = rng.random(truth.shape) < 0.05, rng.random(truth.shape) < 0.8
    lines = audit(recipe(data=replace(data, labels=labelled(truth ^ flipped, known))))
    assert list(lines[0]) == ["id", "label", "given", "suggested", "score"]
    places = [(int(line["id"]), int(line["label"].removeprefix("label"))) for line in lines]
    assert len(set(places)) == len(lines) == truth.size
    assert [known[place] for place in places] == sorted(known.ravel(), reverse=True)
    for block in (slice(known.sum()), slice(known.sum(), None)):
        scores = [float(line["score"]) for line in lines[block]]
        right = [truth[p] == int(line["suggested"]) for p, line in zip(places, lines, strict=True)]
        assert scores == sorted(scores, reverse=True) and 0 <= scores[-1] < scores[0] <= 1
        assert average_precision_score(right[block], scores) > 0.85
    assert {line["given"] for line in lines[known.sum() :]} == {""}
    assert audit("tiny", "--top", 3) == lines[:3] + lines[known.sum() :][:3]


def test_wrong_classes_lead_with_the_right_one_suggested(recipe, audit):
    data = toy_data("classification", missing=0)
    truth, given = data.labels.classes, data.labels.classes
    given[:5] = (given[:5] + 1) % 4
    data = replace(data, labels=Labels.from_classes(given, data.labels.names))
    lines = audit(recipe(data=data))
    assert {(int(x["id"]), int(x["given"]), int(x["suggested"])) for x in lines[:5]} == {
        (row, given[row], truth[row]) for row in range(5)
    }
    assert float(lines[2]["score"]) > 0.5 > float(lines[5]["score"])


def test_tables_keep_their_ids_and_names_as_text(mvp, folder):
    (folder / "data").mkdir()
    rows = [(f"=r{n}", n % 2 * 5 + n / 99, "-neg" if n % 2 else "@pos") for n in range(40)]
    (folder / "data/x.csv").write_text("id,a\n" + "".join(f"{i},{a}\n" for i, a, _ in rows))
    labels = "".join(f"{i},{name}\n" for i, _, name in rows[:-1])
    (folder / "data/labels.csv").write_text("id,kind\n" + labels)
    command = "audit", "quickstart", "--set", "task=classification", "--data", "data", "--out"
    mvp(*command, "out.csv", "--set", "model.width=8", "--set", "model.train.patience=40")
    assert (folder / "out.csv").read_text().splitlines()[-1].startswith("'=r39,class,,'-neg,0.")
    assert "part of the data" in mvp(*command, "data/labels.csv", status=2).stderr


def test_corruptors_are_not_applied(recipe, audit):
    noisy = recipe("noisy", corruptors=[{"use": "label_noise"}, {"use": "missing_views"}])
    assert audit(noisy, "--parts", 2) == audit(recipe(), "--parts", 2)
    assert audit(noisy, "--parts", 2) != audit(noisy, "--parts", 2, "--repeats", 2)


def test_no_row_is_scored_by_a_model_that_was_fitted_on_it():
    values = np.arange(30)[:, None] == np.array([7])
    data = replace(toy_data(rows=30), labels=labelled(values))
    plan = mvplatform.plan_for({"model": "prior"}, data=data)
    scores = held_out_scores(plan, 3, 1, torch.device("cpu"))
    assert scores[7] == 0 and sorted(scores[:, 0]) == pytest.approx([0] * 10 + [1 / 20] * 20)


def test_copies_and_groups_do_not_vouch_for_each_other():
    values, data = np.arange(60)[:, None] % 30 == np.array([7]), toy_data(rows=30)
    twice = replace(data.join(data), ids=np.arange(60), labels=labelled(values))
    grouped = replace(toy_data(rows=60), labels=labelled(values), groups=np.arange(60) % 30)
    for rows in (twice, grouped):
        plan = mvplatform.plan_for({"model": "prior"}, data=rows)
        for repeats in (1, 4):
            assert not held_out_scores(plan, 3, repeats, torch.device("cpu"))[[7, 37]].any()


def test_what_has_no_example_is_named_and_not_listed(recipe, mvp):
    def audited(data):
        said = mvp("audit", recipe(data=data), "--out", "out.csv", "--parts", 2).stdout
        with Path("out.csv").open() as file:
            return said, list(csv.DictReader(file))

    data, row = toy_data(rows=40, missing=0), np.arange(40)
    said, lines = audited(
        replace(data, labels=labelled(np.c_[row < 20, row < 0, row < 1, row < 40]))
    )
    assert "no positive): '1'" in said and "no negative): '3'" in said
    assert "only one row): '2'" in said and {x["label"] for x in lines} == {"0"}
    data = data.keep_views(np.c_[row == 5, np.ones((40, 2), bool)])
    said, lines = audited(
        replace(data, labels=Labels.from_classes(row % 2 + 2 * (row == 0), "abc"))
    )
    assert "only one row): '2'" in said and "rare view): '5'." in said
    assert {int(x["id"]) for x in lines} == set(row) - {0, 5}


def test_rare_labels_are_spread_over_the_parts():
    values = np.c_[np.ones(100, bool), np.arange(100) % 20 == 0]
    part = assign_folds(
        mvplatform.Dataset(np.arange(len(values)), (), labelled(values)),
        5,
        np.random.default_rng(0),
    )
    assert sorted(part[values[:, 1]]) == [0, 1, 2, 3, 4] and set(np.bincount(part)) == {20}


@pytest.mark.parametrize("groups", [range(12), [5, 1, 5, 5, 2, 5, 5, 1, 5, 3, 5, 3]])
def test_other_labels_predict_as_ridges_that_left_the_entry_out(groups, monkeypatch):
    monkeypatch.setattr("mvplatform_toolkit.audit.evidence._PENALTIES", (0.3,))
    residuals, scores = torch.rand(2, 12, 3, generator=torch.Generator().manual_seed(0))
    found = from_other_labels(residuals, scores, torch.ones(12, 3), groups := np.array(groups))
    inputs = np.c_[residuals, scores - scores.mean(0)]
    penalty = 0.3 * float(residuals.square().sum(0).mean())
    for row, column in np.ndindex(12, 3):
        x = np.delete(inputs, column, 1)
        rest, target = x[groups != groups[row]], inputs[groups != groups[row], column]
        weights = np.linalg.solve(rest.T @ rest + penalty * np.eye(5), rest.T @ target)
        assert found[row, column] == pytest.approx(x[row] @ weights, abs=1e-4)


def test_clues_hardly_depend_on_the_entry_that_they_judge():
    rng = np.random.default_rng(0)
    values, scores = rng.random((2000, 4)) < 0.3, torch.tensor(rng.random((2000, 4))).float()
    flipped = values.copy()
    flipped[0, 1] ^= True
    at = torch.tensor(0), torch.tensor(1)
    before, after = (Evidence(scores, labelled(v)).at(*at) for v in (values, flipped))
    assert torch.allclose(before, after, atol=0.01)


def test_labels_that_go_together_expose_errors_that_features_cannot():
    rng = np.random.default_rng(0)
    truth = np.repeat(rng.random((500, 1)) < 0.4, 5, 1)
    flipped = rng.random(truth.shape) < 0.03
    believed = beliefs(np.full(truth.shape, 0.4), labelled(truth ^ flipped)) > 0
    assert (believed != truth).sum() < flipped.sum() / 5


def test_scores_are_the_chances_that_they_claim_to_be():
    rng = np.random.default_rng(0)
    clue = rng.normal(-1.5, 3, (3000, 5))
    truth = rng.random(clue.shape) < expit(clue)
    given = truth ^ (rng.random(truth.shape) < np.where(truth, 0.2, 0.05))
    log_odds = beliefs(expit(clue / 3), labelled(given))
    claimed = expit(np.where(given, -log_odds, log_odds))
    assert claimed[claimed > 0.5].mean() == pytest.approx(
        (given != truth)[claimed > 0.5].mean(), abs=0.07
    )


@pytest.mark.parametrize("level", [0.0, 1.0, -3.0])
@pytest.mark.parametrize(
    "values", [np.zeros((9, 1), bool), np.ones((9, 2), bool), np.eye(9, 30) > 0]
)
def test_degenerate_labels_and_scores_stay_finite(values, level):
    known = np.arange(values.shape[1]) != 5
    assert np.isfinite(beliefs(np.full(values.shape, level), labelled(values, known))).all()


@pytest.mark.parametrize(
    ("data", "keys", "message"),
    [
        (toy_data().without_labels(), CLUSTERING, "the data has no labels"),
        (toy_data(), CLUSTERING | {"task": "clustering"}, "task is clustering"),
        (toy_data(rows=8), {}, "8 labelled rows are too few for 5 parts"),
    ],
)
def test_what_cannot_be_audited_is_refused(recipe, mvp, data, keys, message):
    name = recipe(data=data, **keys)
    assert message in mvp("audit", name, "--out", "out.csv", status=2).stderr
