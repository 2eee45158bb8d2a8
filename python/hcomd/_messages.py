from __future__ import annotations

from dataclasses import dataclass

from ._arrays import ArrayLike, bytes_of
from ._call import RAW_TYPE, Call, Repeat, having, json_body, nothing, raw_body
from ._fields import Json, to_wire
from ._http import Reply
from ._transport import Transport


@dataclass
class Message:
    data: bytes
    id: str
    source: int
    tag: int
    repeated: bool
    """An earlier receive of this id has taken it already."""


def _message_of(reply: Reply) -> Message:
    headers = reply.headers
    source, tag = int(headers["hcomd-source"]), int(headers["hcomd-tag"])
    return Message(reply.body.tobytes(), headers["hcomd-message-id"], source, tag, "hcomd-repeated" in headers)


def _waiting(action: str, repeat: Repeat, timeout: float, accept: str | None, **match: object) -> Call:
    body = json_body(to_wire({**match, "timeout_ms": round(timeout * 1000)}))
    path = f"/v1/messages/{action}"
    return Call("POST", path, repeat, None, body, accept, own_rank=True, wait=timeout, waits_for_arrival=True)


class Messages:
    """Tagged messages from, and to the mailbox of, the first URL's rank. A `source` or `tag` of None matches any."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def send(
        self,
        data: bytes | ArrayLike,
        to: int,
        tag: int = 0,
        *,
        group: str | None = None,
        credits: int | None = None,
        idempotency_key: str | None = None,
    ) -> None:
        """Returns once it is in that rank's mailbox. It arrives once, however often it is retried."""
        query = {"to": to, "tag": tag, "group": group, "credits": credits}
        body = raw_body(bytes_of(data, "data"))
        call = Call("POST", "/v1/messages", "keyed", query, body, own_rank=True, idempotency_key=idempotency_key)
        self._transport.send(call, nothing)

    def probe(
        self, source: int | None = None, tag: int | None = None, *, group: str | None = None, timeout: float = 30
    ) -> Json:
        """Waits for a message, and leaves it there. Gives its `id`, `source`, `tag` and `bytes`."""
        call = _waiting("probe", "read", timeout, None, source=source, tag=tag, group=group)
        return self._transport.send(call, having("id"))

    def receive(
        self, source: int | None = None, tag: int | None = None, *, group: str | None = None, timeout: float = 30
    ) -> Message:
        """Waits for a message, and takes it."""
        call = _waiting("receive", "unsent", timeout, RAW_TYPE, source=source, tag=tag, group=group)
        return self._transport.send(call, _message_of)

    def take(self, id: str) -> Message:
        """Takes the message that a probe has found. Unlike `receive`, this is repeated if its reply is lost."""
        call = Call("POST", "/v1/messages/receive", "safe", None, json_body({"id": id}), RAW_TYPE, own_rank=True)
        return self._transport.send(call, _message_of)
