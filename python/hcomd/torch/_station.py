"""A worker's link to its own rank, which all its process groups share."""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Iterable, Mapping
from typing import ClassVar

from .._attachment import NotLocal
from .._client import Client
from .._errors import HcomdError
from ._arena import Arena

_WORLD_GROUP = "hccl_world_group"
_PROBE_SECONDS = 2


def client_like(model: Client, url: str, **changes: float) -> Client:
    transport = model._transport
    options = {"retries": transport.retries, "timeout": transport.timeout} | changes
    return Client([url], transport.token, ca=transport.ca, **options)  # type: ignore[arg-type]


class Station:
    """Any thread."""

    current: ClassVar[Station | None] = None

    def __init__(self, client: Client, rank: int, world_size: int) -> None:
        self.client = client
        self.rank = rank
        self.users = 0
        self._groups = {tuple(range(world_size)): _WORLD_GROUP}
        self._prober = self.impatient_client(client.urls[0])
        self.server: str | None = client.cluster()["ranks"][rank]["server_id"]
        self.arena: Arena | None = None
        """None if the rank is on another machine."""
        with contextlib.suppress(NotLocal):
            self.arena = Arena(client, rank)

    def impatient_client(self, url: str) -> Client:
        return client_like(self.client, url, retries=0, timeout=_PROBE_SECONDS)

    def require_up(self, ranks: Iterable[int]) -> None:
        """Raises only for a rank that is known to be lost, not for one that is slow."""
        lost = [self.rank] if self.arena and self.arena.has_lost_its_rank else []
        with contextlib.suppress(HcomdError):
            states = self._prober.cluster()["ranks"]
            lost += [rank for rank in ranks if states[rank]["state"] == "down"]
        if lost:
            raise HcomdError(f"rank {', '.join(map(str, lost))} is down", "RANK_UNAVAILABLE", status=503, ranks=lost)

    def group_of(self, ranks: Iterable[int]) -> str:
        """Its name depends on the ranks alone, so jobs share it and leave no more behind than there are such sets."""
        members = tuple(sorted(ranks))
        if members not in self._groups:
            name = f"torch-{hashlib.sha256(repr(members).encode()).hexdigest()[:16]}"
            self.client.group(name).create(members)
            self._groups[members] = name
        return self._groups[members]

    def departed(self, beacons: Mapping[int, str]) -> set[int]:
        """Of these ranks, those whose workers have surely let go of their beacons."""
        try:
            pinned = {pin["name"] for pin in self._prober.request("GET", "/v1/attachments")["items"]}
        except HcomdError:
            return set()
        return {rank for rank, beacon in beacons.items() if beacon not in pinned and self._is_abandoned(beacon)}

    def _is_abandoned(self, beacon: str) -> bool:
        """A rank that is slow to answer lists no pins either."""
        try:
            region = self._prober.region(beacon).describe()
        except HcomdError as error:
            return error.code == "NOT_FOUND"
        return bool(region["parts"][0]["state"] == "up" and not region["pins"])

    def acquire(self) -> None:
        self.users += 1
        Station.current = self

    def release(self) -> None:
        self.users -= 1
        if self.users > 0:
            return
        Station.current = None
        if self.arena:
            # The cluster may be what has failed, and must not hold up the worker's end.
            self.arena.close(self._prober)
        self.client.close()
        self._prober.close()


def _after_fork() -> None:
    if Station.current and Station.current.arena:
        Station.current.arena.unpin()
    Station.current = None


os.register_at_fork(after_in_child=_after_fork)
