from dataclasses import replace

import numpy as np
import pytest
import torch

import mvplatform
from mvplatform import Batch, Dataset, GraphBuilder, Labels, UserError, View, resolve
from mvplatform.evaluation import run_trial
from mvplatform.testing import toy_data
from mvplatform_dmhnf import vectors
from mvplatform_dmhnf.blocks import summed_in_blocks
from mvplatform_dmhnf.evidence import leave_one_out_scores
from mvplatform_dmhnf.filters import Filter
from mvplatform_dmhnf.hypergraph import resemblance
from mvplatform_dmhnf.label_graphs import label_hypergraph, semantic_hypergraph

CPU = torch.device("cpu")
FILTER = "model.losses.filtered_bce"
SMALL = {
    "model": {
        "use": "dmhnf",
        "width": 16,
        "hidden": [16],
        "label_vote": 0.6,
        "train": {"epochs": 4, "validate_every": 4},
    }
}


def trial(data=None, **changes):
    return mvplatform.run(SMALL, data=data or toy_data(), set=changes).trials[0]


def walk(incidence):
    incidence = incidence[:, incidence.sum(0) > 0]
    return (
        incidence / incidence.sum(1, keepdim=True).clamp_min(1) @ (incidence / incidence.sum(0)).T
    )


@pytest.mark.parametrize("temperature", [None, 0.5])
@pytest.mark.parametrize("k", [None, 2])
def test_hyperedges_follow_equation_one(k, temperature):
    points = torch.randn(7, 3, generator=torch.Generator().manual_seed(0))
    unit = torch.nn.functional.normalize(points - points.mean(0))
    expected = np.eye(7)
    for i in range(7):
        theta = {j: float(unit[i] @ unit[j]) for j in range(7) if j != i}
        closest = sorted(theta, key=theta.get, reverse=True)[:k]
        for j in (j for j in closest if theta[j] >= 0.1 * np.mean(list(theta.values()))):
            expected[i, j] = 1
            if temperature:
                expected[i, j] /= sum(np.exp((theta[o] - theta[j]) / temperature) for o in closest)
    settings = {"use": "knn_hypergraph", "k": k, "temperature": temperature}
    links = resolve(GraphBuilder, settings).build().build(points).links
    np.testing.assert_allclose(links.toarray(), expected, atol=1e-6)


def test_both_votes_against_dense_matrices():
    data = toy_data(rows=40)
    plan = mvplatform.plan_for(SMALL, data=data, set={f"{FILTER}.filters": "none"})
    train = data.take(np.arange(30))
    known = np.random.default_rng(0).random((30, 4)) < 0.7
    pipeline = plan.fit(replace(train, labels=replace(train.labels, known=known)), 0, CPU)
    model, new = pipeline.model, data.take(np.arange(30, 40))
    w = torch.tensor(known).float()
    y = torch.tensor(train.labels.values) * w
    rates = (y.sum(0) + 0.5) / (w.sum(0) + 1)

    def mean(membership):
        return (membership @ y + 0.02 * rates) / (membership @ w + 0.02)

    scores, batch = pipeline.predict(new), Batch.of(pipeline.transform(new))
    p = model.head(model.evaluate(batch)["embedding"]).sigmoid().detach()
    model.vote.smooth.keep(fitted_input=torch.eye(30))
    p = p.lerp(mean(model.vote.smooth(torch.zeros(10, 30), batch)), model.settings.vote)
    cosines = torch.cosine_similarity((p.sqrt() - rates.sqrt())[:, None], y - w * rates.sqrt(), 2)
    membership = (cosines / model.settings.label_temperature).exp() * w.any(1)
    p = p.lerp(mean(membership / membership.sum(1, keepdim=True)), model.settings.label_vote)
    np.testing.assert_allclose(scores, p, atol=1e-5)


def test_the_uncapped_rule_is_refused_on_large_views():
    with pytest.raises(UserError, match="at most 3,000 rows"):
        resolve(GraphBuilder, {"use": "knn_hypergraph", "k": None}).build().build(
            torch.ones(3001, 2)
        )


def test_fusion_weights():
    pi = np.array([[0.5, 0.5, 0, 0], [0, 0.5, 0.5, 0], [0, 0, 0.5, 0.5]])
    assert resemblance(pi, shared_rows=False) == pytest.approx(np.array([1, 0.5, 0.001]) / 1.501)
    assert resemblance(pi, shared_rows=True) == pytest.approx(np.array([1, 1, 0.001]) / 2.001)


def test_view_by_view_layers_take_a_running_mean():
    data = toy_data(rows=40)
    pipeline = trial(data, **{"model.variant": "view_by_view", "model.graph": None}).model.pipeline
    model, batch = pipeline.model, Batch.of(pipeline.transform(data))
    outputs, z, seen = model.evaluate(batch), torch.zeros(40, 16), torch.zeros(40, 1)
    for q, layer in enumerate(model.layers):
        has = batch.present[:, [q]]
        u = (seen * z + has * outputs["view_embeddings"][:, q]) / (seen + has).clamp_min(1)
        seen = seen + has
        z = layer.theta(u).relu() * (seen > 0)
    torch.testing.assert_close(outputs["embedding"], z)


def test_the_filter_against_its_formula():
    p, confusion = torch.rand(5, 3), torch.rand(3, 3).fill_diagonal_(0) / 10
    phi = Filter(torch.tensor(0.1), torch.tensor(0.8), confusion)
    for j in range(3):
        others = sum(confusion[j, i] * p[:, i] for i in range(3) if i != j)
        torch.testing.assert_close(phi(p)[:, j], 1 - 0.9 * (1 - 0.8 * p[:, j]) * torch.exp(-others))
    torch.testing.assert_close(Filter(torch.tensor(0.0), torch.tensor(1.0), 0 * confusion)(p), p)


def test_the_three_losses_against_dense_matrices():
    data = toy_data(rows=30)
    known = np.random.default_rng(0).random((30, 4)) < 0.7
    data = replace(data, labels=replace(data.labels, known=known))
    model = mvplatform.plan_for(SMALL, data=data).fit(data, 0, torch.device("cpu")).model
    first, second, third = model.losses.values()
    batch = Batch.of(data, fitted=True)
    y, g, has = batch.labels, batch.known, batch.labels.any(1)
    outputs = {"logits": torch.randn(30, 4), "embedding": torch.randn(30, 16)}
    p, phis = outputs["logits"].sigmoid(), list(first.filters.values())

    def bce(q, targets, weights):
        return (
            -(weights * (targets * q.log() + (1 - targets) * (1 - q).log())).sum() / weights.sum()
        )

    share = first.settings.cleaning
    expected = (1 - share) * sum(bce(phi(p), y, g) for phi in phis) / 2 + share * bce(
        p, first.values, first.weights
    )
    torch.testing.assert_close(first(outputs, batch), expected)
    outputs |= first.published
    walks = [walk(y), walk(torch.tensor(first.walks[1].links.toarray().T).float())]
    z = torch.nn.functional.normalize(outputs["embedding"])
    torch.testing.assert_close(
        second(outputs, batch), sum((z - w @ z)[has].square().sum(1).mean() for w in walks) / 2
    )
    a, b = (
        torch.distributions.Bernoulli(phi(w @ p)[has]) for phi, w in zip(phis, walks, strict=True)
    )
    torch.testing.assert_close(
        third(outputs, batch), torch.distributions.kl_divergence(a, b).mean()
    )


def test_a_sum_in_blocks_has_the_value_and_gradient_of_the_whole():
    x, y, w = (torch.rand(700, 500, dtype=torch.float64, requires_grad=n < 2) for n in range(3))

    def cost(x, y, w):
        return (w * x.sin() * y.exp()).sum()

    whole, blocked = 3 * cost(x, y, w), 3 * summed_in_blocks(cost, [x, y], [w])
    torch.testing.assert_close(blocked, whole)
    torch.testing.assert_close(*(torch.autograd.grad(value, [x, y]) for value in (blocked, whole)))


def test_semantic_hyperedges_join_the_closest_label_sets():
    labels = torch.tensor([[1.0, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 0], [0, 0, 1]])
    meanings = torch.tensor([[1.0, 0], [0.8, 0.6], [-1, 0]])
    graph = semantic_hypergraph(labels, lambda _: meanings, 1, np.random.default_rng(0))
    members = sorted(tuple(np.flatnonzero(row)) for row in graph.walk.links.toarray())
    assert members == [(0, 1), (0, 1), (2, 4), (2, 4)]


def test_evidence_leaves_its_own_entry_out():
    batch = Batch.of(toy_data(rows=400))
    before = leave_one_out_scores(batch), label_hypergraph(batch.labels, batch.known).support
    batch.labels[7, 2] = 1 - batch.labels[7, 2]
    after = leave_one_out_scores(batch), label_hypergraph(batch.labels, batch.known).support
    for one, other in zip(before, after, strict=True):
        change = (one - other).abs()
        assert change[7, 2] < change.max() / 3


@pytest.mark.parametrize(("positives", "negatives"), [(0.0, 0.0), (0.1, 0.3)])
def test_the_filters_find_the_injected_rates_and_clean_the_labels(positives, negatives):
    data = toy_data(rows=2000, views=[8, 8], outputs=6)
    noise = {
        "use": "label_noise",
        "scheme": "per_entry",
        "false_positives": positives,
        "false_negatives": negatives,
    }
    plan = mvplatform.plan_for(SMALL | {"corruptors": [noise]}, data=data)
    found = run_trial(plan, 0, torch.device("cpu"))
    for graph in ("labels", "semantic"):
        assert found.diagnostics[f"false_positive_rate_{graph}"] == pytest.approx(
            positives, abs=0.025
        )
        assert found.diagnostics[f"false_negative_rate_{graph}"] == pytest.approx(
            negatives, abs=0.04
        )
    cleaned = found.model.pipeline.model.losses["filtered_bce"].values.numpy() > 0.5
    assert (cleaned != data.labels.values[plan.rows(0).train.ids]).mean() < 0.03


@pytest.mark.parametrize(
    "change",
    [
        {"model.graph": "knn_graph"},
        {"model.graph": None},
        {"model.graph.k": 2},
        {"model.variant": "view_by_view"},
        {"model.layers": 2},
        {"model.batch_norm": False},
        {"model.retain": 0.0},
        {"model.vote": 0.0},
        {"model.label_vote": 0.0},
        {"model.label_temperature": 1.0},
        {"model.graph.temperature": None},
        {"model.compare_on": "all_rows"},
        {"transductive": True},
        {f"{FILTER}.filters": "none"},
        {f"{FILTER}.filters": "shared"},
        {f"{FILTER}.hypergraphs": "semantic"},
        {f"{FILTER}.cleaning": 0.0},
        {f"{FILTER}.kappa": 0.0},
        {"model.losses.structure_discrepancy.weight": 0.0},
        {"model.losses.filter_agreement.weight": 0.0},
    ],
    ids=str,
)
def test_every_switch_changes_the_output(change):
    assert not np.array_equal(trial(**change).scores, trial().scores)


def test_labels_that_are_never_positive_or_never_known():
    data = toy_data()
    values, known = data.labels.values.copy(), data.labels.known.copy()
    values[:, 0], known[:, 1] = False, False
    for given in (values, np.zeros_like(values)):
        scores = trial(replace(data, labels=replace(data.labels, values=given, known=known))).scores
        assert scores[:, 0].max() < 0.5


def test_word_vector_files(tmp_path):
    path = tmp_path / "words.txt"
    path.write_bytes("\ufeff3 2\r\nsea 1 0\r\n\r\nLion 0 1\r\nlabel0 3 4\r\n".encode())
    found = vectors.from_file(str(path), ["Sea", "sea_lion", "label0"])
    torch.testing.assert_close(found, torch.tensor([[1, 0], [0.5**0.5] * 2, [0.6, 0.8]]))
    with pytest.raises(UserError, match=r"no vector for 3 of 4 labels, such as \['label1'"):
        trial(**{f"{FILTER}.vectors_file": str(path)})
    path.write_text("label0 1 0\nlabel1 1 0.1\nlabel2 0 1\nlabel3 -1 0\n")
    assert not np.array_equal(trial(**{f"{FILTER}.vectors_file": str(path)}).scores, trial().scores)
    path.write_text("label0 1 0\nlabel1 1\n")
    with pytest.raises(UserError, match="line 2"):
        vectors.from_file(str(path), ["label0", "label1"])


def test_a_text_encoder_needs_real_names():
    with pytest.raises(UserError, match="labels with names"):
        trial(**{f"{FILTER}.text_encoder": "any"})


@pytest.mark.slow
def test_a_text_encoder_by_name_and_from_a_folder(tmp_path):
    library = pytest.importorskip("sentence_transformers")
    names, encoder = ("tiger", "lion", "harbour", "boats"), "sentence-transformers/all-MiniLM-L6-v2"
    found = vectors.from_encoder(encoder, names)
    assert (found @ found.T).fill_diagonal_(-1).argmax(1).tolist() == [1, 0, 3, 2]
    (plain := library.SentenceTransformer(encoder)).save(str(tmp_path))
    np.testing.assert_allclose(found, plain.encode(list(names)), atol=1e-5)
    data = toy_data()
    data = replace(data, labels=replace(data.labels, names=names))
    by_name, by_folder = (
        trial(data, **{f"{FILTER}.text_encoder": e}) for e in (encoder, str(tmp_path))
    )
    assert np.array_equal(by_name.scores, by_folder.scores)


def test_a_view_of_one_column_keeps_more_than_its_sign():
    x = np.random.default_rng(0).random((400, 1), np.float32)
    values = np.floor(4 * x) == np.arange(4)
    labels = Labels("multilabel", tuple("abcd"), values, np.ones_like(values))
    data = Dataset(np.arange(400), (View("x", x, np.arange(400)),), labels)
    assert trial(data).record["metrics"]["ap"] > 0.9
