"""From the `train` settings to stages, each with its optimiser."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import TYPE_CHECKING

import torch
from torch import nn

from mvplatform.components.stage import Stage, StageSettings
from mvplatform.errors import UserError, choices
from mvplatform.training.optimizers import FusedOptimizer

if TYPE_CHECKING:
    from mvplatform.training.gradient import GradientModel


def plan_stages(model: GradientModel) -> list[Stage]:
    """The listed stages, each cut again wherever a part of the model starts late."""
    starts = {name: max(x.first_epoch, x.settings.start) for name, x in model.losses.items()}
    late = {part.first_epoch: getattr(part, "name", type(part).__name__) for part in model.parts()}
    late |= {epoch: name for name, epoch in starts.items()}
    stages, begin = [], 0
    for settings in model.settings.train.listed():
        end = begin + settings.epochs
        for first, last in pairwise([begin, *sorted(x for x in late if begin < x < end), end]):
            losses = tuple(
                x for x in starts if x in (settings.losses or starts) and starts[x] <= first
            )
            name = settings.name if first == begin else late[first]
            stages.append(Stage(name, range(first, last), losses, settings, first > begin))
        for name in settings.parameters or ():
            if not _named(model, name):
                layers = {key.partition(".")[0] for key, _ in model.named_parameters()}
                raise UserError(
                    f"The stage {settings.name!r} trains {name!r}, which the model {model.name!r} "
                    f"does not have. {choices(name, layers)}"
                )
        begin = end
    if not any(stage.losses for stage in stages):
        raise UserError(
            f"No loss of the model {model.name!r} starts within its {begin} epochs, so nothing "
            "would be trained. Raise model.train.epochs, or lower a loss's `start`."
        )
    return stages


def _named(module: nn.Module, name: str) -> list[nn.Parameter]:
    found = module.named_parameters(remove_duplicate=False)
    return [x for key, x in found if not name or f"{key}.".startswith(f"{name}.")]


class Optimizer:
    """The optimiser, schedule and clipping of one listed stage."""

    def __init__(self, model: GradientModel, settings: StageSettings) -> None:
        self.model, self.settings = model, settings
        trained = {x for name in settings.parameters or [""] for x in _named(model, name)}
        # Also those that need no gradient now, since a part may thaw them in a later epoch.
        self.parameters = [x for x in model.parameters() if x in trained]
        self._frozen = [x for x in model.parameters() if x not in trained and x.requires_grad]
        factors = dict.fromkeys(self.parameters, 1.0)
        for part in model.parts():
            for name, factor in part.rate_factors().items():
                factors |= {x: factor for x in _named(part, name) if x in factors}
        groups = [
            {"params": [x for x in factors if factors[x] == factor], "lr": settings.lr * factor}
            for factor in dict.fromkeys(factors.values())
        ]
        if not groups:
            raise UserError(f"The stage {settings.name!r} has no parameter to train.")
        self._optimizer = FusedOptimizer(groups, settings)
        self._rates = [group["lr"] for group in self._optimizer.param_groups]

    @contextmanager
    def epoch(self, number: int) -> Iterator[None]:
        """Training mode at the rate of this epoch of the stage, with the other layers frozen."""
        angle = math.pi * number / self.settings.epochs
        share = (1 + math.cos(angle)) / 2 if self.settings.schedule == "cosine" else 1
        share *= min(1, (number + 1) / (self.settings.lr_warm_up + 1))
        share *= self.settings.lr_decay**number
        for group, rate in zip(self._optimizer.param_groups, self._rates, strict=True):
            group["lr"] = rate * share
        self.model.train()
        frozen = {x.requires_grad_(False) for x in self._frozen}
        for layer in self.model.modules() if frozen else ():
            if getattr(layer, "track_running_stats", False) and layer.weight in frozen:
                layer.eval()
        try:
            yield
        finally:
            for parameter in frozen:
                parameter.requires_grad_(True)

    def step(self, loss: torch.Tensor) -> None:
        self._optimizer.zero_grad()  # A part may have called `backward` for its own ends.
        loss.backward()
        if self.settings.clip:
            nn.utils.clip_grad_norm_(self.parameters, self.settings.clip)
        self._optimizer.step()
        self._optimizer.zero_grad()
