"""How the workers of a new process group find each other's ranks, through torch's store."""

from __future__ import annotations

import hashlib
import json
import os
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from torch._C._distributed_c10d import Store

from .._client import Client
from .._errors import HcomdError, invalid
from ._station import Station, client_like

_LONGEST_PAUSE_SECONDS = 0.02


def polls(deadline: float) -> Iterator[None]:
    """A store's own wait cannot be interrupted, and does not say who is missing."""
    pause = 0.0005
    yield
    while time.monotonic() < deadline:
        time.sleep(pause := min(pause * 1.5, _LONGEST_PAUSE_SECONDS))
        yield


@dataclass(frozen=True)
class Member:
    worker: int
    """torch's global rank."""
    rank: int
    """hcomd's."""
    url: str
    server: str | None
    beacon: str | None


def _choices(client: Client, worker: int) -> tuple[list[tuple[int, str] | None], list[str]]:
    """The rank and URL that each rule gives this worker, best rule first, and the URLs of the whole cluster.

    A launcher gives all its workers one environment, so they cannot all take the first URL.
    """
    urls = client.urls
    cluster = client_like(client, urls[0]).cluster()
    first, ranks = cluster["rank"], cluster["ranks"]
    choices: list[tuple[int, str] | None] = [(first, urls[0]), None, None]
    local = int(os.environ["LOCAL_RANK"]) if "LOCAL_RANK" in os.environ else None
    if len(urls) > 1:
        for rule, at in enumerate((worker, local), 1):
            if at is not None and at < len(urls):
                choices[rule] = client_like(client, urls[at]).cluster()["rank"], urls[at]
    elif local is not None:
        beside = [rank for rank in ranks[first:] if rank["server_id"] == ranks[first]["server_id"]]
        for rule, (among, at) in enumerate(((beside, local), (ranks[first:], worker)), 1):
            if at < len(among):
                choices[rule] = among[at]["rank"], among[at]["url"]
    return choices, [rank["url"] for rank in ranks]


class Rendezvous:
    def __init__(self, store: Store, workers: Sequence[int], own: int, timeout: float) -> None:
        self._store = store
        self._workers = workers
        self._own = own
        self._timeout = timeout
        self._deadline = time.monotonic() + timeout

    def meet(self, client: Client) -> tuple[str, Station, list[Member]]:
        """Gives an id that no other group has had, an acquired station, and the members in torch's order."""
        station = Station.current
        if station:
            client = station.client
        worker = self._workers[self._own]
        group_id, hellos = self._greet(_outcome_of(lambda: _choices(client, worker)))
        choices, clusters = zip(*self._values_of(hellos), strict=True)
        if others := [worker for worker, urls in zip(self._workers, clusters, strict=True) if urls != clusters[0]]:
            raise invalid(f"the HCOMD_URL of worker {others[0]} is of another cluster than worker {self._workers[0]}'s")
        chosen = self._choose(choices)

        def settle() -> tuple[str | None, str | None]:
            nonlocal station
            rank, url = chosen[self._own]
            station = station or Station(client_like(client, url), rank, len(clusters[0]))
            station.acquire()
            return station.server, station.arena.beacon if station.arena else None

        try:
            homes = self._values_of(self._gather(group_id, _outcome_of(settle)))
        except BaseException:
            if station:
                station.release()
            raise
        assert station
        each = zip(self._workers, chosen, homes, strict=True)
        return group_id, station, [Member(worker, rank, url, *home) for worker, (rank, url), home in each]

    def _choose(self, choices: Sequence[Sequence[Any]]) -> Sequence[tuple[int, str]]:
        """By the first rule that gives each worker a rank to itself."""
        for chosen in zip(*choices, strict=True):
            if all(chosen) and len({rank for rank, _ in chosen}) == len(chosen):
                return chosen
        firsts = [rules[0][0] for rules in choices]
        shared = max(firsts, key=firsts.count)
        sharers = [worker for worker, rank in zip(self._workers, firsts, strict=True) if rank == shared]
        raise invalid(
            f"workers {sharers} all have rank {shared} as their HCOMD_URL, but each needs a rank to itself; "
            "give each its own, or all a list with a URL for each, and start as many ranks as workers"
        )

    def _greet(self, hello: object) -> tuple[str, list[Any]]:
        """The store may hold an earlier run's keys. So all must vouch for one digest, which covers a nonce of each."""
        self._store.set(f"hello/{self._own}", json.dumps([uuid.uuid4().hex, hello]))
        digest = ""
        for _ in polls(self._deadline):
            hellos = self._read("hello")
            absent = [at for at, text in enumerate(hellos) if text is None]
            if digest != (digest := hashlib.sha256(repr(hellos).encode()).hexdigest()[:24]):
                self._store.set(f"seen/{self._own}", digest)
            absent = absent or [at for at, seen in enumerate(self._read("seen")) if seen != digest]
            if not absent:
                return digest, [json.loads(text or "")[1] for text in hellos]
        raise self._timed_out(absent)

    def _gather(self, topic: str, item: object) -> list[Any]:
        self._store.set(f"{topic}/{self._own}", json.dumps(item))
        for _ in polls(self._deadline):
            items = self._read(topic)
            if None not in items:
                return [json.loads(text or "") for text in items]
        raise self._timed_out([at for at, text in enumerate(items) if text is None])

    def _read(self, topic: str) -> list[str | None]:
        keys = [f"{topic}/{at}" for at in range(len(self._workers))]
        if not self._store.check(keys):
            marks = ["" if self._store.check([key]) else None for key in keys]
            # The last key may have come between the two checks.
            if None in marks:
                return marks
        return [text.decode() for text in self._store.multi_get(keys)]

    def _values_of(self, outcomes: Sequence[Any]) -> list[Any]:
        """One worker's failure is raised on all."""
        for worker, outcome in zip(self._workers, outcomes, strict=True):
            if "code" in outcome:
                raise HcomdError(f"worker {worker} cannot use its rank: {outcome['detail']}", outcome["code"])
        return [outcome["value"] for outcome in outcomes]

    def _timed_out(self, absent: Sequence[int]) -> HcomdError:
        workers = ", ".join(str(self._workers[at]) for at in absent)
        return HcomdError(f"the worker of torch rank {workers} did not come within {self._timeout:g} s", "TIMEOUT")


def _outcome_of(attempt: Callable[[], object]) -> object:
    try:
        return {"value": attempt()}
    except HcomdError as error:
        return {"code": error.code, "detail": error.detail}
