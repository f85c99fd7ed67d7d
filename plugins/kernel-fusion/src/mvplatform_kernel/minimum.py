"""The search for the few numbers that no closed form gives."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

MAX_STEPS = 60


def minimise(
    cost: Callable[[Tensor], Tensor], bounds: list[tuple[float, float]], device: torch.device
) -> Tensor:
    """The best point within the bounds, searched from 0."""
    from scipy.optimize import minimize

    @torch.enable_grad()
    def with_gradient(at: np.ndarray) -> tuple[float, np.ndarray]:
        point = torch.tensor(at, device=device, requires_grad=True)
        value = cost(point)
        return value.item(), torch.autograd.grad(value, point)[0].cpu().numpy()

    options = {"maxiter": MAX_STEPS, "ftol": 1e-6}
    found = minimize(with_gradient, np.zeros(len(bounds)), jac=True, bounds=bounds, options=options)
    return torch.tensor(found.x, dtype=torch.float32, device=device)
