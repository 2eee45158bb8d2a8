"""A rank's memory, mapped into this process. docs/attach.md has the protocol."""

from __future__ import annotations

import json
import mmap
import os
import select
import socket
import weakref

import numpy as np

from ._errors import HcomdError, error_of_problem
from ._fields import Json
from ._http import Bytes

_LINE_BYTES = 4096


class NotLocal(HcomdError):
    """The rank's memory is out of this process's reach."""


def _not_local(ticket: Json, reason: str) -> NotLocal:
    detail = (
        f"cannot attach memory of rank {ticket['rank']}: {reason}. The rank is on another machine, or its "
        f"--socket-dir is not mounted here as {os.path.dirname(ticket['socket'])}; use read and write instead"
    )
    return NotLocal(detail, "UNSUPPORTED", status=422)


def _redeem(pin: socket.socket, ticket: Json) -> int:
    """Gives the memory's descriptor."""
    try:
        pin.connect(ticket["socket"])
    except OSError as error:
        raise _not_local(ticket, f"its socket cannot be reached ({error})") from None
    try:
        pin.sendall(ticket["ticket"].encode() + b"\n")
        line, descriptors, _, _ = socket.recv_fds(pin, _LINE_BYTES, 1)
        if not line:
            raise ConnectionError("it closed")
    except OSError as error:
        detail = f"no answer on the socket of rank {ticket['rank']} ({error})"
        raise HcomdError(detail, "RANK_UNAVAILABLE", status=503, retryable=True, ranks=[ticket["rank"]]) from error
    if descriptors:
        return descriptors[0]
    problem = json.loads(line).get("error")
    if problem is None:
        raise OSError("this process has no room for another file descriptor")
    if problem["code"] == "NOT_FOUND":
        raise _not_local(ticket, "the socket at its path does not know its ticket")
    raise error_of_problem(problem)


class Attachment:
    """As a context manager it gives `memory`, and lets go of the pin at the end.

    The bytes stay mapped for as long as any view of them lives. Without `close`, so does the pin.
    """

    def __init__(self, ticket: Json, timeout: float, *, private: bool = False) -> None:
        self.rank: int = ticket["rank"]
        self.generation: str | None = ticket.get("generation")
        self._pin = socket.socket(socket.AF_UNIX)
        try:
            self._pin.settimeout(timeout)
            descriptor = _redeem(self._pin, ticket)
            try:
                access = mmap.ACCESS_COPY if private else mmap.ACCESS_WRITE
                mapped = mmap.mmap(descriptor, ticket["bytes"], access=access) if ticket["bytes"] else None
            finally:
                os.close(descriptor)
        except BaseException:
            self._pin.close()
            raise
        self._memory: Bytes | None = np.empty(0, np.uint8) if mapped is None else np.frombuffer(mapped, np.uint8)
        weakref.finalize(self if mapped is None else mapped, self._pin.close).atexit = False  # type: ignore[misc]

    @property
    def memory(self) -> Bytes:
        if self._memory is None:
            raise ValueError("this attachment has been closed")
        return self._memory

    @property
    def is_orphaned(self) -> bool:
        """The rank has ended, so the bytes are no longer its part. It sends nothing more while it lives."""
        watch = select.poll()
        watch.register(self._pin, select.POLLIN)
        return bool(watch.poll(0))

    def close(self) -> None:
        self._memory = None
        self._pin.close()

    def __enter__(self) -> Bytes:
        return self.memory

    def __exit__(self, *_: object) -> None:
        self.close()
