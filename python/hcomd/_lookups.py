"""What a table's lookup and a lookup of features share."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from . import _safetensors
from ._arrays import Tensor
from ._http import Reply

Floats = NDArray[np.float32]
Missing = Literal["error", "zeros", "init", "skip"]
Unavailable = Literal["error", "zeros"]


@dataclass
class Lookup:
    vectors: Floats
    found: NDArray[np.bool_]
    """Whether each key has a row."""
    unavailable_ranks: list[int]
    """The ranks whose keys gave zeros, with `unavailable="zeros"`."""
    table_ids: list[str] | None
    """The tables that answered; None past `headerTableIds`. Pass them to a later call to make it conditional."""


def widened(vectors: Tensor) -> Floats:
    return vectors.to_numpy().astype(np.float32, copy=False)


def vectors_of(reply: Reply) -> Floats:
    return widened(_safetensors.decode(reply.body)[0]["vectors"])


def details_of(key_count: int, reply: Reply) -> Lookup:
    tensors, metadata = _safetensors.decode(reply.body)
    ids = reply.headers.get("hcomd-table-id")
    return Lookup(
        widened(tensors["vectors"]),
        tensors["found"].to_numpy() if "found" in tensors else np.ones(key_count, np.bool_),
        json.loads(metadata.get("unavailableRanks", "[]")),
        ids.split(",") if ids else None,
    )
