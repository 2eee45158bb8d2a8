"""The WebSocket /v1/events, as far as a listener needs it (RFC 6455)."""

from __future__ import annotations

import base64
import json
import os
from collections.abc import Generator, Iterator

from ._call import Call
from ._fields import Json
from ._http import Address, Connection, Reply
from ._transport import Transport

_CLOSE, _PING, _PONG = 8, 9, 10
_FINAL = _MASKED = 0x80
_LONGEST_PING_INTERVAL_SECONDS = 5


def _require_upgrade(reply: Reply) -> None:
    if reply.status != 101:
        raise ValueError("it is not a WebSocket")


def _send_control(connection: Connection, opcode: int, payload: bytes = b"") -> None:
    mask = os.urandom(4)
    masked = bytes(byte ^ mask[at % 4] for at, byte in enumerate(payload))
    connection.send(bytes([_FINAL | opcode, _MASKED | len(payload)]) + mask + masked)


def _messages(connection: Connection, ping_interval: float) -> Iterator[bytes]:
    message = b""
    while True:
        # A job may rightly be silent for long, so only an unanswered ping shows that the rank is gone.
        if not connection.has_input(ping_interval):
            _send_control(connection, _PING)
            if not connection.has_input(ping_interval):
                raise TimeoutError("a ping went unanswered")
        first, length = connection.read(2).tolist()
        if length >= 126:
            length = int.from_bytes(connection.read(2 if length == 126 else 8).tobytes(), "big")
        opcode, payload = first & 0x0F, connection.read(length).tobytes()
        if opcode == _CLOSE:
            raise ConnectionError("the socket closed")
        if opcode == _PING:
            _send_control(connection, _PONG, payload)
        elif opcode != _PONG:
            message += payload
            if first & _FINAL:
                yield message
                message = b""


def events_from(transport: Transport, address: Address, query: Json) -> Generator[Json, None, None]:
    """The events that one socket gives, as the rank wrote them. It ends only by raising, or when the caller leaves."""
    headers = {
        "connection": "upgrade",
        "upgrade": "websocket",
        "sec-websocket-version": "13",
        "sec-websocket-key": base64.b64encode(os.urandom(16)).decode(),
    }
    exchange = transport.begin(address, Call("GET", "/v1/events", "read", query), headers)
    # A rank closes after refusing an upgrade, whatever its reply says.
    exchange.is_last = True
    exchange.finish(_require_upgrade)
    try:
        for message in _messages(exchange.connection, min(transport.timeout / 2, _LONGEST_PING_INTERVAL_SECONDS)):
            yield json.loads(message)
    except OSError as error:
        raise transport.failure(address, error) from error
    finally:
        exchange.abandon()
