"""What a whole command needs of its process: few imports, and an output that takes any text."""

import os
import subprocess
import sys

import pytest
import torch

import mvplatform
from mvplatform.components.stage import StageSettings
from mvplatform.testing import toy_data
from mvplatform.training.optimizers import FusedOptimizer


@pytest.mark.parametrize(("name", "momentum"), [("adamw", 0.8), ("sgd", 0.8), ("sgd", 0)])
def test_the_optimiser_takes_the_steps_of_torch(name, momentum):
    settings = StageSettings(
        name="all", optimizer=name, momentum=momentum, second_momentum=0.5, weight_decay=0.1
    )
    ours, theirs = ([torch.ones(3, requires_grad=True) for _ in range(3)] for _ in range(2))

    def groups(parameters):
        return [{"params": parameters[:2], "lr": 0.1}, {"params": parameters[2:], "lr": 0.01}]

    reference = (
        torch.optim.AdamW(groups(theirs), betas=(momentum, 0.5), weight_decay=0.1)
        if name == "adamw"
        else torch.optim.SGD(groups(theirs), momentum=momentum, weight_decay=0.1)
    )
    for parameters, optimizer in (
        (ours, FusedOptimizer(groups(ours), settings)),
        (theirs, reference),
    ):
        for used in [0], [0, 2], [0, 1, 2], [1], [0, 1, 2]:
            sum((parameters[at] * torch.arange(3)).sin().sum() for at in used).backward()
            optimizer.step()
            optimizer.zero_grad()
    torch.testing.assert_close(ours, theirs)


def test_redirected_output_keeps_text_that_cp1252_lacks(save_npz):
    mvplatform.run({"model": "prior"}, data=save_npz(toy_data(), "αβγ.npz"), out="out")
    output = subprocess.check_output(
        [sys.executable, "-m", "mvplatform", "compare", "out"],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
    )
    assert "αβγ" in output.decode()


@pytest.mark.slow
def test_the_pretended_gpu_and_a_graph_model_print_no_notice_of_a_library():
    script = (
        "from mvplatform.testing import pretend_cuda\n"
        "from mvplatform.cli import cli\n"
        "with pretend_cuda(): cli(['run', 'quickstart', '--set=model.train.epochs=1'])"
    )
    run = ["-m", "mvplatform", "run", "dmhnf_yeast", "--seeds=0", "--set=model.train.epochs=1"]
    for arguments, recipe in (["-c", script], "quickstart"), (run, "dmhnf_yeast"):
        done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, f"{recipe}, seed 0: done\n")
