"""HTTP to one of several ranks: it stays with a rank that answers, and moves on from one that fails."""

from __future__ import annotations

import functools
import itertools
import os
import random
import ssl
import time
import uuid
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from ._call import JSON_TYPE, Call, query_text
from ._errors import MALFORMED, HcomdError, error_of_reply, foreign_reply, invalid, no_answer
from ._http import Address, Connection, Reply

T = TypeVar("T")

_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 2
_IDLE_CONNECTIONS = 32
# Not the shared generator, which the program may have seeded.
_jitter = random.SystemRandom()
_transports: weakref.WeakSet[Transport] = weakref.WeakSet()


class _Unsent(ConnectionError):
    """No connection was made, so no rank has seen the request."""


def _header(name: str, value: str) -> str:
    if not (value.isascii() and value.isprintable()):
        raise invalid(f"the header {name} takes only printable ASCII")
    return f"{name}: {value}\r\n"


class Transport:
    """Any thread, and any process after a fork. Each request in flight has a connection to itself."""

    def __init__(self, urls: Sequence[str], token: str | None, ca: str | None, retries: int, timeout: float) -> None:
        if not urls:
            raise invalid("a client needs at least one rank's URL")
        if not timeout > 0:
            raise invalid(f"timeout is {timeout}; give a number of seconds above 0")
        self.addresses = [Address.parse(url) for url in urls]
        self.address = self.addresses[0]
        self.retries = retries
        self.timeout = timeout
        self.token = token
        self.ca = ca
        self._authorization = _header("authorization", f"Bearer {token}") if token else ""
        self._tls = None
        if any(address.secure for address in self.addresses):
            is_text = ca is not None and "-----BEGIN" in ca
            self._tls = ssl.create_default_context(cadata=ca) if is_text else ssl.create_default_context(cafile=ca)
        self._idle: dict[str, list[Connection]] = {address.origin: [] for address in self.addresses}
        self._open: set[Connection] = set()
        self._closed = False
        _transports.add(self)
        weakref.finalize(self, _close_all, self._open).atexit = False  # type: ignore[misc]

    def __reduce__(self) -> tuple[Any, ...]:
        return Transport, ([address.url for address in self.addresses], self.token, self.ca, self.retries, self.timeout)

    def send(self, call: Call, decode: Callable[[Reply], T]) -> T:
        """`decode` raises if the reply is not what a rank would send."""
        headers = {"idempotency-key": call.idempotency_key or str(uuid.uuid4())} if call.repeat == "keyed" else None
        may_have_landed = False
        for attempt in itertools.count():
            address = self.addresses[0] if call.own_rank else self.address
            try:
                return self.begin(address, call, headers).finish(decode)
            except HcomdError as error:
                unsent = isinstance(error.__cause__, _Unsent)
                if error.code == "INVALID_REQUEST" and not error.from_rank:
                    raise
                found = error.outcome if error.from_rank else "none" if unsent else "unknown"
                if attempt < self.retries and _is_repeatable(call, error, unsent):
                    may_have_landed |= found in ("partial", "unknown")
                    self.move_on(None if call.own_rank else address, attempt)
                    continue
                if call.repeat != "read":
                    # The caller's own key may have been sent before.
                    error.outcome = "unknown" if may_have_landed or (unsent and call.idempotency_key) else found
                raise
        raise AssertionError

    def move_on(self, failed: Address | None, attempt: int) -> None:
        """Leaves `failed` for the next rank, unless a concurrent request has done so, and backs off."""
        if failed is self.address:
            at = next(at for at, address in enumerate(self.addresses) if address is failed)
            self.address = self.addresses[(at + 1) % len(self.addresses)]
        pause = min(_FIRST_PAUSE_SECONDS * 2 ** min(attempt, 10), _LONGEST_PAUSE_SECONDS)
        time.sleep(pause * _jitter.uniform(0.75, 1.25))

    def begin(self, address: Address, call: Call, headers: Mapping[str, str] | None = None) -> Exchange:
        """Sends the request once, and does not wait for its reply."""
        body = call.body
        head = (
            f"{call.method} {address.prefix}{call.path}{query_text(call.query)} HTTP/1.1\r\n"
            f"host: {address.authority}\r\n{self._authorization}"
        )
        if body:
            head += f"content-type: {body.type}\r\ncontent-length: {body.length}\r\n"
        elif call.method != "GET":
            head += "content-length: 0\r\n"
        if call.accept:
            head += f"accept: {call.accept}\r\n"
        if call.table_ids is not None:
            head += _header("hcomd-table-id", ",".join(call.table_ids))
        if headers:
            head += "".join(itertools.starmap(_header, headers.items()))
        connection = self._connection_to(address)
        exchange = Exchange(self, address, call, connection)
        try:
            connection.send(f"{head}\r\n".encode(), body.chunks() if body else ())
        except OSError as error:
            # A rank that refuses an upload may close before the end of it, and has then said why.
            exchange.is_last = True
            if not connection.has_input(0):
                exchange.abandon()
                raise self.failure(address, error) from error
        except BaseException:
            exchange.abandon()
            raise
        return exchange

    def failure(self, address: Address, cause: BaseException) -> HcomdError:
        if self._closed:
            return HcomdError("this client has been closed", "CANCELLED", status=409)
        return no_answer(address.origin, cause)

    def release(self, address: Address, connection: Connection, reusable: bool) -> None:
        idle = self._idle[address.origin]
        if reusable and not self._closed and len(idle) < _IDLE_CONNECTIONS:
            idle.append(connection)
        else:
            self._open.discard(connection)
            connection.close()

    def close(self) -> None:
        self._closed = True
        for connection in list(self._open):
            connection.interrupt()
        for address in self.addresses:
            while idle := self._take_idle(address):
                self.release(address, idle, False)

    def forget_connections(self) -> None:
        """In a forked child. Its copies would mix its replies with the parent's, and hide the parent's death."""
        _close_all(self._open)
        for idle in self._idle.values():
            idle.clear()

    def _take_idle(self, address: Address) -> Connection | None:
        try:
            return self._idle[address.origin].pop()
        except IndexError:
            return None

    def _connection_to(self, address: Address) -> Connection:
        while idle := self._take_idle(address):
            # With input, the rank has closed it meanwhile.
            if not idle.has_input(0):
                return idle
            self.release(address, idle, False)
        try:
            if self._closed:
                raise ConnectionAbortedError
            connection = Connection(address, self._tls, self.timeout)
        except OSError as error:
            raise self.failure(address, error) from _Unsent(error)
        self._open.add(connection)
        return connection


class Exchange:
    """A request that has been sent. It ends with `finish` or `abandon`."""

    def __init__(self, transport: Transport, address: Address, call: Call, connection: Connection) -> None:
        self.connection = connection
        self.is_last = False
        """Its connection is not to be used again."""
        self._transport = transport
        self._address = address
        self._call = call
        self._release = functools.partial(transport.release, address, connection)

    def abandon(self) -> None:
        """The rank sees its client leave."""
        self._release(False)

    def finish(self, decode: Callable[[Reply], T]) -> T:
        try:
            reply = self.connection.receive(self._call.wait)
        except BaseException as error:
            self.abandon()
            if isinstance(error, OSError):
                raise self._transport.failure(self._address, error) from error
            raise
        if reply.status == 101:
            try:
                return decode(reply)
            except MALFORMED as error:
                self.abandon()
                raise foreign_reply(self._address.origin, reply.status, b"") from error
        self._release(self.connection.reusable and not self.is_last)
        if reply.status >= 300:
            raise error_of_reply(self._address.origin, reply.status, reply.body.tobytes())
        try:
            content_type = reply.headers.get("content-type", "")
            if reply.status != 204 and not content_type.startswith(self._call.accept or JSON_TYPE):
                raise ValueError(f"its type is {content_type!r}")
            return decode(reply)
        except MALFORMED as error:
            raise foreign_reply(self._address.origin, reply.status, reply.body.data) from error


def _is_repeatable(call: Call, error: HcomdError, unsent: bool) -> bool:
    # A job that failed is over: its key would only fetch the same failure again.
    if not error.retryable or error.job_id is not None or (call.waits_for_arrival and error.from_rank):
        return False
    return unsent if call.repeat == "unsent" else call.repeat != "never"


def _close_all(connections: set[Connection]) -> None:
    while connections:
        connections.pop().close()


def _after_fork() -> None:
    for transport in _transports:
        transport.forget_connections()


os.register_at_fork(after_in_child=_after_fork)
