"""The losses and fusers against plain versions of their equations."""

from itertools import combinations, permutations, product

import numpy as np
import pytest
import torch
from sklearn.mixture import GaussianMixture
from torch.distributions import Normal, kl_divergence
from torch.nn.functional import normalize
from torch.testing import assert_close

from mvplatform import Batch, Fuser, Loss, Shape, UserError, resolve
from mvplatform.nn import Gaussian
from mvplatform.testing import toy_data
from mvplatform_clustering.dvimc import Mixture
from mvplatform_clustering.vital import positives

SHAPE = Shape("clustering", (6, 9, 4), outputs=4, width=6)
BATCH = Batch.of(toy_data("clustering", rows=30))
HAS = torch.tensor(BATCH.observed)
PAIRS = list(combinations(range(3), 2))


def random(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def embeddings(seed=0):
    return (random(30, 3, 6, seed=seed) * HAS[..., None]).requires_grad_()


def loss(name, **settings):
    return resolve(Loss, {"use": name, **settings}).build(SHAPE)


def both(z, v, w):
    rows = HAS[:, v] & HAS[:, w]
    return z[rows, v], z[rows, w]


def cos(a, b):
    return a @ b.T / torch.outer(a.norm(dim=1), b.norm(dim=1))


def assert_same_with_gradient(found, expected, z):
    assert_close(found, expected)
    first, second = (torch.autograd.grad(x, z, retain_graph=True)[0] for x in (found, expected))
    assert_close(first, second, atol=1e-5, rtol=1e-3)


def test_cpspan_aligns_rows_and_columns():
    z = embeddings()
    rows = sum(((1 - cos(*both(z, *pair)).diag()) ** 2).mean() for pair in PAIRS)
    columns = sum(((1 - cos(*(x.T for x in both(z, *pair)))) ** 2).mean() for pair in PAIRS)
    assert_close(loss("cpspan_instances")({"view_embeddings": 7 * z}, BATCH), rows)
    assert_close(loss("cpspan_prototypes")({"view_embeddings": z}, BATCH), columns)


def test_apadc_information_weighs_views_by_their_variance():
    z = embeddings()
    codes, joined = z.softmax(2), HAS & (HAS.sum(1, keepdim=True) > 1)
    variances = torch.stack([codes[joined[:, v], v].var(correction=0) for v in range(3)])
    expected = 0
    for v in range(3):
        rows = joined[:, v]
        shares = HAS[rows] * variances / (HAS[rows] * variances).sum(1, keepdim=True)
        joint = codes[rows, v].T @ (shares[..., None] * codes[rows]).sum(1)
        p = (joint + joint.T) / (joint + joint.T).sum()
        expected -= (p * (p / torch.outer(p.sum(1), p.sum(0)) ** 10).log()).sum()
    assert_same_with_gradient(loss("apadc_information")({"view_embeddings": z}, BATCH), expected, z)


def test_apadc_discrepancy_is_that_of_all_rows():
    z = embeddings()
    codes, expected = z.softmax(2).double(), 0
    f = (codes * HAS[..., None]).sum(1) / HAS.sum(1, keepdim=True)
    for v in range(3):
        pool = torch.cat([torch.where(HAS[:, [v]], codes[:, v], f), f])
        distances = ((pool[:, None] - pool) ** 2).sum(2)
        b = distances.detach().sum() / (60 * 59)
        k = sum((-distances / (t * b)).exp() for t in (0.01, 1, 100))
        expected += (k[:30, :30] - 2 * k[:30, 30:] + k[30:, 30:]).mean()
    found = loss("apadc_discrepancy")({"view_embeddings": z}, BATCH)
    assert_same_with_gradient(found, expected.float(), z)
    assert not torch.autograd.grad(found, z)[0][HAS.sum(1) == 1].any()


def test_the_variance_fuser_scores_new_rows_with_its_running_variances():
    fuser, z = (
        resolve(Fuser, "apadc_variance").build(SHAPE),
        embeddings() * torch.arange(1, 4)[:, None],
    )
    for _ in range(150):
        trained = fuser(z, BATCH.present)
    assert_close(fuser.eval()(z[:2], BATCH.present[:2]), trained[:2])


@pytest.mark.parametrize("epoch", [99, 100])
def test_divide_contrasts_with_the_walks_of_its_teacher(epoch):
    z, t, g = embeddings(0), embeddings(1).detach() + 2, embeddings(2)

    def h(queries, v, w):
        rows = HAS[:, v] & HAS[:, w]
        taught, targets = normalize(t[rows, w]), torch.eye(int(rows.sum()))
        if epoch == 100:
            m = (-((taught[:, None] - taught) ** 2).sum(2) / 0.1).softmax(1)
            targets = (targets + m @ m @ m @ m @ m) / 2
        return -(targets * (cos(queries[rows, v], taught) / 0.5).log_softmax(1)).mean()

    within = sum(h(z, v, v) for v in range(3)) / 3
    across = sum(h(g, v, w) for v, w in permutations(range(3), 2)) / 6
    contrast = loss("divide_contrastive")
    contrast.begin_epoch(epoch, None)
    outputs = {"view_embeddings": z, "divide.teacher": t, "divide.predictions": g}
    assert_close(contrast(outputs, BATCH), within + across)


def test_the_product_of_gaussians_adds_precisions():
    z = embeddings()
    mean, log_variance = resolve(Fuser, "dvimc_product").build(SHAPE)(z, BATCH.present).chunk(2, 1)
    precisions = HAS[..., None] / z[..., 3:].exp()
    assert_close(log_variance.exp(), 1 / precisions.sum(1))
    assert_close(mean, (precisions * z[..., :3]).sum(1) / precisions.sum(1))
    with pytest.raises(UserError, match="even width"):
        resolve(Fuser, "dvimc_product").build(Shape("clustering", (2, 2), 2, width=5))


def normal(gaussian):
    return Normal(gaussian.mean, gaussian.log_variance.exp().sqrt())


def test_dvimc_coherence_is_the_mean_divergence_from_each_view():
    q, experts = Gaussian(*random(2, 30, 6)), Gaussian(*random(2, 30, 3, 6, seed=1))
    expected = sum(
        kl_divergence(normal(q), normal(Gaussian(*(x[:, v] for x in experts))))[i].sum()
        / HAS[i].sum()
        for i, v in HAS.nonzero()
    )
    found = loss("dvimc_coherence")({"dvimc.posterior": q, "dvimc.experts": experts}, BATCH)
    assert_close(found, expected / 30)


@pytest.mark.parametrize("likelihood", ["gaussian", "bernoulli"])
def test_dvimc_bound_follows_its_equation(likelihood):
    q, prior = Gaussian(*random(2, 30, 6)), Mixture(4, 6).requires_grad_(False)
    prior.weights[:], prior.means[:] = random(4).softmax(0), random(4, 6, seed=1)
    prior.variances[:] = 1 + random(4, 6, seed=2).abs()
    decoded = [random(*x.shape) for x in BATCH.views]
    error = {
        "gaussian": lambda x, y: (x - y) ** 2,
        "bernoulli": lambda x, y: -x * y.sigmoid().log() - (1 - x) * (-y).sigmoid().log(),
    }[likelihood]
    parts = [Normal(prior.means[k], prior.variances[k].sqrt()) for k in range(4)]
    torch.manual_seed(0)
    draw = normal(q).rsample()
    densities = torch.stack([p.log_prob(draw).sum(1).double().exp() for p in parts], 1)
    gamma = normalize(prior.weights * densities, p=1, eps=1e-300)
    divergences = torch.stack([kl_divergence(normal(q), p).sum(1) for p in parts], 1)
    expected = (gamma * (divergences + (gamma / prior.weights).log())).sum()
    expected += sum(error(x, y).sum() for x, y in zip(BATCH.views, decoded, strict=True))
    torch.manual_seed(0)
    outputs = {"dvimc.posterior": q, "dvimc.decoded": decoded, "dvimc.prior": prior}
    assert_close(loss("dvimc_elbo", likelihood=likelihood)(outputs, BATCH), expected.float() / 30)


def test_vital_intra_follows_its_equation():
    rebuilt = [random(*x.shape) for x in BATCH.views]
    gaussians = [Gaussian(*random(2, len(x), 6)) for x in BATCH.views]
    expected = sum(
        (mu**2 + log_var.exp() - log_var - 1).mean() / 2
        - (cos(y, x) / 0.4).softmax(1).diag().log().mean()
        for x, y, (mu, log_var) in zip(BATCH.views, rebuilt, gaussians, strict=True)
    )
    outputs = {"reconstructions": rebuilt, "vital.gaussians": gaussians}
    assert_close(loss("vital_intra")(outputs, BATCH), expected)


def plain_positives(losses):
    y = ((losses - losses.min()) / (losses.max() - losses.min())).double().numpy().reshape(-1, 1)
    quarters = np.sort(y[:, 0])[: len(y) // 4], np.sort(y[:, 0])[-(len(y) // 4) :]
    mixture = GaussianMixture(
        2,
        max_iter=10,
        tol=0.01,
        reg_covar=5e-4,
        init_params="random",
        weights_init=[0.5, 0.5],
        means_init=[[x.mean()] for x in quarters],
        precisions_init=[[[1 / (x.var() + 5e-4)]] for x in quarters],
    ).fit(y)
    r, y = mixture.predict_proba(y)[:, mixture.means_.argmin()], y[:, 0]
    chosen = (r > 0.5) & (y > 0) & (y <= np.quantile(y[r > 0.5], np.ptp(mixture.means_)))
    chosen |= np.eye(len(losses), dtype=bool).ravel()
    return torch.tensor(chosen).view_as(losses), (r[chosen] - r[chosen].min()) / np.ptp(r[chosen])


@pytest.mark.parametrize("name", ["vital_inter", "vital_rectified"])
def test_vital_contrast_follows_its_equation(name):
    z, expected = embeddings(), 0
    for pair, order in product(PAIRS, (1, -1)):
        p = (cos(*both(z, *pair)[::order]) / 0.4).softmax(1)
        chosen, sureness = torch.eye(len(p), dtype=bool), 1.0
        if name == "vital_rectified":
            chosen, sureness = plain_positives(-p.detach().log())
            assert chosen.sum() > len(p)
        expected -= (
            p[chosen] ** (0.1 * torch.tensor(sureness).float()) * p[chosen].log()
        ).mean() / 3
    assert_same_with_gradient(loss(name)({"view_embeddings": z}, BATCH), expected, z)


def test_equal_losses_leave_only_the_own_partners_positive():
    chosen, sureness = positives(torch.ones(5, 5))
    assert_close(chosen, torch.eye(5, dtype=bool))
    assert_close(sureness, torch.ones(5, 5))
