"""The pretended GPU refuses what CUDA refuses, and `stays_on_its_device` finds planted faults."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional

from mvplatform import Model
from mvplatform.builtin.fusers import MaskedMean
from mvplatform.builtin.graphs import KnnGraph
from mvplatform.builtin.transforms.scaling import Standardize
from mvplatform.testing import checks_for, pretend_cuda


def evaluated(code):
    """`g` is on the first GPU, `h` on the host, `i` and `j` index them, and `n` is one number."""
    with pretend_cuda(2) as gpus:
        h, j = torch.ones(3, 3), torch.arange(3)
        names = {"g": h.cuda(), "h": h, "i": j.cuda(), "j": j, "n": torch.tensor(2.0)}
        result = eval(code, {"torch": torch, "np": np, "copy": copy, "F": functional} | names)
        assert h.is_cpu and j.is_cpu and names["n"].is_cpu
        return str(result.device) if torch.is_tensor(result) else None, gpus.waits


@pytest.mark.parametrize(
    "code",
    [
        "g + h",
        "g + g.to('cuda:1')",
        "g.sum() * h",
        "n.add_(g.sum())",
        "torch.stack([g.sum(), n])",
        "g.numpy()",
        "np.asarray(g[0].detach())",
        "g * np.ones(3)",
        "h[i]",
        "g.index_select(0, j)",
        "g.__setitem__(i, h)",
        "torch.randn(3, device='cuda', generator=torch.Generator())",
        "torch.randn(3, generator=torch.Generator('cuda'))",
        "i[None] @ i[:, None]",
        "torch.linalg.lstsq(g, g, driver='gelsd')",
        "torch.nn.Linear(3, 3)(g)",
        "g.to_sparse() @ h",
        "g.to('cuda:2')",
    ],
)
def test_what_cuda_refuses(code):
    with pytest.raises((RuntimeError, TypeError), match=r"(?i)cuda"):
        evaluated(code)


@pytest.mark.parametrize(
    ("code", "device"),
    [
        ("g * n", "cuda:0"),
        ("g[j].T", "cuda:0"),
        ("g[np.arange(2)]", "cuda:0"),
        ("g.to(torch.float64)", "cuda:0"),
        ("g.new_tensor(h.numpy())", "cuda:0"),
        ("h.type_as(g)", "cuda:0"),
        ("h.to(1)", "cuda:1"),
        ("torch.as_tensor(h, device='cuda:1')", "cuda:1"),
        ("torch.as_tensor(g)", "cuda:0"),
        ("torch.zeros_like(g, device='cpu')", "cpu"),
        ("h[0].expand_as(g)", "cpu"),
        ("g.copy_(h)", "cuda:0"),
        ("torch.nn.Parameter(g)", "cuda:0"),
        ("copy.deepcopy(torch.nn.Linear(3, 3).to(device='cuda'))(g)", "cuda:0"),
        ("torch.autograd.grad(g.requires_grad_().sum(), g)[0]", "cuda:0"),
        ("torch.randn(3, device='cuda', generator=torch.Generator('cuda'))", "cuda:0"),
        ("torch.sparse_coo_tensor(j[None], h[0], (3,), device='cuda').to_dense()", "cuda:0"),
        ("g.__setitem__(g > 0, 0)", None),
        ("F.one_hot(i, 3)", "cuda:0"),
    ],
)
def test_what_cuda_allows_without_a_wait(code, device):
    assert evaluated(code) == (device, [])


@pytest.mark.parametrize(
    "code",
    [
        "g.cpu()",
        "h.copy_(g)",
        "g.sum().item()",
        "bool(g.any())",
        "g[g > 0]",
        "torch.where(g > 0)",
        "i.unique()",
        "F.one_hot(i)",
        "i.repeat_interleave(i)",
        "torch.tensor([g.sum()])",
    ],
)
def test_what_waits(code):
    assert len(evaluated(code)[1]) == 1


def test_each_device_draws_from_its_own_generator():
    with pretend_cuda():
        host, gpu = torch.get_rng_state(), torch.cuda.get_rng_state()
        functional.dropout(torch.ones(9, device="cuda"))
        assert torch.equal(torch.get_rng_state(), host)
        assert not torch.equal(torch.cuda.get_rng_state(), gpu)


def test_it_leaves_torch_as_it_was():
    before = torch.cuda.device_count(), torch.Generator
    with pretend_cuda(5):
        tensor = torch.ones(1, device="cuda")
    assert (torch.cuda.device_count(), torch.Generator) == before and tensor.is_cpu


def changed(base, **members):
    return type("Changed", (base,), {"name": "changed", "__doc__": "A test's.", **members})


def fusing(change, **members):
    def forward(self, embeddings, weights):
        return change(self, MaskedMean.forward(self, embeddings, weights))

    return changed(MaskedMean, forward=forward, **members)


def plain_attribute(self, settings, shape):
    MaskedMean.__init__(self, settings, shape)
    self.scale = torch.ones(shape.width)


def kept_on_the_host(self, fitting):
    self.keep(scale=torch.ones(16))


def host_noise(self, x):
    return x + 0 * torch.randn(x.shape, device=x.device, generator=torch.Generator())


def host_tensor_in_late_epochs(self, epoch, fitting):
    if epoch >= self.first_epoch:
        fitting.data.present.sum(1) * torch.ones(len(fitting.data))


class Centroids(Model):
    """A closed-form model that is right on any device."""

    name = "centroids"

    def features(self, data):
        whole = np.zeros((len(data), data.views[0].features), np.float32)
        whole[data.views[0].rows] = data.views[0].values
        return torch.tensor(whole, device=self.device)

    def fit(self, train, context):
        labels = torch.tensor(train.labels.values, device=self.device).float()
        self.keep(centres=self.features(train).T @ labels / labels.sum(0))

    def predict(self, data):
        return (self.features(data) @ self.centres).sigmoid().cpu().numpy()


def restored_as_an_attribute(self, state):
    self.centres = state["tensors"]["centres"]


class OnDevice(Standardize):
    """A transform that computes on its device."""

    name = "on_device"

    def fit(self, view):
        return {"mean": torch.tensor(view.values, device=self.device).mean(0)}

    def apply(self, view, fitted):
        values = torch.tensor(view.values, device=self.device) - self.mean(fitted)
        return replace(view, values=values.cpu().numpy())

    def mean(self, fitted):
        return fitted["mean"].to(self.device)


MIXED, NUMPY, WAITS = "on the same device", "to numpy", "waits for the device"
FAULTS = {
    "a host tensor": (fusing(lambda _, x: x * torch.ones(16)), MIXED),
    "the first GPU": (fusing(lambda _, x: x if x.is_cpu else x * x.cuda()), MIXED),
    "numpy": (fusing(lambda _, x: x + 0 * float(x.detach().numpy().sum())), NUMPY),
    "a CPU generator": (fusing(host_noise), "'cuda' generator"),
    "an attribute": (fusing(lambda self, x: x * self.scale, __init__=plain_attribute), MIXED),
    "a kept tensor": (fusing(lambda self, x: x * self.scale, prepare=kept_on_the_host), MIXED),
    "a late epoch": (
        changed(MaskedMean, first_epoch=9, begin_epoch=host_tensor_in_late_epochs),
        MIXED,
    ),
    "a value read": (fusing(lambda _, x: x / max(1, x.max().item())), f"{WAITS}: item at test_"),
    "a mask": (fusing(lambda _, x: x + 0 * x[x > 0].sum()), WAITS),
    "a read after the step": (
        changed(MaskedMean, after_step=lambda _, fitting: fitting.data.present.sum().item()),
        WAITS,
    ),
    "a graph": (
        changed(
            KnnGraph, link=lambda self, x, *rest: (x.numpy(), KnnGraph.link(self, x, *rest))[1]
        ),
        NUMPY,
    ),
    "an embedding": (changed(Centroids, embed=lambda self, x: self.features(x).numpy()), NUMPY),
    "a loaded tensor": (changed(Centroids, restore=restored_as_an_attribute), MIXED),
    "another result": (
        changed(
            Centroids, predict=lambda self, x: Centroids.predict(self, x) * self.centres.is_cpu
        ),
        "scores differ",
    ),
    "a transform's state": (changed(OnDevice, mean=lambda _, fitted: fitted["mean"]), MIXED),
}


def device_check(component):
    host = {"train": {"epochs": 12}}
    return next(x for x in checks_for(component, host=host) if x.name == "stays_on_its_device")


@pytest.mark.filterwarnings("ignore:The saved model cannot be reloaded")
@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_found(fault):
    component, message = FAULTS[fault]
    check = device_check(component)
    if component.kind != "transforms":
        assert check.subject.usual  # It works on the CPU.
    with pytest.raises((AssertionError, RuntimeError, TypeError), match=message):
        check()


def reads_once(self, x):
    if not hasattr(self, "first"):
        self.first = x.sum().item()
    return x


@pytest.mark.parametrize("component", [Centroids, OnDevice, fusing(reads_once)])
def test_the_components_without_their_faults_pass(component):
    device_check(component)()
