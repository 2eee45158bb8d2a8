"""Some workers that join collectives together, and the wait for one such join."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Sequence

from .._errors import HcomdError, no_answer
from .._fields import Json
from .._http import Bytes
from .._join import join_call
from .._transport import Exchange
from ._rendezvous import Member
from ._station import Station

# The limit `jobTimeoutMs`.
LONGEST_JOIN_SECONDS = 3600
# The rank's own deadline comes first, as it knows whom to name.
_SLACK_SECONDS = 2.5
_FIRST_CHECK_SECONDS = 0.25
_LONGEST_CHECK_SECONDS = 2


class Circle:
    def __init__(
        self, station: Station, key: str, members: Sequence[Member], timeout: float, closing: threading.Event
    ) -> None:
        self.station = station
        self.key = key
        self.members = members
        self.timeout = timeout
        self.closing = closing
        self.order = sorted(range(len(members)), key=lambda at: members[at].rank)
        """A group of hcomd's is in ascending order of rank, whatever torch's is."""

    def require_open(self) -> None:
        if self.closing.is_set():
            raise HcomdError("the process group has been destroyed", "CANCELLED")

    def check_on(self, suspects: set[int]) -> set[int]:
        """While waiting. Raises for a worker that is found gone twice: once may be after it has done its part."""
        self.require_open()
        gone = self.station.departed({member.rank: member.beacon for member in self.members if member.beacon})
        if ranks := sorted(gone & suspects):
            detail = f"the worker on rank {', '.join(map(str, ranks))} has ended, or destroyed its process group"
            raise HcomdError(detail, "RANK_UNAVAILABLE", ranks=ranks)
        return gone

    def explain(self, error: HcomdError, operation: str) -> HcomdError:
        """A rank's error speaks of hcomd's ranks, which need not be torch's."""
        blamed = [
            f"torch rank {each.worker} is on rank {each.rank}" for each in self.members if each.rank in error.ranks
        ]
        error.detail = f"{operation}: {error.detail}" + (f" ({', '.join(blamed)})" if blamed else "")
        return error


class Join:
    """A join that has been sent. It ends with `finish` or `abandon`."""

    def __init__(self, circle: Circle, key: str, fields: Json, data: memoryview | None) -> None:
        self._circle = circle
        self._request = key, fields, data
        self._deadline = time.monotonic() + circle.timeout
        self._exchange: Exchange | None = self._send()
        self.was_answered = False
        """Once the rank has answered, be it with an error, the job writes no more."""

    def finish(self) -> Bytes:
        while True:
            try:
                return self._receive()
            except HcomdError as error:
                self.was_answered = error.from_rank
                if not error.from_rank and not error.ranks and error.code == "RANK_UNAVAILABLE":
                    error.ranks = [self._circle.station.rank]
                is_early = self._circle.timeout > LONGEST_JOIN_SECONDS and time.monotonic() < self._deadline - 1
                if not (is_early and error.code == "TIMEOUT" and error.outcome in (None, "none")):
                    raise
            # torch's timeout is longer than a join's can be. The round is free again after `failedJoinMs`.
            self._circle.closing.wait(_FIRST_CHECK_SECONDS)
            self._circle.require_open()
            self._exchange, self.was_answered = self._send(), False

    def abandon(self) -> None:
        if self._exchange:
            self._exchange.abandon()

    def _send(self) -> Exchange:
        key, fields, data = self._request
        station = self._circle.station
        group = station.group_of(member.rank for member in self._circle.members)
        seconds = max(0.001, min(self._deadline - time.monotonic(), LONGEST_JOIN_SECONDS))
        call = join_call(key, {**fields, "group": group, "timeout_ms": math.ceil(seconds * 1000)}, data)
        transport = station.client._transport
        try:
            return transport.begin(transport.address, call)
        except HcomdError as error:
            error.ranks = [station.rank]
            raise

    def _receive(self) -> Bytes:
        assert self._exchange
        pause = _FIRST_CHECK_SECONDS
        suspects: set[int] = set()
        while not self._exchange.connection.has_input(pause):
            if time.monotonic() > self._deadline + _SLACK_SECONDS:
                raise no_answer(self._circle.station.client.urls[0], TimeoutError("timed out"))
            suspects = self._circle.check_on(suspects)
            left = self._deadline + _SLACK_SECONDS - time.monotonic()
            pause = _FIRST_CHECK_SECONDS if suspects else max(0, min(pause * 1.5, _LONGEST_CHECK_SECONDS, left))
        exchange, self._exchange = self._exchange, None
        return exchange.finish(lambda reply: reply.body)
