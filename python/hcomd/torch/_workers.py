"""Python objects between the workers of any process group. They are pickled, as in torch's object collectives."""

from __future__ import annotations

import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.distributed as dist


class Workers:
    """All of a group's workers make the same calls in the same order. With no group, there is one worker."""

    def __init__(self, group: dist.ProcessGroup | None) -> None:
        self._group = group
        self.size = 1 if group is None else dist.get_world_size(group)
        self.rank = 0 if group is None else dist.get_rank(group)

    def exchange(self, outgoing: Sequence[Any]) -> list[Any]:
        """Sends each worker its item, and gives the item that each has sent here."""
        if self.size == 1:
            return list(outgoing)
        # The item that stays here is not copied.
        parcels = [b"" if to == self.rank else pickle.dumps(item, protocol=5) for to, item in enumerate(outgoing)]
        sent_sizes = [len(parcel) for parcel in parcels]
        sizes = self._all_to_all(torch.tensor(sent_sizes, device="cpu"), [1] * self.size, [1] * self.size).tolist()
        sent = torch.frombuffer(bytearray().join(parcels), dtype=torch.uint8)
        received = np.split(self._all_to_all(sent, sent_sizes, sizes).numpy(), np.cumsum(sizes[:-1]))
        return [outgoing[at] if at == self.rank else pickle.loads(parcel.data) for at, parcel in enumerate(received)]

    def gather(self, item: Any) -> list[Any]:
        """Gives every worker's item. If all are None, that takes one small collective."""
        if self.size > 1:
            any_item = torch.tensor([int(item is not None)], device=self._device())
            dist.all_reduce(any_item, group=self._group)
            if not any_item.item():
                return [None] * self.size
        return self.exchange([item] * self.size)

    def _device(self) -> torch.device:
        """NCCL and its like take only tensors on their own device."""
        kinds = [pair.partition(":")[0] for pair in dist.get_backend_config(self._group).split(",")]
        return torch.device("cpu" if "cpu" in kinds else kinds[0])

    def _all_to_all(self, sent: torch.Tensor, sent_sizes: list[int], sizes: list[int]) -> torch.Tensor:
        device = self._device()
        received = torch.empty(sum(sizes), dtype=sent.dtype, device=device)
        dist.all_to_all_single(received, sent.to(device), sizes, sent_sizes, group=self._group)
        return received.cpu()
