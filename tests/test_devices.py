"""Choosing a GPU and seeding it, on pretended ones."""

import itertools

import numpy as np
import pytest
import torch
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.overrides import TorchFunctionMode

import mvplatform
from mvplatform import RunError, UserError, pick_device
from mvplatform.testing import pretend_cuda, toy_data
from mvplatform.training.devices import pick_devices

NETWORK = {"use": "network", "width": 8, "dropout": 0.5, "train": {"epochs": 2}}
_numbers = itertools.count()


class WithoutKernels(TorchFunctionMode):
    """These GPUs are counted, and fail at their first operation."""

    def __init__(self, *gpus):
        super().__init__()
        # A note is given once a process, so each test's fault has words of its own.
        self.gpus, self.fault = gpus, f"CUDA error {next(_numbers)}: no kernel image is available"

    def __torch_function__(self, func, types, args=(), kwargs=None):
        if str((kwargs or {}).get("device")) in self.gpus:
            raise RuntimeError(f"{self.fault}\nCUDA kernel errors might be reported later")
        return func(*args, **kwargs or {})


def fit(device="auto", seed=0, model=NETWORK):
    return mvplatform.run({"model": model}, data=toy_data(), seeds=[seed], device=device).trials[0]


def test_auto_takes_a_gpu_that_works(caplog):
    with pretend_cuda():
        assert fit().record["device"] == "pretended cuda:0"
    assert "GPU" not in caplog.text


def test_auto_falls_back_to_the_cpu_with_one_note(caplog):
    with pretend_cuda(), WithoutKernels("cuda:0") as broken:
        assert [fit(seed=seed).record["device"] for seed in (0, 1)] == ["cpu", "cpu"]
    assert caplog.text.count(f"cuda:0 does not work: {broken.fault}. Using cpu instead.") == 1


@pytest.mark.skipif(torch.cuda.is_available(), reason="this torch can start a GPU")
def test_a_gpu_that_the_driver_counts_and_torch_cannot_start(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert fit().record["device"] == "cpu"


@pytest.mark.parametrize("name", ["cuda", "cuda:0"])
def test_a_named_gpu_that_does_not_work_is_refused(mvp, name):
    with pretend_cuda(), WithoutKernels("cuda:0"):
        message = mvp("run", "quickstart", "--device", name, status=2).stderr
    assert "no kernel image" in message and "--device cpu" in message


def test_a_working_gpu_is_preferred_to_a_broken_first_one():
    with pretend_cuda(2), WithoutKernels("cuda:0"):
        assert str(pick_device("auto")) == str(pick_device("cuda")) == "cuda:1"
        with pytest.raises(UserError, match="cuda:0 does not work"):
            pick_device("cuda:0")


@pytest.mark.parametrize(
    ("name", "broken", "expected"),
    [
        ("auto", [], "cuda:0 cuda:1 cuda:2 cuda:0"),
        ("cuda", ["cuda:1"], "cuda:0 cuda:2 cuda:0 cuda:2"),
        ("auto", ["cuda:0", "cuda:1", "cuda:2"], "cpu cpu cpu cpu"),
        ("cuda:2", [], "cuda:2 cuda:2 cuda:2 cuda:2"),
        ("cpu", [], "cpu cpu cpu cpu"),
    ],
)
def test_jobs_take_the_working_gpus_in_turn(name, broken, expected):
    with pretend_cuda(3), WithoutKernels(*broken):
        assert list(map(str, pick_devices(name, 4))) == expected.split()


@pytest.mark.slow
def test_the_processes_of_jobs_are_not_sent_to_a_broken_gpu(mvp, folder):
    short = ["--seeds=0,1", "--jobs=2", "--set=model.train.epochs=1", "--out=out"]
    with pretend_cuda(2), WithoutKernels("cuda:0", "cuda:1"):
        mvp("run", "quickstart", *short)
    assert all(
        '"device": "cpu"' in (folder / f"out/seed-{n}/result.json").read_text() for n in "01"
    )


@pytest.mark.parametrize("device", ["cpu", "cuda:0", "cuda:1"])
def test_a_fit_follows_its_seed_and_leaves_every_generator_as_it_was(device):
    def states():
        return torch.stack([torch.get_rng_state(), *map(torch.cuda.get_rng_state, (0, 1))])

    scores = []
    with pretend_cuda(2), torch.random.fork_rng([]):
        for callers_seed in (1, 2):
            torch.manual_seed(callers_seed)
            before = states()
            scores.append(fit(device).scores)
            assert torch.equal(states(), before)
    np.testing.assert_array_equal(*scores)


def test_a_callers_autocast_on_the_gpu_does_not_reach_a_fit():
    with pretend_cuda():
        usual = fit().scores
        with torch.autocast("cuda", torch.bfloat16):
            np.testing.assert_array_equal(fit().scores, usual)


@pytest.mark.parametrize("is_older_setting", [True, False])
def test_a_callers_tf32_reaches_neither_a_fit_nor_a_prediction(is_older_setting):
    matmul, seen = torch.backends.cuda.matmul, set()
    try:
        if is_older_setting:
            torch.set_float32_matmul_precision("high")
        else:
            matmul.fp32_precision = "tf32"
        with register_module_forward_pre_hook(lambda *_: seen.add(matmul.allow_tf32)):
            fit().model.predict(toy_data())
        assert seen == {False} and matmul.fp32_precision == "tf32"
        assert not is_older_setting or torch.get_float32_matmul_precision() == "high"
    finally:
        torch.set_float32_matmul_precision("highest")
        matmul.fp32_precision = torch.backends.mkldnn.matmul.fp32_precision = "none"


@pytest.mark.parametrize(
    "words", ["CUDA error: out of memory", "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling"]
)
def test_a_full_gpu_is_named_whichever_library_finds_it(words):
    def fail(*_):
        raise RuntimeError(words)

    with pretend_cuda():
        model = fit().model
        for use in (model.predict, model.embed):
            refusal = pytest.raises(RunError, match="Out of memory on cuda:0")
            with register_module_forward_pre_hook(fail), refusal:
                use(toy_data())


def test_a_callers_default_device_does_not_reach_a_fit():
    with pretend_cuda():
        usual = fit("cpu").scores
        with torch.device("cuda:0"):
            np.testing.assert_array_equal(fit("cpu").scores, usual)


def test_bfloat16_is_used_on_a_gpu_that_has_it(monkeypatch):
    wide = NETWORK | {"width": 2048}
    with pretend_cuda(), monkeypatch.context() as patch:
        half = fit(model=wide)
        patch.setattr(torch.cuda, "get_device_capability", lambda device: (7, 5))
        full = fit(model=wide)
    assert (half.record["precision"], full.record["precision"]) == ("bfloat16", "float32")
    assert 0 < np.abs(half.scores - full.scores).max() < 0.05


@pytest.mark.parametrize(
    "model",
    [
        {"use": "network", "train": {"batch_size": 16, "clip": 1.0}},
        {"use": "dmhnf", "width": 16, "train": {}},
    ],
    ids=["mini-batches", "graph"],
)
def test_an_epoch_waits_for_the_device_only_for_its_losses(model):
    def waits(epochs):
        train = model["train"] | {"epochs": epochs, "validate_every": 1000}
        with pretend_cuda() as gpus:
            fit(model=model | {"train": train})
        return gpus.waits

    assert len(waits(4)) - len(waits(3)) == 1
