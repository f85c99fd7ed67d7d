from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.sparse import csr_array

import mvplatform
from mvplatform import Labels, Metric, Outcome, View, resolve
from mvplatform.testing import toy_data
from mvplatform_survival.likelihood import RiskSets, cox_loss

QUICK = ["--set=split.train=0.6", "--no-refit", "--out=out"]


def tied(rows, seed=0):
    rng = np.random.default_rng(seed)
    return rng.integers(0, 6, rows) * 1.0, (rng.random(rows) < 0.6) * 1.0, rng


@pytest.mark.parametrize("rows", [5, 16, 37])
def test_concordance_counts_every_comparable_pair(rows):
    times, events, rng = tied(rows, rows)
    risks = rng.integers(0, 4, rows) * 1.0
    pairs = [
        (np.sign(risks[i] - risks[j]) + 1) / 2
        for i, j in permutations(range(rows), 2)
        if events[i] and (times[i] < times[j] or (times[i] == times[j] and not events[j]))
    ]
    truth = Labels("survival", ("time", "event"), np.c_[times, events], np.ones((rows, 2), bool))
    found = resolve(Metric, "c_index").build().measure(Outcome(risks[:, None], truth))
    assert found == pytest.approx(np.mean(pairs))


def test_the_loss_and_its_derivatives_are_those_of_the_plain_sum():
    times, events, rng = tied(30)
    times, events, x, beta = map(
        torch.tensor, (times, events, rng.normal(size=(30, 3)), rng.normal(size=3))
    )

    def plain(beta):
        risks, at_risk = x @ beta, times[None] >= times[:, None]
        return (events * ((at_risk * risks.exp()).sum(1).log() - risks)).sum()

    gradient, hessian = RiskSets(times, events).derivatives(x, x @ beta)
    torch.testing.assert_close(gradient, torch.autograd.functional.jacobian(plain, beta))
    torch.testing.assert_close(hessian, torch.autograd.functional.hessian(plain, beta))
    # Five more rows have no label, and change nothing.
    more = [(x @ beta)[:, None], torch.stack([times, events], 1), torch.ones(30, 2)]
    padded = (torch.nn.functional.pad(part, (0, 0, 0, 5)) for part in more)
    torch.testing.assert_close(cox_loss(*padded), plain(beta) / events.sum())


@pytest.fixture
def cohort(folder):
    """Writes a folder whose hazard is U-shaped in `dose` and rises with `gene`."""
    rng = np.random.default_rng(0)
    dose, gene = rng.normal(size=(2, 240))
    times = np.ceil(900 * rng.exponential(np.exp(-1.5 * dose**2 - gene)))
    ends = rng.integers(1, 2000, 240)
    labels = pd.DataFrame(
        {"time": np.minimum(times, ends).astype(int), "event": 1 * (times < ends)}
    )
    (folder / "data").mkdir()
    tables = {"clinic": pd.DataFrame({"dose": dose}), "rna": pd.DataFrame({"gene": gene})[40:]}
    tables["noise"] = pd.DataFrame(rng.normal(size=(240, 20))).add_prefix("n")
    for name, table in (tables | {"labels": labels}).items():
        table.to_csv(f"data/{name}.csv", index_label="id")
    return labels


def test_auto_finds_the_task_and_a_risk_that_is_not_monotonic(mvp, cohort):
    assert "c_index" in mvp("run", "auto", "--data=data", *QUICK).stdout
    held_out = pd.read_csv("out/seed-0/predictions.csv")
    assert list(held_out) == ["id", "risk"]
    model = mvplatform.load("out")
    np.testing.assert_allclose(
        model.predict("data")[held_out["id"], 0], held_out["risk"], atol=1e-5
    )
    assert model.score("data")["c_index"] > 0.76
    clinic, noise, rna = model.pipeline.embed(model.read("data")).std(0)
    assert noise < min(clinic, rna) / 2


def test_the_network_takes_other_spellings(mvp, folder, cohort):
    spelt = {"Event": cohort["event"].map({1: "yes", 0: "no"}), "Time": cohort["time"]}
    pd.DataFrame(spelt).to_csv("data/labels.csv", index_label="id")
    (folder / "net.yaml").write_text("model: {use: network, width: 32, train: {epochs: 40}}")
    mvp("run", "net.yaml", "--data=data", *QUICK)
    assert mvplatform.load("out").score("data")["c_index"] > 0.65


def test_the_columns_time_and_status_are_no_regression(mvp, cohort):
    named = cohort.rename(columns={"event": "Status"})[["Status", "time"]]
    named.to_csv("data/labels.csv", index_label="id")
    mvp("run", "auto", "--data=data", *QUICK)
    assert mvplatform.load("out").score("data")["c_index"] > 0.76


def test_events_may_be_yes_and_no_under_any_name(mvp, cohort):
    named = cohort.rename(columns={"time": "months", "event": "died"})[["months", "died"]]
    named["died"] = named["died"].map({1: "yes", 0: "no"})
    named.to_csv("data/labels.csv", index_label="id")
    mvp("run", "auto_survival", "--data=data", "--set=views.label_kind=numbers", *QUICK)
    assert mvplatform.load("out").score("data")["c_index"] > 0.76


def test_odd_views_and_more_rows_than_the_sample(monkeypatch):
    monkeypatch.setattr("mvplatform_survival.model._SAMPLE_ROWS", 40)
    data = toy_data("survival", missing=0)
    rows, noise = np.arange(len(data)), data.views[1].values
    odd = [View("constant", np.ones((len(data), 2)), rows), View("sparse", csr_array(noise), rows)]
    result = mvplatform.run("auto_survival", data=replace(data, views=tuple(odd)))
    assert result.metrics["c_index"]["mean"] > 0.8


def test_folds_share_the_events(cohort):
    protocol = mvplatform.plan_for("auto_survival", data="data").protocol(0)
    assert np.ptp([rows.test.labels.values[:, 1].sum() for rows in protocol]) <= 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"time": lambda x: x["time"].mask(x.index == 3, -9)}, "'time' holds a negative time"),
        ({"event": None}, "No row has a value in both"),
        ({"event": 0}, "'event' has no event at all"),
        ({"event": lambda x: x["event"] + 1}, "as in R, subtract 1"),
        ({"event": lambda x: x["event"] * 3}, "'event' holds '3'"),
        ({"time": 7, "event": 1}, "'time' is constant"),
    ],
)
def test_labels_that_cannot_be_ranked_are_refused(mvp, cohort, change, message):
    cohort.assign(**change).to_csv("data/labels.csv", index_label="id")
    assert message in mvp("run", "auto", "--data=data", status=2).stderr
