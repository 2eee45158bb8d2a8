"""Tensors of any device and layout, as bytes on the host."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

import torch

from .._arrays import Tensor
from .._errors import HcomdError, invalid
from .._http import Bytes
from ._arena import address_of

if TYPE_CHECKING:
    from ._npu import Block


def on_host(blocks: Sequence[Block]) -> Sequence[Bytes]:
    """For those that are known to be."""
    return cast("Sequence[Bytes]", blocks)


class HostTensors:
    """Made on the caller's thread, so that a copy from a device follows what the caller has queued there."""

    def __init__(self, tensors: Sequence[torch.Tensor]) -> None:
        if any(tensor.layout != torch.strided for tensor in tensors):
            raise HcomdError("only all_reduce takes a sparse tensor", "UNSUPPORTED", status=422)
        self.tensors = list(tensors)
        # Only the bytes matter here, and `Tensor` knows fewer dtypes than torch.
        self.blocks: Sequence[Block] = [Tensor("uint8", (tensor.nbytes,), tensor).bytes() for tensor in tensors]

    def split(self, sizes: Sequence[int]) -> list[Block]:
        """Of the one tensor."""
        edges = itertools.accumulate(sizes, initial=0)
        return [self.blocks[0][begin:end] for begin, end in itertools.pairwise(edges)]

    def split_evenly(self, count: int) -> list[Block]:
        if self.tensors[0].numel() % count:
            raise invalid(f"a tensor of {self.tensors[0].numel()} elements cannot be split among {count} workers")
        return self.split([self.blocks[0].size // count] * count)

    def write_back(self) -> None:
        """For the blocks that are copies."""
        for tensor, block in zip(self.tensors, on_host(self.blocks), strict=True):
            if block.size and not (tensor.is_cpu and address_of(block) == tensor.data_ptr()):
                # Through `data`, as autograd must no more see this write than it sees the others.
                with torch.inference_mode(tensor.is_inference()):
                    tensor.data.copy_(torch.frombuffer(block, dtype=tensor.dtype).view(tensor.shape))
