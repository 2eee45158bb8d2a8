"""torch's reductions as a rank's, and the two kinds that a rank does not have."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from .._errors import HcomdError
from .._http import Bytes
from ._host import HostTensors, on_host
from ._operation import Blocks, Operation

_OF_NUMBERS = {"SUM": "sum", "PRODUCT": "prod", "MIN": "min", "MAX": "max"}
_OF_FLOATS = {**_OF_NUMBERS, "AVG": "avg", "PREMUL_SUM": "sum"}
_OF_COMPLEX = {"SUM": "sum", "AVG": "avg"}
# A sum of bytes would leave a 2, which is no bool.
_OF_BOOLS = {"SUM": "max", "MAX": "max", "BOR": "max", "PRODUCT": "min", "MIN": "min", "BAND": "min"}
_BITWISE = {"BAND": np.bitwise_and, "BOR": np.bitwise_or, "BXOR": np.bitwise_xor}


@dataclass(frozen=True)
class Reduction:
    name: str
    dtype: str
    reduce: str | None
    """The rank's name for it; None if the workers must fold it themselves."""
    scale: Callable[[Bytes], object] | None = None

    @staticmethod
    def of(op: Any, dtype: torch.dtype) -> Reduction:
        name = getattr(op, "op", op).name
        # A bool as int8, since HCCL cannot reduce uint8.
        plain = "int8" if dtype == torch.bool else str(dtype.to_real()).removeprefix("torch.")
        if dtype.is_floating_point or dtype.is_complex:
            known = {} if dtype.itemsize == 1 else _OF_COMPLEX if dtype.is_complex else _OF_FLOATS
        else:
            known = _OF_BOOLS if dtype == torch.bool else _OF_NUMBERS
            if name in _BITWISE and name not in known:
                return Reduction(name, plain, None)
        if name not in known:
            raise HcomdError(f"{dtype} cannot be reduced with {name}", "UNSUPPORTED", status=422)
        if name != "PREMUL_SUM":
            return Reduction(name, plain, known[name])
        factor = float(op.__getstate__()[1])
        return Reduction(name, plain, "sum", lambda block: torch.frombuffer(block, dtype=dtype).mul_(factor))

    @property
    def needs_host(self) -> bool:
        return self.scale is not None or self.reduce is None

    def run(self, operation: Operation, op: str, inputs: Blocks, outputs: Blocks, size: int, **root: int) -> None:
        """`op` is allreduce, reduce or reducescatter, among `size` members."""
        block_bytes = max(block.size for block in inputs)
        if self.scale and block_bytes:
            inputs = [block.copy() for block in on_host(inputs)]
            for block in on_host(inputs):
                if block.size:
                    self.scale(block)
        if self.reduce:
            return operation.move(op, inputs, outputs, block_bytes, self.dtype, reduce=self.reduce, **root)
        parts = np.empty((size if outputs else 0, block_bytes), np.uint8)
        gathering = {"allreduce": "allgather", "reduce": "gather", "reducescatter": "alltoall"}[op]
        operation.move(gathering, inputs, list(parts), block_bytes, "uint8", **root)
        for output in on_host(outputs):
            _BITWISE[self.name].reduce(parts[:, : output.size], axis=0, out=output)


def sum_sparse(operation: Operation, tensor: torch.Tensor, own: torch.Tensor) -> None:
    """Gathers every member's entries, as Gloo does. `own` is `tensor`, coalesced and on the host."""
    counts = operation.gather_numbers([own._nnz()])[:, 0].tolist()
    gathered = []
    for entries in (own.indices().t(), own.values()):
        parts = HostTensors([entries.new_empty((count, *entries.shape[1:])) for count in counts])
        operation.move(
            "allgather", HostTensors([entries]).blocks, parts.blocks, max(part.size for part in parts.blocks)
        )
        gathered.append(torch.cat(parts.tensors))
    total = torch.sparse_coo_tensor(gathered[0].t(), gathered[1], own.shape, check_invariants=False)
    with torch.no_grad():
        tensor.copy_(total.coalesce())
