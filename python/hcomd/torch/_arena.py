"""Memory that a worker shares with its rank: attachable regions, cut into blocks."""

from __future__ import annotations

import bisect
import collections
import contextlib
import itertools
import threading
import time
import uuid
import weakref
from dataclasses import dataclass

import numpy as np

from .._client import Client
from .._errors import HcomdError
from .._http import Bytes

_SEGMENT_BYTES = 16 << 20
_ALIGNMENT = 64
# A segment's first byte, once it has been attached. One that has it and no pin has lost its worker.
_WAS_ATTACHED = 1
_COMPANION = "with-"


def address_of(data: Bytes) -> int:
    return int(data.__array_interface__["data"][0])


def companion_of(beacon: str, suffix: str) -> str:
    """The name of a further region of the worker's, which is swept with its beacon."""
    return f"{_COMPANION}{beacon}-{suffix}"


@dataclass(frozen=True)
class Place:
    region: str
    offset: int
    generation: str | None


class _Segment:
    def __init__(self, client: Client, rank: int, name: str, size: int) -> None:
        self.region = client.region(name)
        self.region.create(_ALIGNMENT + size, ranks=[rank], attachable=True)
        try:
            self.attachment = self.region.attach()
        except BaseException:
            self.region.drop()
            raise
        self.memory = self.attachment.memory
        self.memory[0] = _WAS_ATTACHED
        self.address = address_of(self.memory)
        self.free = [(_ALIGNMENT, self.memory.size)]

    def take(self, size: int) -> int | None:
        for at, (begin, end) in enumerate(self.free):
            if end - begin >= size:
                self.free[at : at + 1] = [(begin + size, end)] if end - begin > size else []
                return begin
        return None

    def give_back(self, begin: int, end: int) -> None:
        first = last = bisect.bisect(self.free, (begin, end))
        if first > 0 and self.free[first - 1][1] == begin:
            first -= 1
            begin = self.free[first][0]
        if last < len(self.free) and self.free[last][0] == end:
            end = self.free[last][1]
            last += 1
        self.free[first:last] = [(begin, end)]

    def drop(self, client: Client) -> None:
        self.attachment.close()
        # What cannot be dropped now is swept by the next worker on this rank.
        with contextlib.suppress(HcomdError):
            client.region(self.region.name).drop()


class Arena:
    """Any thread. Raises NotLocal if the rank is on another machine."""

    def __init__(self, client: Client, rank: int) -> None:
        self._client = client
        self._rank = rank
        self._prefix = f"torch-rank{rank}-"
        self._names = map(f"{self._prefix}{uuid.uuid4().hex[:16]}-{{}}".format, itertools.count())
        self._lock = threading.Lock()
        # The garbage collector may free a block on a thread that holds the lock, so freeing takes none.
        self._freed: collections.deque[tuple[_Segment, int, int]] = collections.deque()
        self._held_back: list[tuple[float, object]] = []
        self._sweep()
        self._segments = [_Segment(client, rank, next(self._names), _SEGMENT_BYTES)]
        self.beacon = self._segments[0].region.name
        """A region that is pinned for as long as this worker lives."""

    @property
    def has_lost_its_rank(self) -> bool:
        return not self._segments or self._segments[0].attachment.is_orphaned

    def allocate(self, size: int) -> Bytes:
        """The block is free again once the array and all its views are gone."""
        rounded = max(_ALIGNMENT, size + -size % _ALIGNMENT)
        with self._lock:
            self._held_back = [held for held in self._held_back if held[0] > time.monotonic()]
            while self._freed:
                segment, *span = self._freed.popleft()
                segment.give_back(*span)
            segment, offset = self._take(rounded)
        # Not a slice, whose own views would refer past it to the whole segment.
        block = np.frombuffer(segment.memory.data[offset : offset + size], np.uint8)
        freeing = weakref.finalize(block, self._freed.append, (segment, offset, offset + rounded))
        freeing.atexit = False  # type: ignore[misc]
        return block

    def hold_back(self, blocks: object, seconds: float) -> None:
        """For blocks that a job may still write, since its answer never came."""
        with self._lock:
            self._held_back.append((time.monotonic() + seconds, blocks))

    def place_of(self, data: Bytes) -> Place | None:
        address = address_of(data)
        for segment in self._segments:
            if 0 <= address - segment.address < segment.memory.size:
                return Place(segment.region.name, address - segment.address, segment.attachment.generation)
        return None

    def unpin(self) -> None:
        """In a forked child, whose pins would make a dead parent seem alive."""
        for segment in self._segments:
            segment.attachment.close()

    def close(self, client: Client) -> None:
        """Blocks that are in use stay mapped, as ordinary memory."""
        segments, self._segments = self._segments, []
        for segment in segments:
            segment.drop(client)

    def _take(self, size: int) -> tuple[_Segment, int]:
        for segment in self._segments:
            if (offset := segment.take(size)) is not None:
                return segment, offset
        idle = [segment for segment in self._segments[1:] if segment.free == [(_ALIGNMENT, segment.memory.size)]]
        self._segments = [segment for segment in self._segments if segment not in idle]
        for segment in idle:
            segment.drop(self._client)
        # A cluster has room for 1,024 regions, so they grow with the arena.
        least = max(_SEGMENT_BYTES, sum(segment.memory.size for segment in self._segments) // 4)
        segment = _Segment(self._client, self._rank, next(self._names), max(size, least))
        self._segments = [*self._segments, segment]
        segment.take(size)
        return segment, _ALIGNMENT

    def _sweep(self) -> None:
        """Drops the segments that killed workers have left on this rank, and every companion without its beacon."""
        names = [region["name"] for region in self._client.regions()]
        in_use = [name for name in names if name.startswith(self._prefix) and not self._is_left(name)]
        kept = tuple(companion_of(name, "") for name in in_use)
        for name in names:
            if name.startswith((self._prefix, _COMPANION + self._prefix)) and not (
                name in in_use or name.startswith(kept)
            ):
                # Another worker may be sweeping too.
                with contextlib.suppress(HcomdError):
                    self._client.region(name).drop()

    def _is_left(self, name: str) -> bool:
        region = self._client.region(name)
        try:
            if region.describe()["parts"][0]["state"] == "lost":
                return True
            return bool(region.read(self._rank, 0, 1)[0] == _WAS_ATTACHED and not region.describe()["pins"])
        except HcomdError:
            return False
