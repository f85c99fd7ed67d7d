"""A tree of state as JSON plus safetensors. Nothing is pickled."""

from typing import Any

import numpy as np
import safetensors.torch
import torch


def pack(state: Any) -> tuple[Any, bytes]:
    """The tree with a reference in place of each tensor or array, and the file that holds those."""
    tensors: dict[str, torch.Tensor] = {}

    def visit(value: Any, path: str) -> Any:
        if isinstance(value, dict):
            return {key: visit(item, f"{path}/{key}") for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [visit(item, f"{path}/{number}") for number, item in enumerate(value)]
        if isinstance(value, np.ndarray):
            tensors[path] = torch.from_numpy(value.copy())
            return {"$array": path}
        if isinstance(value, torch.Tensor):
            # A copy, because safetensors refuses tensors that share memory.
            tensors[path] = value.detach().to("cpu", copy=True).contiguous()
            return {"$tensor": path}
        return value.item() if isinstance(value, np.generic) else value

    return visit(state, ""), safetensors.torch.save(tensors)


def unpack(tree: Any, tensors: dict[str, torch.Tensor]) -> Any:
    if isinstance(tree, list):
        return [unpack(item, tensors) for item in tree]
    if not isinstance(tree, dict):
        return tree
    if "$array" in tree:
        return tensors[tree["$array"]].numpy()
    if "$tensor" in tree:
        return tensors[tree["$tensor"]]
    return {key: unpack(item, tensors) for key, item in tree.items()}
