"""send and recv. Each is a join of two ranks, so a job that dies leaves nothing in a mailbox."""

from __future__ import annotations

import collections
import contextlib
import threading
import time

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import Store

from .._errors import HcomdError, invalid
from ._circle import Circle
from ._host import HostTensors
from ._operation import Operation
from ._rendezvous import polls
from ._work import Lane, Work

Channel = tuple[int, int, int]
"""From, to and tag. Its messages keep their order, and wait for no others."""


class PointToPoint:
    """Any thread."""

    def __init__(self, whole: Circle, own: int, store: Store) -> None:
        self._whole = whole
        self._own = own
        self._store = store
        self._lock = threading.RLock()
        self._posted: collections.Counter[Channel] = collections.Counter()
        self._lanes: dict[object, Lane] = collections.defaultdict(Lane)

    def send(self, tensor: torch.Tensor, to: int, tag: int) -> Work:
        channel = self._own, to, tag
        work = self._post(channel, HostTensors([tensor]))
        # Only a receive from any source needs this, and the worker that hosts the store may have finished.
        with contextlib.suppress(dist.DistError):
            self._store.add(self._key_of(channel), 1)
        return work

    def receive(self, tensor: torch.Tensor, source: int, tag: int) -> Work:
        return self._post((source, self._own, tag), HostTensors([tensor]))

    def receive_from_any(self, tensor: torch.Tensor, tag: int) -> Work:
        host = HostTensors([tensor])
        work = Work([tensor])

        def receive() -> None:
            posted = self._post_to_first_sender(host, tag)
            work.source = posted.source
            posted.wait()

        with self._lock:
            return self._lanes[tag].submit(work, receive)

    def close(self) -> None:
        for lane in list(self._lanes.values()):
            lane.close()

    def _key_of(self, channel: Channel) -> str:
        return "{}.{}to{}tag{}".format(self._whole.key, *channel)

    def _post_to_first_sender(self, host: HostTensors, tag: int) -> Work:
        whole = self._whole
        others = [at for at in range(len(whole.members)) if at != self._own]
        for _ in polls(time.monotonic() + whole.timeout):
            whole.require_open()
            for channel in ((source, self._own, tag) for source in others):
                sent = self._store.add(self._key_of(channel), 0)
                with self._lock:
                    if sent > self._posted[channel]:
                        return self._post(channel, host)
        ranks = [whole.members[at].rank for at in others]
        error = HcomdError(f"no worker sent tag {tag} within {whole.timeout:g} s", "TIMEOUT", ranks=ranks)
        raise whole.explain(error, "recv")

    def _post(self, channel: Channel, host: HostTensors) -> Work:
        source, to, _ = channel
        whole = self._whole
        if source == to or not (0 <= source < len(whole.members) and 0 <= to < len(whole.members)):
            raise invalid(f"rank {source} cannot send to rank {to} in a group of {len(whole.members)}")
        sender, receiver = pair = whole.members[source], whole.members[to]
        circle = Circle(whole.station, self._key_of(channel), pair, whole.timeout, whole.closing)
        sends = source == self._own
        inputs, outputs = (host.blocks, []) if sends else ([], host.blocks)

        def move(operation: Operation) -> None:
            operation.move("sendrecv", inputs, outputs, host.blocks[0].size, from_=sender.rank, to=receiver.rank)
            if not sends:
                host.write_back()

        with self._lock:
            operation = Operation(circle, self._posted[channel], "send", host.tensors[0])
            self._posted[channel] += 1
            return self._lanes[channel].submit(Work(host.tensors, source), lambda: operation.perform(move))
