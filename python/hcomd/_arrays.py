"""numpy arrays, torch tensors and lists, as bytes with a dtype. It never imports torch unasked."""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import HcomdError, invalid, quote
from ._http import Bytes

Array = NDArray[Any]
ArrayLike = Any
"""A numpy array, a torch tensor on any device, or lists of numbers."""

# By the name that numpy and torch give it: its name in safetensors, and its bytes.
DTYPES: dict[str, tuple[str, int]] = {
    "bool": ("BOOL", 1),
    **{f"int{bits}": (f"I{bits}", bits // 8) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (f"U{bits}", bits // 8) for bits in (8, 16, 32, 64)},
    **{f"float{bits}": (f"F{bits}", bits // 8) for bits in (16, 32, 64)},
    "bfloat16": ("BF16", 2),
    "complex64": ("C64", 8),
    "float8_e4m3fn": ("F8_E4M3", 1),
    "float8_e4m3fnuz": ("F8_E4M3FNUZ", 1),
    "float8_e5m2": ("F8_E5M2", 1),
    "float8_e5m2fnuz": ("F8_E5M2FNUZ", 1),
    "float8_e8m0fnu": ("F8_E8M0", 1),
}
_NUMPY_DTYPES = {name: np.dtype(name) for name in DTYPES if not name.startswith(("bfloat", "float8"))}
# `dtype.name` is worked out in Python at each use.
_NUMPY_NAMES = {dtype: name for name, dtype in _NUMPY_DTYPES.items()}


def is_torch(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def as_array(value: ArrayLike, what: str) -> Array:
    """No copy where numpy can view it. bfloat16 is widened, which is exact."""
    if is_torch(value):
        return Tensor.of(value, what).to_numpy()
    try:
        return np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise invalid(f"{what} is not an array: {error}") from None


def floats_of(value: ArrayLike, what: str) -> Tensor:
    tensor = Tensor.of(value, what)
    if tensor.dtype.startswith(("int", "uint", "bool")):
        return Tensor.of(tensor.to_numpy().astype(np.float64), what)
    return tensor


def counts_of(value: ArrayLike, what: str) -> Array:
    """Lengths or offsets, in a dtype that a rank takes."""
    counts = as_array(value, what)
    if counts.size and counts.dtype.kind not in "iu":
        raise invalid(f"{what} holds {counts.dtype}; it must hold integers")
    return counts if counts.dtype.kind in "iu" and counts.itemsize >= 4 else counts.astype(np.int64)


def bytes_of(value: bytes | bytearray | memoryview | ArrayLike, what: str) -> memoryview:
    if isinstance(value, bytes | bytearray):
        return memoryview(value)
    if isinstance(value, list | tuple):
        raise invalid(f"{what} is a list, which does not say what its bytes are; give bytes, an array or a tensor")
    return Tensor.of(value, what).bytes().data


class _TensorBytes:
    """What numpy views a torch tensor through. After `numpy()` its storage could never be resized, as FSDP does."""

    def __init__(self, tensor: Any) -> None:
        torch = sys.modules["torch"]
        dense = tensor.detach().cpu().to_dense().resolve_conj().resolve_neg().contiguous()
        if type(dense) is not torch.Tensor or dense._is_zerotensor():
            # It may have no memory of its own.
            dense = torch.empty(dense.shape, dtype=dense.dtype, device="cpu").copy_(dense)
        # This raises if its storage has been freed.
        self._tensor = flat = dense.as_strided((dense.numel(),), (1,))
        data = (flat.data_ptr(), False) if flat.nbytes else bytearray()
        self.__array_interface__ = {"version": 3, "typestr": "|u1", "shape": (flat.nbytes,), "data": data}


@dataclass
class Tensor:
    dtype: str
    shape: tuple[int, ...]
    source: Any
    """A numpy array or a torch tensor with these elements, or just their bytes."""

    @staticmethod
    def of(value: ArrayLike, what: str) -> Tensor:
        """Copies nothing yet."""
        if is_torch(value):
            if hasattr(value, "full_tensor"):
                raise invalid(f"{what} is sharded over workers; give its full_tensor()")
            if value.is_meta:
                raise invalid(f"{what} is on the meta device, so it has no values")
            dtype = str(value.dtype).removeprefix("torch.")
        else:
            value = as_array(value, what)
            dtype = _NUMPY_NAMES.get(value.dtype) or value.dtype.name
        if dtype not in DTYPES:
            raise invalid(f"{what} is {quote(value)}, of dtype {dtype}; it must be one of {', '.join(DTYPES)}")
        return Tensor(dtype, tuple(value.shape), value)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * DTYPES[self.dtype][1]

    def bytes(self) -> Bytes:
        """Row-major and little-endian: a view if it lies so on the host already, else a copy."""
        source = self.source
        if isinstance(source, np.ndarray):
            if source.dtype.byteorder == ">":
                source = source.astype(source.dtype.newbyteorder("<"))
            return np.ascontiguousarray(source).reshape(-1).view(np.uint8)
        return np.asarray(_TensorBytes(source))

    def to_numpy(self) -> Array:
        """bfloat16 is widened to float32."""
        if self.dtype == "bfloat16":
            wide = self.bytes().view(np.uint16).astype(np.uint32)
            wide <<= 16
            return wide.view(np.float32).reshape(self.shape)
        if self.dtype not in _NUMPY_DTYPES:
            raise HcomdError(f"numpy has no dtype {self.dtype}; use torch for it", "UNSUPPORTED", status=422)
        return self._aligned_bytes().view(_NUMPY_DTYPES[self.dtype]).reshape(self.shape)

    def to_torch(self) -> Any:
        import torch

        dtype = getattr(torch, self.dtype)
        if not self.nbytes:
            return torch.empty(self.shape, dtype=dtype)
        # The array between the tensor and a map keeps the map from being closed under it.
        return torch.frombuffer(self._aligned_bytes(), dtype=dtype).reshape(self.shape)

    def _aligned_bytes(self) -> Bytes:
        """A file may put a tensor at any byte."""
        data = self.bytes()
        return data if data.view(f"u{DTYPES[self.dtype][1]}").flags.aligned else data.copy()
