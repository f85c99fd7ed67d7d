import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, f1_score

from mvplatform import Labels, Metric, Outcome, resolve

NAMES = ("ap", "one_minus_hl", "one_minus_rl", "auc", "one_minus_oe", "one_minus_cov")


def measure(scores, truth, known=None):
    truth = np.array(truth, dtype=bool)
    known = np.ones_like(truth) if known is None else known
    labels = Labels("multilabel", tuple(map(str, range(truth.shape[1]))), truth, known)
    outcome = Outcome(np.array(scores, dtype=np.float32), labels)
    return [resolve(Metric, name).build().measure(outcome) for name in NAMES]


def by_definition(scores, truth, known):
    ap, rl, top, cov, ranked = [], [], [], [], []
    for s, y, g in zip(scores, truth, known, strict=True):
        s, y = s[g], y[g]
        order = sorted(range(len(s)), key=lambda j: -s[j])
        ranks = [order.index(j) + 1 for j in np.flatnonzero(y)]
        ap.append(np.mean([sum(b <= a for b in ranks) / a for a in ranks]) if ranks else 0)
        pairs = [negative >= positive for positive in s[y] for negative in s[~y]]
        rl.append(np.mean(pairs) if pairs else 0)
        top.append(y[order[0]])
        cov.append((max(ranks, default=0) - 1) / len(s))
        ranked.append(y[order])
    cuts = range(1, truth.shape[1] + 1)
    tp = np.array([sum(row[:t].sum() for row in ranked) for t in cuts])
    fp = np.array([sum((~row[:t]).sum() for row in ranked) for t in cuts])
    tpr = tp / max(1, tp[-1])
    auc = np.trapezoid(tpr, fp) / (fp[-1] - fp[0]) if fp[-1] > fp[0] else tpr[-1]
    hl = ((scores > 0.5) == truth)[known].mean()
    return [np.mean(ap), hl, 1 - np.mean(rl), auc, np.mean(top), 1 - np.mean(cov)]


def test_values_of_the_fields_evaluation_code():
    scores = [[0.9, 0.8, 0.3, 0.1], [0.2, 0.6, 0.4, 0.7], [0.5, 0.4, 0.3, 0.2]]
    truth = [[1, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 0]]
    expected = [0.444444, 0.75, 0.805556, 0.809524, 0.333333, 0.833333]
    assert measure(scores, truth) == pytest.approx(expected, abs=1e-6)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 8), st.integers(1, 40), st.sampled_from([1, 4, 999]))
def test_equal_to_the_definitions_with_ties_unknowns_and_empty_rows(seed, rows, labels, levels):
    rng = np.random.default_rng(seed)
    scores = (rng.integers(levels, size=(rows, labels)) / levels).astype(np.float32)
    known = rng.random((rows, labels)) < rng.choice([0.5, 1])
    known[np.arange(rows), rng.integers(labels, size=rows)] = True
    truth = rng.random((rows, labels)) < rng.choice([0, 0.2, 1])
    assert measure(scores, truth, known) == pytest.approx(by_definition(scores, truth, known))


@pytest.mark.parametrize("levels", [2, 5, 10_000])
def test_map_and_macro_f1_equal_those_of_scikit_learn_with_ties_and_absent_classes(levels):
    rng = np.random.default_rng(levels)
    classes = rng.choice([0, 1, 3], 60)
    scores = (rng.integers(levels, size=(60, 5)) / levels).astype(np.float32) * [1, 1, 1, 1, 0]
    outcome = Outcome(scores, Labels.from_classes(classes, [*"abcde"]), "classification")
    precisions = [average_precision_score(classes == at, scores[:, at]) for at in (0, 1, 3)]
    expected = [np.mean(precisions), f1_score(classes, scores.argmax(1), average="macro")]
    found = [resolve(Metric, name).build().measure(outcome) for name in ("map", "macro_f1")]
    assert found == pytest.approx(expected)


def test_accuracy_matches_clusters_but_not_classes():
    truth = Labels.from_classes(np.array([0, 0, 1, 1, 2, 2]), ["-2", "5", "100"])
    scores = np.eye(4)[[1, 1, 0, 0, 2, 3]]

    def value(name, task):
        return resolve(Metric, name).build().measure(Outcome(scores, truth, task))

    assert value("acc", "clustering") == pytest.approx(5 / 6)
    assert value("acc", "classification") == pytest.approx(1 / 6)
    assert value("macro_f1", "classification") == pytest.approx(2 / 3 / 4)
    entropy = np.log(3) + np.log(2) / 3
    assert value("nmi", "clustering") == pytest.approx(2 * np.log(3) / (np.log(3) + entropy))
    assert value("ari", "clustering") == pytest.approx((2 - 0.4) / (2.5 - 0.4))


def test_an_outcome_of_multilabel_data_needs_no_task():
    truth = Labels("multilabel", ("a", "b"), np.eye(2), np.ones((2, 2)))
    assert Outcome(np.eye(2), truth).task == "multilabel"
