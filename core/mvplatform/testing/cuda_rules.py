"""What CUDA refuses and what makes the host wait for it, by the names of torch's functions."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

HOST = torch.device("cpu")
DRAWS = re.compile(
    r"rand|dropout|attention|lowrank|bernoulli|multinomial|poisson|gumbel|rrelu|gamma$|dirichlet"
    r"|(normal|uniform|exponential|cauchy|geometric)_?$"
)
"""The functions that may draw from their device's generator."""
CONSTRUCTORS = re.compile(r"(as_|new_|sparse_\w+_)?tensor$|asarray$")
"""They take their data from anywhere, and may share its memory."""
TAKE_ANY_DEVICE = re.compile(
    r"copy_$|backward$|grad$|(view|expand|reshape)_as$|tensor_split$|_?pack_padded|is_same_size$"
    r"|_has_compatible|result_type$|__deepcopy__$"
)
_NEED_NUMPY = {"numpy", "__array__"}
_HOST_ONLY = {"histogram", "histogramdd", "apply_", "map_", "to_mkldnn", "pin_memory"}
_PRODUCTS = {"matmul", "__matmul__", "__rmatmul__", "mm", "bmm", "mv", "dot", "addmm", "linear"}
_JOINS = {"stack", "cat", "hstack", "vstack"}
_READS = re.compile(
    r"(item|tolist|__(bool|int|float|index|contains|format|repr)__|equal|allclose|is_nonzero"
    r"|nonzero|argwhere|masked_select|unique(_consecutive)?|bincount)$"
)


class Call(NamedTuple):
    """One call of a torch function, and a way to ask where a tensor is."""

    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    place: Callable[[Tensor], torch.device]

    @property
    def is_indexing(self) -> bool:
        return self.name in ("__getitem__", "__setitem__")


def tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(item)


def refuse_as_cuda_would(call: Call, tensors: list[Tensor], device: torch.device) -> None:
    """Raise if this call, which has a tensor or its result on the GPU `device`, would fail."""
    name, args, kwargs, place = call
    if name in _NEED_NUMPY:
        raise TypeError(f"Cannot convert a {device} tensor to numpy. Use Tensor.cpu() first.")
    if name in _HOST_ONLY or kwargs.get("driver") in ("gelsy", "gelsd", "gelss"):
        raise RuntimeError(f"This call of {name} has no CUDA kernel.")
    if name in _PRODUCTS and not (tensors[0].is_floating_point() or tensors[0].is_complex()):
        raise RuntimeError(f"{name} has no CUDA kernel for {tensors[0].dtype}.")
    if CONSTRUCTORS.match(name) or TAKE_ANY_DEVICE.match(name):
        return
    if call.is_indexing:
        strays = _strays_in_indexing(call)
    elif any(isinstance(x, np.ndarray) and x.ndim for x in args):
        raise TypeError(f"{name} cannot combine a {device} tensor with a numpy array.")
    elif "device" in kwargs:
        strays = []
    else:
        # A single number on the host may join in, unless it is written to or joined to others.
        written = args[0] if re.fullmatch(r".*[^_]_|__i(add|sub|mul|\w*div)__", name) else None
        bound = (x for x in tensors if x.ndim or name in _JOINS or x is written or place(x) != HOST)
        strays = [x for x in bound if place(x) != device]
    if strays:
        found = " and ".join(sorted({str(place(x)) for x in tensors}))
        raise RuntimeError(
            f"Expected all tensors to be on the same device, but {name} found {found}: "
            f"one of shape {tuple(strays[0].shape)} is on {place(strays[0])}."
        )


def _strays_in_indexing(call: Call) -> list[Tensor]:
    """Indices may be on the host. Values may be too, where they are copied into a plain slice."""
    (indexed, index, *values), place = call.args, call.place
    strays = [x for x in tensors_in(index) if x.ndim and place(x) not in (HOST, place(indexed))]
    parts = index if isinstance(index, tuple) else (index,)
    if any(isinstance(x, list) or getattr(x, "ndim", 0) for x in parts):
        strays += [x for x in tensors_in(values) if x.ndim and place(x) != place(indexed)]
    return strays


def reads_back(call: Call) -> bool:
    """Whether the host needs values from the GPU, for the result or for the result's shape."""
    name, args, kwargs, place = call
    if call.is_indexing:
        indices = [x for x in tensors_in(args[1]) if place(x) != HOST]
        masks = [x for x in indices if x.dtype == torch.bool]
        # One number under one mask is filled in without counting the mask.
        fills = len(args) == 3 and not getattr(args[2], "ndim", 0) and len(indices) == 1
        return bool(masks and not fills) or any(not x.ndim for x in indices)
    if name == "repeat_interleave":
        counts = kwargs.get("repeats", args[:2][-1])
        return isinstance(counts, Tensor) and "output_size" not in kwargs
    if name == "copy_":
        return place(args[0]) == HOST
    if name == "one_hot":
        return kwargs.get("num_classes", args[1] if len(args) > 1 else -1) < 0
    if CONSTRUCTORS.match(name):
        listed = (x for x in args if isinstance(x, list | tuple))
        return any(place(x) != HOST for x in tensors_in(list(listed)))
    return bool(_READS.match(name)) or (name == "where" and len(args) + len(kwargs) == 1)
