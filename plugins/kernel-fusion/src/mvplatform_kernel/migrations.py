"""From the tensors of earlier releases to today's."""

import torch
from torch import Tensor


def migrated(tensors: dict[str, Tensor], outputs: int) -> dict[str, Tensor]:
    """Release 0.1.0 had one family, no intercepts, and a calibration of one slope and offset."""
    if "blend.influence" not in tensors:
        return tensors
    tensors = {name: x for name, x in tensors.items() if not name.endswith(".influence")}
    for name in [name for name in tensors if name.endswith(".coefficients")]:
        tensors[name.replace("coefficients", "intercept")] = torch.zeros(tensors[name].shape[1])
    if "calibration.line" in tensors:
        log_slope, offset = tensors.pop("calibration.line")
        tensors["calibration.weights"] = torch.tensor([offset, 0, log_slope.exp(), 0, 0])
        tensors["shares"] = torch.ones(1)
    else:
        tensors["centres"] = torch.eye(outputs)
    return tensors
