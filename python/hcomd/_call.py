"""One request to a rank, and how to read its reply."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import quote

from ._fields import Json, from_wire, json_text
from ._http import Chunk, Reply

JSON_TYPE = "application/json"
RAW_TYPE = "application/octet-stream"
SAFETENSORS_TYPE = "application/x-safetensors"

Repeat = Literal["read", "safe", "keyed", "unsent", "never"]


@dataclass
class Body:
    type: str
    length: int
    chunks: Callable[[], Iterable[Chunk]]
    """Called anew for each try."""


@dataclass
class Call:
    method: str
    path: str
    repeat: Repeat
    """`read` changes nothing. `safe` is a change that may run twice. `keyed` may too, under one idempotency key.
    `unsent` is repeated only when it never left this machine."""
    query: Mapping[str, Any] | None = None
    body: Body | None = None
    accept: str | None = None
    """The type of a rank's reply, if it has a body and that is not JSON."""
    own_rank: bool = False
    """It would mean something else on another rank, so it goes only to the first URL."""
    wait: float = 0
    """How many seconds the rank may rightly take to answer."""
    waits_for_arrival: bool = False
    """A rank's error then says that the wait has run out, and it is not begun again."""
    idempotency_key: str | None = None
    table_ids: Sequence[str] | None = None


def path_of(kind: str, name: str) -> str:
    return f"/v1/{kind}/{quote(name, safe='')}"


# Most requests repeat the texts of the last one.
_escaped = functools.lru_cache(maxsize=1024)(functools.partial(quote, safe=","))


def _value_text(value: object) -> str:
    return str(value) if type(value) is int else _escaped(value if isinstance(value, str) else json_text(value))


def query_text(query: Mapping[str, Any] | None) -> str:
    """Leaves out what is None. Anything but a string goes as JSON."""
    pairs = [f"{_escaped(name)}={_value_text(value)}" for name, value in (query or {}).items() if value is not None]
    return "?" + "&".join(pairs) if pairs else ""


def raw_body(data: Chunk, content_type: str = RAW_TYPE) -> Body:
    return Body(content_type, len(data), lambda: (data,))


def json_body(value: object) -> Body:
    return raw_body(json_text(value).encode(), JSON_TYPE)


def json_of(reply: Reply) -> Any:
    return json.loads(reply.body.tobytes()) if reply.body.size else None


def having(field: str) -> Callable[[Reply], Json]:
    """Reads a JSON reply into snake case. `field` is one that a rank's reply always has."""

    def read(reply: Reply) -> Json:
        fields: Json = from_wire(json_of(reply))
        if field not in fields:
            raise KeyError(field)
        return fields

    return read


def nothing(reply: Reply) -> None:
    if reply.body.size:
        raise ValueError("it has a body")
