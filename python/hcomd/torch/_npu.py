"""NPU tensors as bytes that stay on the NPU, and the memory there through which they reach the rank."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from .._errors import HcomdError
from .._http import Bytes
from ._arena import Place
from ._host import HostTensors
from ._sharing import SharedTensor, synchronize
from ._station import Station


@dataclass(frozen=True)
class NpuBlock:
    tensor: torch.Tensor
    """Flat, of uint8."""

    @property
    def size(self) -> int:
        return self.tensor.numel()

    def __getitem__(self, span: slice) -> NpuBlock:
        return NpuBlock(self.tensor[span])


Block = Bytes | NpuBlock


def _tensor_of(block: Block) -> torch.Tensor:
    return block.tensor if isinstance(block, NpuBlock) else torch.from_numpy(block)


class NpuTensors(HostTensors):
    """Made on the caller's thread, whose stream the lane knows nothing of."""

    def __init__(self, tensors: Sequence[torch.Tensor]) -> None:
        self.tensors = list(tensors)
        self._dense = [tensor.data.resolve_conj().resolve_neg().contiguous() for tensor in tensors]
        self.blocks = [NpuBlock(each.as_strided([each.numel()], [1]).view(torch.uint8)) for each in self._dense]
        synchronize(self.tensors[0])

    def write_back(self) -> None:
        with torch.inference_mode():
            for tensor, dense in zip(self.tensors, self._dense, strict=True):
                if dense.data_ptr() != tensor.data_ptr():
                    tensor.data.copy_(dense)
        synchronize(self.tensors[0])


class NpuStaging:
    """Slots that one lane fills in turn. Sharing each tensor instead would cost two changes of the catalog a call."""

    def __init__(self, station: Station, name: str, model: torch.Tensor, slots: int, slot_bytes: int) -> None:
        self.memory = model.new_empty([slots * slot_bytes], dtype=torch.uint8)
        self.is_suspect = False
        """Set after a failure: a job may still write a slot, or the rank may have restarted."""
        self._share: Callable[[], SharedTensor] = lambda: SharedTensor(
            station.client, name, self.memory, ranks=[station.rank]
        )
        self._shared = self._share()
        self._starts = itertools.cycle(range(0, slots * slot_bytes, slot_bytes))

    def next_slot(self) -> int:
        """Gives its offset."""
        if self.is_suspect:
            self._shared.close()
            self._shared, self.is_suspect = self._share(), False
        return next(self._starts)

    def place_at(self, offset: int) -> Place:
        return Place(self._shared.region.name, offset, self._shared.generation)

    def pack(self, blocks: Sequence[Block], block_bytes: int, offset: int) -> None:
        """A short block is padded with zeros."""
        with torch.inference_mode():
            for at, block in enumerate(blocks):
                slot = self.memory[offset + at * block_bytes :][:block_bytes]
                slot[: block.size].copy_(_tensor_of(block))
                if block.size < block_bytes:
                    slot[block.size :].zero_()
        synchronize(self.memory)

    def unpack(self, blocks: Sequence[Block], block_bytes: int, offset: int) -> None:
        with torch.inference_mode():
            for at, block in enumerate(blocks):
                _tensor_of(block).copy_(self.memory[offset + at * block_bytes :][: block.size])
        synchronize(self.memory)

    def close(self) -> None:
        # What cannot be dropped now is swept by the next worker on this rank.
        with contextlib.suppress(HcomdError):
            self._shared.close()
