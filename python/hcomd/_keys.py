"""Keys in any form that a caller has them, and as the tensors of a body."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ._arrays import Array, Tensor, as_array, is_torch
from ._errors import invalid, quote

Keys = Any
"""Integers or strings: a numpy array, a torch tensor or a list."""


def _integer(key: Any, what: str, position: int) -> int:
    if not isinstance(key, bool | np.bool_):
        try:
            if -(2**63) <= (exact := operator.index(key)) < 2**64:
                return exact
        except TypeError:
            pass
    raise invalid(f"{what}[{position}] is {quote(key)}; a key is a 64-bit integer or a string")


def _array_of_items(items: Sequence[Any], what: str) -> Array:
    # numpy by itself makes floats of large integers beside small ones, and text of integers beside strings.
    kinds = set(map(type, items))
    if kinds <= {int}:
        try:
            return np.array(items, np.int64)
        except OverflowError:
            pass
    if any(issubclass(kind, str) for kind in kinds):
        return np.array(
            [key if isinstance(key, str) else _integer(key, what, at) for at, key in enumerate(items)], object
        )
    return np.array([_integer(key, what, at) % 2**64 for at, key in enumerate(items)], np.uint64)


def key_array(keys: Keys, what: str = "keys") -> Array:
    """A vector of int32, int64 or uint64, or of objects if any key is a string."""
    if not (hasattr(keys, "__array__") or is_torch(keys)):
        if isinstance(keys, str | bytes) or not hasattr(keys, "__iter__"):
            raise invalid(f"{what} is {quote(keys)}; give a list of keys, even for one")
        return _array_of_items(list(keys), what)
    array = as_array(keys, what)
    if array.ndim != 1:
        raise invalid(f"{what} has shape {array.shape}; it must be a vector")
    if array.dtype.kind in "iu":
        return array if array.itemsize == 8 or array.dtype == np.int32 else array.astype(np.int64)
    if array.dtype.kind in "OUT" or not array.size:
        return _array_of_items(array.tolist(), what)
    raise invalid(f"{what} holds {array.dtype}; a key is a 64-bit integer or a string")


def is_mixed(keys: Array) -> bool:
    return keys.dtype.kind == "O" and not all(isinstance(key, str) for key in keys)


def key_tensors(keys: Array, name: str = "keys") -> dict[str, Tensor]:
    if keys.dtype.kind != "O":
        return {name: Tensor.of(keys, name)}
    encoded = []
    for position, key in enumerate(keys):
        try:
            encoded.append(key.encode())
        except (AttributeError, UnicodeError):
            raise invalid(f"{name}[{position}] is {quote(key)}; string keys must all be well-formed text") from None
    offsets = np.fromiter(itertools.accumulate(map(len, encoded), initial=0), np.int64)
    text = np.frombuffer(b"".join(encoded), np.uint8)
    return {"keyOffsets": Tensor.of(offsets, name), "keyBytes": Tensor.of(text, name)}


def keys_of_tensors(tensors: Mapping[str, Tensor]) -> Array:
    """uint64, or objects that are strings."""
    if "keys" in tensors:
        return tensors["keys"].to_numpy()
    text = tensors["keyBytes"].bytes().tobytes()
    offsets = tensors["keyOffsets"].to_numpy().tolist()
    return np.array([text[begin:end].decode() for begin, end in itertools.pairwise(offsets)], object)
