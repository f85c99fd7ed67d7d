"""Stages, and the rest of what the training loop promises to a part."""

import importlib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

import mvplatform
from mvplatform import Batch, GradientModel, Loss, UserError
from mvplatform.nn import PerView
from mvplatform.testing import check_component, toy_data


class Linear(GradientModel):
    name = "linear"
    provides = ("embedding", "logits", "linear.centres")

    def __init__(self, settings, shape):
        super().__init__(settings, shape)
        self.body = PerView(nn.Linear(features, 8) for features in shape.views)
        self.head = nn.Linear(8, shape.outputs)
        self.seen = []

    def forward(self, batch):
        z = self.body.encode(batch).sum(1)
        return {"embedding": z, "logits": self.head(z), "linear.centres": self.head.weight}

    def begin_stage(self, stage, fitting):
        self.seen.append((stage.name, stage.epochs, stage.losses))
        self.before = {name: x.clone() for name, x in self.named_parameters()}


class Size(Loss):
    name = "size"
    needs = ("embedding",)

    def forward(self, outputs, batch):
        return outputs["embedding"].square().mean()


@pytest.fixture
def fit(plugin):
    def fit(train, model=Linear, loss=Size, losses=("cross_entropy",), data=None, **keys):
        recipe = {"model": {"use": "linear", "losses": list(losses), "train": train}} | keys
        options = {"data": data or toy_data(), "plugins": plugin(model, loss)}
        return mvplatform.run({"split": {"validation": 0}} | recipe, **options).trials[0]

    return fit


def moved(trial):
    """How far each layer went in the last stage."""
    model = trial.model.pipeline.model
    gaps = {name: x.detach() - model.before[name] for name, x in model.named_parameters()}
    return {
        layer: torch.cat([x.flatten() for name, x in gaps.items() if name.startswith(layer)])
        for layer in ("body", "head")
    }


def steps(trial, curve):
    return [step for step, name, _ in trial.curves if name == curve]


def test_each_stage_has_its_own_losses_optimiser_and_parameters(fit):
    stages = [
        {"name": "first", "epochs": 2, "losses": ["size"], "optimizer": "sgd"},
        {"name": "second", "epochs": 1, "losses": ["cross_entropy"], "parameters": ["head"]},
    ]
    trial = fit({"lr": 0.25, "stages": stages}, losses=["cross_entropy", "size"])
    assert steps(trial, "loss.size") == [1, 2] and steps(trial, "loss.cross_entropy") == [3]
    assert not moved(trial)["body"].any()
    # A new Adam moves each weight by the inherited rate in its first step.
    assert moved(trial)["head"].abs() == pytest.approx(0.25, rel=1e-3)


@pytest.mark.parametrize("by_class", [False, True])
def test_a_late_loss_begins_a_stage(fit, by_class):
    loss = type("Late", (Size,), {"first_epoch": 5}) if by_class else Size
    late = {"use": "size", "start": 0 if by_class else 5}
    trial = fit({"epochs": 7}, loss=loss, losses=["cross_entropy", late])
    assert steps(trial, "loss.size") == [6, 7]
    assert trial.model.pipeline.model.seen == [
        ("train", range(5), ("cross_entropy",)),
        ("size", range(5, 7), ("cross_entropy", "size")),
    ]


@pytest.mark.parametrize(
    ("train", "cause"),
    [
        ({"stages": [{"name": "a", "losses": ["cross_entropi"]}]}, "Did you mean 'cross_entropy'"),
        ({"stages": [{"name": "a", "parameters": ["hed"]}]}, "Did you mean 'head'"),
        ({"stages": [{"name": "a", "epochs": 2}], "epochs": 9}, "train.epochs is 9"),
        ({"stages": [{"name": "a"}, {"name": "a"}]}, "same name"),
        ({"monitor": "apx"}, "Did you mean 'ap'"),
    ],
)
def test_bad_settings_are_refused_by_name(fit, train, cause):
    with pytest.raises(UserError, match=cause):
        fit(train)


def test_a_staged_recipe_is_changed_by_name_and_repeats_from_its_folder(mvp, folder):
    stages = "--set=model.train.stages=[{name: a, epochs: 2}, {name: b, epochs: 9, lr: 0.1}]"
    mvp("run", "quickstart", stages, "--set=model.train.stages.b.epochs=1", "--out=r")
    assert "Seed 0 chose epoch: 3" in mvp("run", "r/recipe.yaml", "--out=r").stdout


def test_clipping_rate_factors_and_a_ramp_scale_one_step(fit):
    one_step = {"epochs": 1, "optimizer": "sgd", "lr": 1.0}
    plain = moved(fit(one_step))
    clipped = torch.cat(list(moved(fit(one_step | {"clip": 0.01})).values()))
    assert clipped.norm() == pytest.approx(0.01, rel=1e-3)
    quick_head = type("Quick", (Linear,), {"rate_factors": lambda self: {"head": 3.0}})
    scaled = moved(fit(one_step, quick_head))
    assert torch.allclose(scaled["head"], 3 * plain["head"], atol=1e-6)
    assert torch.equal(scaled["body"], plain["body"])
    ramped = moved(fit(one_step, losses=[{"use": "cross_entropy", "ramp_up": 4}]))
    assert torch.allclose(ramped["head"], plain["head"] / 4, atol=1e-6)


def test_after_step_follows_each_step_and_outputs_leave_training_mode_on(fit):
    class Watching(Linear):
        def after_step(self, fitting):
            fitting.outputs()
            self.seen.append(self.head.training)

    trial = fit({"epochs": 2, "batch_size": 30}, Watching)
    assert trial.model.pipeline.model.seen[1:] == [True] * 6


def test_a_global_output_keeps_its_shape_on_many_rows(fit):
    model = fit({"epochs": 1}).model.pipeline.model
    outputs = model.evaluate(Batch.of(toy_data(rows=5000)))
    assert outputs["linear.centres"].shape == (4, 8) and outputs["logits"].shape == (5000, 4)


def test_monitor_picks_the_epoch_and_patience_waits_for_a_validation(fit):
    options = {"data": toy_data("classification"), "split": {"validation": 0.2}}
    trial = fit({"epochs": 30, "lr": 0.05, "monitor": "log_loss"}, **options)
    curve = [value for _, name, value in trial.curves if name == "validation"]
    assert max(curve) == pytest.approx(-trial.record["validation"]["log_loss"])
    rare = fit({"epochs": 30, "validate_every": 10, "patience": 2}, **options)
    assert steps(rare, "validation")[:2] == [10, 20]


def test_a_full_batch_model_never_gets_small_batches(fit):
    with pytest.raises(UserError, match="batch_size to full"):
        fit({"batch_size": 8}, type("Whole", (Linear,), {"full_batch": True}))


def test_sgd_takes_a_parameter_whose_first_gradient_comes_late(fit):
    losses = ["size", {"use": "cross_entropy", "start": 2}]
    assert moved(fit({"epochs": 4, "optimizer": "sgd"}, losses=losses))["head"].all()


def test_clusters_from_an_untrained_head_are_refused(fit):
    with pytest.raises(UserError, match="KMeansHead"):
        fit({"epochs": 2}, losses=["size"], data=toy_data("clustering"), task="clustering")


def test_the_callers_torch_settings_change_nothing(fit):
    usual = fit({"epochs": 3}).scores
    for setting in (torch.no_grad, torch.inference_mode):
        with setting():
            np.testing.assert_array_equal(fit({"epochs": 3}).scores, usual)
    torch.set_default_dtype(torch.float64)
    try:
        np.testing.assert_array_equal(fit({"epochs": 3}).scores, usual)
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_run_says_that_its_model_cannot_be_reloaded(fit):
    class Forgetful(Linear):
        def prepare(self, fitting):
            self.shift = torch.ones(4)

        def forward(self, batch):
            return {"logits": super().forward(batch)["logits"] + self.shift}

    with pytest.warns(UserWarning, match="cannot be reloaded.*shift"):
        fit({"epochs": 1}, Forgetful)
    assert not fit({"epochs": 1}).record["warnings"]


@pytest.mark.parametrize(
    ("setting", "native", "used"),
    [
        ("auto", True, "bfloat16"),
        ("auto", False, "float32"),
        ("float32", True, "float32"),
        ("bfloat16", False, "bfloat16"),
    ],
)
def test_precision_follows_the_hardware_and_only_touches_training(
    monkeypatch, setting, native, used
):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native})
    seen = set()

    def watch(layer, inputs, output):
        if isinstance(layer, nn.Linear):
            seen.add((layer.training, output.dtype))

    model = {"use": "network", "hidden": [256], "train": {"epochs": 2, "precision": setting}}
    with nn.modules.module.register_module_forward_hook(watch):
        result = mvplatform.run({"model": model}, data=toy_data())
    assert result.record.precision == used
    assert ((True, torch.bfloat16) in seen) == (used == "bfloat16")
    assert (False, torch.bfloat16) not in seen
    assert {x.dtype for x in result.trials[0].model.pipeline.model.parameters()} == {torch.float32}


@pytest.mark.slow
def test_the_variational_example_meets_its_contract(monkeypatch):
    example = Path(__file__).parents[1] / "examples/variational-teacher"
    monkeypatch.syspath_prepend(example / "src")
    module = importlib.import_module("mvplatform_variational_teacher.model")
    assert check_component(module.VariationalTeacher) == {}
    package = importlib.import_module("mvplatform_variational_teacher")
    record = mvplatform.run(example / "recipe.yaml", plugins=[package]).record
    assert record.metrics["ap"].mean > record.prior["ap"].mean + 0.02


def test_a_layer_that_a_part_thaws_later_is_trained(fit):
    class Thawing(Linear):
        def prepare(self, fitting):
            self.body.requires_grad_(False)

        def begin_epoch(self, epoch, fitting):
            self.body.requires_grad_(epoch > 0)

    assert moved(fit({"epochs": 2}, Thawing))["body"].all()


def test_a_parts_own_backward_pass_is_no_part_of_the_step(fit):
    class Probing(Size):
        def forward(self, outputs, batch):
            outputs["logits"].sum().backward(retain_graph=True)
            return super().forward(outputs, batch)

    plain, probed = (
        fit({"epochs": 2}, loss=loss, losses=["cross_entropy", "size"]) for loss in (Size, Probing)
    )
    np.testing.assert_array_equal(probed.scores, plain.scores)


def test_a_part_may_settle_its_first_epoch_in_prepare(fit):
    class Waiting(Size):
        first_epoch = property(lambda self: self.wait)

        def prepare(self, fitting):
            self.wait = len(fitting.data.views)

    trial = fit({"epochs": 4}, loss=Waiting, losses=["cross_entropy", "size"])
    assert steps(trial, "loss.size") == [4]


def test_a_fit_in_which_no_loss_starts_is_refused(fit):
    with pytest.raises(UserError, match="nothing would be trained"):
        fit({"epochs": 3}, losses=[{"use": "cross_entropy", "start": 3}])


def test_stages_without_epochs_share_the_rest_of_the_total(fit):
    stages = [{"name": "a"}, {"name": "b", "epochs": 2}, {"name": "c"}]
    seen = fit({"epochs": 7, "stages": stages}).model.pipeline.model.seen
    assert [epochs for _, epochs, _ in seen] == [range(2), range(2, 4), range(4, 7)]
    with pytest.raises(UserError, match="no epoch for the stage 'a'"):
        fit({"epochs": 3, "stages": stages})


@pytest.mark.parametrize(
    ("key", "value", "error", "advice"),
    [
        ("lr", 0.5, UserError, "would do nothing.*train.stages.a.lr or train.stages.b.lr"),
        ("stages.b.lr", 1e30, mvplatform.RunError, "Lower model.train.stages.b.lr"),
    ],
)
def test_the_rate_of_a_model_with_its_own_stages_is_changed_by_stage(key, value, error, advice):
    network = mvplatform.resolve(mvplatform.Model, "network").component
    stages = [{"name": name, "epochs": 3, "lr": 0.01} for name in "ab"]

    class Staged(network):
        name = "staged"

        class Settings(network.Settings):
            train: mvplatform.Training = mvplatform.default({"stages": stages}, "Two stages.")

    plugin = SimpleNamespace(register_models=mvplatform.hookimpl(lambda: [Staged]))
    options = {"data": toy_data("classification"), "plugins": [plugin], "seeds": [0]}
    with pytest.raises(error, match=advice):
        mvplatform.run({"model": "staged"}, set={f"model.train.{key}": value}, **options)


def test_an_untrained_head_is_found_without_an_embedding_and_behind_a_weight_of_zero(fit):
    class Unnamed(Linear):
        provides = ("logits", "linear.code")

        def forward(self, batch):
            outputs = super().forward(batch)
            return {"logits": outputs["logits"], "linear.code": outputs["embedding"]}

    class Spread(Loss):
        name = "spread"
        needs = ("linear.code",)

        def forward(self, outputs, batch):
            return outputs[self.needs[0]].var()

    options = {"data": toy_data("clustering"), "task": "clustering"}
    with pytest.raises(UserError, match="KMeansHead"):
        fit({"epochs": 2}, Unnamed, Spread, ["spread"], **options)
    Spread.needs, idle = ("logits",), [{"use": "spread", "weight": 0}]
    with pytest.raises(UserError, match="KMeansHead"):
        fit({"epochs": 2, "weight_decay": 0.1}, Linear, Spread, idle, **options)


def test_bfloat16_never_reaches_a_layers_own_forward(fit):
    class Halves(nn.Sequential):
        def forward(self, x):
            return super().forward(x).chunk(2, 1)

    class Split(Linear):
        def __init__(self, settings, shape):
            super().__init__(settings, shape)
            self.halves = Halves(nn.Linear(shape.outputs, 2 * shape.outputs))

        def forward(self, batch):
            mean, noise = self.halves(super().forward(batch)["logits"])
            assert mean.dtype == torch.float32
            return {"logits": mean + noise}

    assert fit({"epochs": 1, "precision": "bfloat16"}, Split).record["precision"] == "bfloat16"
