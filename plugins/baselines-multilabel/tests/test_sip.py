from dataclasses import replace

import pytest
import torch
from torch.distributions import Normal, kl_divergence

from mvplatform import Batch, Fuser, Loss, Model, Shape, UserError, resolve, run
from mvplatform.nn import Gaussian
from mvplatform.testing import toy_data

SHAPE = Shape("multilabel", (6, 9, 4), 4, width=8)
SMALL = {"use": "sip", "width": 8, "hidden": [12], "losses": {"label_prototypes": {"hidden": [7]}}}


@pytest.fixture
def batch():
    torch.manual_seed(0)
    data = toy_data(rows=20)
    known = (torch.rand(20, 4) < 0.6).numpy()
    known[0] = False
    return Batch.of(replace(data, labels=replace(data.labels, known=known)))


def test_one_expert_meets_the_prior_halfway():
    fuser = resolve(Fuser, "gaussian_experts").build(replace(SHAPE, width=1)).eval()
    fuser.head.forward = lambda x: Gaussian(x, torch.zeros_like(x))
    one = Batch.of(toy_data(rows=1, views=[1], missing=0))
    assert fuser(torch.full((1, 1, 1), 2.0), one.present).item() == 1
    assert fuser.published["sip.posterior"].log_variance.exp().item() == pytest.approx(0.5)
    loss = resolve(Loss, "expert_agreement").build(SHAPE)
    assert loss(fuser.published, one).item() == pytest.approx(0.5966, abs=1e-4)


def test_a_training_draw_varies_as_the_mean_of_ten():
    torch.manual_seed(0)
    fuser = resolve(Fuser, "gaussian_experts").build(SHAPE).train()
    drawn = fuser(torch.randn(1, 3, 8).expand(4000, 3, 8), torch.ones(4000, 3))
    mean, log_variance = (x[0] for x in fuser.published["sip.posterior"])
    torch.testing.assert_close(drawn.mean(0), mean, atol=0.01, rtol=0)
    torch.testing.assert_close(drawn.var(0), log_variance.exp() / 10, atol=0, rtol=0.1)


@torch.no_grad()
def test_the_scores_and_losses_are_their_equations_row_by_row(batch):
    model = resolve(Model, SMALL).build(SHAPE).eval()
    model.training = True  # It decodes, while its layers use means and running statistics.
    prototypes = model.losses["label_prototypes"].draw()
    units = torch.cat([model.head.weight, model.prototype_weights], 1)
    expected = dict.fromkeys(model.losses, 0.0)
    for number in range(len(batch)):
        row = batch.take(torch.tensor([number]).numpy())
        seen = [(view, x) for view, x in enumerate(row.views) if len(x)]
        experts = [model.fuser.head(model.shared(model.encoders[view](x))) for view, x in seen]
        variance = 1 / (1 + sum(1 / expert.deviation**2 for expert in experts))
        z = variance * sum(expert.mean / expert.deviation**2 for expert in experts)
        joined = torch.cat([z.expand(4, -1), prototypes], 1)
        p = ((units * joined).sum(1) + model.head.bias).sigmoid()
        y, known = row.labels[0], row.known[0]
        entropy = -(y * p.log() + (1 - y) * (1 - p).log())
        expected["masked_bce"] += (known * entropy).sum() / batch.known.sum()
        centre = y @ prototypes / (y.sum() + 1e-9)
        expected["label_prototypes"] += known.any() * (z - centre).square().sum() / (8 * 20)
        for (view, x), expert in zip(seen, experts, strict=True):
            expected["reconstruction"] += (x - model.decoders[view](z)).square().mean() / 20
            kl = kl_divergence(Normal(z, variance.sqrt()), Normal(expert.mean, expert.deviation))
            expected["expert_agreement"] += kl.mean() / batch.present.sum()
    torch.testing.assert_close(model.loss_terms(batch, 0), expected)


def test_its_parts_can_be_swapped_and_left_out(batch):
    plain = SMALL | {"fuser": "masked_mean", "losses": ["masked_bce"]}
    model = resolve(Model, plain).build(SHAPE)
    model.loss_terms(batch, 0)["masked_bce"].backward()
    assert all(parameter.grad is not None for parameter in model.parameters())
    with pytest.raises(UserError, match=r"'expert_agreement' needs the output 'sip\.experts'"):
        run({"views": "yeast", "model": SMALL | {"fuser": "masked_mean"}})
