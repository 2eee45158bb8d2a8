"""What tables, regions, groups and weights have in common."""

from __future__ import annotations

from typing import ClassVar

from ._call import Call, having, json_body, nothing, path_of
from ._fields import Json, to_wire
from ._transport import Transport


class Resource:
    """Something by name. Making one sends nothing, and it need not exist yet."""

    _kind: ClassVar[str]

    def __init__(self, transport: Transport, name: str) -> None:
        self.name = name
        self._transport = transport
        self._path = path_of(self._kind, name)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    def describe(self) -> Json:
        return self._transport.send(Call("GET", self._path, "read"), having("name"))

    def drop(self) -> None:
        self._transport.send(Call("DELETE", self._path, "unsent"), nothing)

    def _create(self, **definition: object) -> Json:
        return self._transport.send(
            Call("PUT", self._path, "safe", body=json_body(to_wire(definition))), having("name")
        )
