"""Parts of different plugins combine from a recipe alone."""

import numpy as np
import pytest

import mvplatform
from mvplatform import UserError
from mvplatform.components.task import served_tasks
from mvplatform.recipe.document import shipped_recipes
from mvplatform.registry import installed
from mvplatform.testing import toy_data

SLOTS = {"graph_builders": "graph", "fusers": "fuser", "losses": "losses"}
PARTS = [(kind, name) for kind in SLOTS for name in installed().owners(kind)]
LACKING = {
    "filter_agreement": "dmhnf.filters",
    "divide_contrastive": "divide.predictions",
    "dvimc_coherence": "dvimc.experts",
    "dvimc_elbo": "dvimc.decoded",
    "vital_intra": "vital.gaussians",
    "expert_agreement": "sip.experts",
}


@pytest.mark.parametrize(
    "name", [name for name in shipped_recipes() if name.startswith("example_")]
)
def test_example_recipes_learn(name):
    result = mvplatform.run(name, set={"model.train.epochs": 25})
    assert result.metrics["ap"]["mean"] > result.summary["prior"]["ap"]["mean"] + 0.01


@pytest.mark.parametrize(("kind", "name"), PARTS)
def test_every_part_trains_in_network_or_is_refused_before_any_data(kind, name):
    part = [{"use": name, "start": 0}] if kind == "losses" else name
    if name in LACKING:
        with pytest.raises(UserError, match=f"needs the output '{LACKING[name]}'"):
            mvplatform.run({"model": {"use": "network", "losses": part}}, data="no such file.mat")
        return
    tasks = served_tasks(installed().find(kind, name), installed())
    assert tasks
    for task, rules in tasks.items():
        model = {"use": "network", "width": 8, "losses": ["reconstruction"], SLOTS[kind]: part}
        recipe = {
            "task": task,
            "model": model | {"train": {"epochs": 8, "lr": 0.02, "patience": None}},
        }
        trial = mvplatform.run(recipe, data=toy_data(rules)).trials[0]
        losses = [value for _, key, value in trial.curves if key.startswith("loss.")]
        assert losses[-1] < losses[0] and np.isfinite(trial.scores).all()
