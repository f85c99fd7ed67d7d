"""AdamW and SGD through torch's functional interface.

The classes of `torch.optim` take the same steps, but the first one that is built spends a second
importing the compiler.
"""

from typing import Any

import torch
from torch.optim.adamw import adamw
from torch.optim.sgd import sgd

from mvplatform.components.stage import StageSettings


class FusedOptimizer:
    """Updates groups of `params`, each group at its own `lr`."""

    def __init__(self, groups: list[dict[str, Any]], settings: StageSettings) -> None:
        self.param_groups, self.settings = groups, settings
        self._state: dict[torch.Tensor, list[torch.Tensor]] = {}

    @torch.no_grad()
    def step(self) -> None:
        """A parameter that has no gradient keeps its value and its moments."""
        update = self._adamw if self.settings.optimizer == "adamw" else self._sgd
        for group in self.param_groups:
            if parameters := [x for x in group["params"] if x.grad is not None]:
                update(
                    parameters,
                    [x.grad for x in parameters],
                    lr=group["lr"],
                    weight_decay=self.settings.weight_decay,
                    maximize=False,
                    fused=True,
                )

    def zero_grad(self) -> None:
        for group in self.param_groups:
            for parameter in group["params"]:
                parameter.grad = None

    def _adamw(self, parameters: list[Any], gradients: list[Any], **shared: Any) -> None:
        for x in (x for x in parameters if x not in self._state):
            count = torch.zeros((), dtype=torch.float32, device=x.device)
            self._state[x] = [torch.zeros_like(x), torch.zeros_like(x), count]
        means, squares, counts = map(list, zip(*(self._state[x] for x in parameters), strict=True))
        shared |= {"beta1": self.settings.momentum, "beta2": self.settings.second_momentum}
        adamw(parameters, gradients, means, squares, [], counts, eps=1e-8, amsgrad=False, **shared)

    def _sgd(self, parameters: list[Any], gradients: list[Any], **shared: Any) -> None:
        momentum = self.settings.momentum
        for x in (x for x in parameters if momentum and x not in self._state):
            self._state[x] = [torch.zeros_like(x)]
        buffers = [self._state[x][0] if momentum else None for x in parameters]
        shared |= {"momentum": momentum, "dampening": 0, "nesterov": False}
        sgd(parameters, gradients, buffers, **shared)
