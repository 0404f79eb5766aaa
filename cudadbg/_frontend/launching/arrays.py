"""One description for NumPy, CuPy and PyTorch arrays. None of the last two is ever imported here."""

from __future__ import annotations

import functools
import math
import sys
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

_OVERLAP_EFFORT = 100_000


@dataclass
class Array:
    owner: Any  # keeps the memory alive
    address: int
    # The array itself if it is in host memory. For one in device memory it only has the right shape, strides and
    # address, and must never be read.
    layout: NDArray[Any]
    dtype: np.dtype[Any]
    element: str  # the name of `dtype`, or of a type that NumPy lacks, such as "bfloat16"
    on_device: bool

    def __repr__(self) -> str:  # the default one would read `layout`
        return f"<{self.element} array of shape {self.layout.shape}>"

    def overlaps(self, other: Array) -> bool:
        try:
            return bool(np.shares_memory(self.layout, other.layout, max_work=_OVERLAP_EFFORT))  # type: ignore[arg-type]
        except np.exceptions.TooHardError:
            return True


def as_array(value: object) -> Array | None:
    if isinstance(value, np.ndarray):
        plain = np.asarray(value)
        return Array(value, plain.__array_interface__["data"][0], plain, plain.dtype, _name(plain.dtype), False)
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        return _from_tensor(value.detach())
    interface = getattr(value, "__cuda_array_interface__", None)
    if interface is None:
        return None
    dtype = getattr(value, "dtype", None)
    dtype = dtype if isinstance(dtype, np.dtype) else np.dtype(interface["typestr"])
    address, read_only = interface["data"]
    layout = _layout(address, tuple(interface["shape"]), interface.get("strides"), dtype, read_only)
    return Array(value, address, layout, dtype, _name(dtype), True)


@functools.lru_cache
def _name(dtype: np.dtype[Any]) -> str:
    return dtype.name  # which NumPy works out anew each time


def _from_tensor(tensor: Any) -> Array | None:
    dense = str(tensor.layout) == "torch.strided" and not tensor.is_conj() and not tensor.is_neg()
    if not dense or tensor.device.type not in ("cpu", "cuda"):
        return None
    element, size = str(tensor.dtype).removeprefix("torch."), tensor.element_size()
    dtype = np.dtype(element if element in np.sctypeDict else f"u{size}")
    strides = tuple(size * stride for stride in tensor.stride())
    layout = _layout(tensor.data_ptr(), tuple(tensor.shape), strides, dtype, False)
    return Array(tensor, tensor.data_ptr(), layout, dtype, element, tensor.device.type == "cuda")


def _layout(
    address: int, shape: tuple[int, ...], strides: tuple[int, ...] | None, dtype: np.dtype[Any], read_only: bool
) -> NDArray[Any]:
    if math.prod(shape) == 0:
        return np.empty(shape, dtype)
    interface = {"data": (address, read_only), "shape": shape, "strides": strides, "typestr": f"|V{dtype.itemsize}"}
    return np.asarray(SimpleNamespace(__array_interface__={**interface, "version": 3})).view(dtype)


def packed_on_device(array: Array) -> Array | None:
    """A copy in C order, made by the array's own library; None if that is not one we know."""
    if hasattr(array.owner, "contiguous"):
        return as_array(array.owner.contiguous())
    if type(array.owner).__module__.partition(".")[0] == "cupy":
        return as_array(array.owner.copy(order="C"))
    return None
