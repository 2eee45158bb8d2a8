from __future__ import annotations

import builtins
from collections.abc import Iterable
from typing import Any

from ._arrays import ArrayLike, bytes_of
from ._attachment import Attachment
from ._call import RAW_TYPE, Call, having, json_body, nothing, raw_body
from ._fields import Json, to_wire
from ._http import Bytes, Reply
from ._resource import Resource


class Region(Resource):
    """Memory of one size on each of its ranks. Offsets and lengths are bytes."""

    _kind = "regions"

    def create(
        self, bytes: int, *, ranks: Iterable[int] | None = None, attachable: bool = False, **options: Any
    ) -> Json:
        """Changes nothing when the region exists: a part that was lost stays so until `reset`."""
        return self._create(bytes=bytes, ranks=None if ranks is None else list(ranks), attachable=attachable, **options)

    def hand_over(self, key: builtins.bytes, offset: int, bytes: int, *, ranks: Iterable[int] | None = None) -> str:
        """Makes device memory that this process has exported the part of the first URL's rank. Gives its generation.

        It creates the region if need be. Drop the region before the memory is freed.
        """
        place = {"location": "device", "key": key.hex(), "offset": offset, "bytes": bytes}
        body = json_body(to_wire({**place, "ranks": None if ranks is None else list(ranks)}))
        call = Call("PUT", self._path, "safe", body=body, own_rank=True)
        return str(self._transport.send(call, having("generation"))["generation"])

    def reset(self, rank: int | None = None) -> list[int]:
        """Gives the lost part of `rank`, or every lost part, back as zeros. Gives the ranks whose parts were lost."""
        path = f"{self._path if rank is None else self._part(rank)}/reset"
        # A repeat would leave out the ranks that the first try has zeroed, and the caller would not refill them.
        return list(self._transport.send(Call("POST", path, "unsent"), having("ranks"))["ranks"])

    def write(self, rank: int, data: bytes | ArrayLike, offset: int = 0) -> None:
        call = Call("PUT", self._part(rank), "safe", {"offset": offset}, raw_body(bytes_of(data, "data")))
        self._transport.send(call, nothing)

    def read(self, rank: int, offset: int = 0, length: int | None = None) -> Bytes:
        """By default all of that rank's part."""

        def whole(reply: Reply) -> Bytes:
            # A reply that ends before its Content-Length has failed already, but a proxy may have removed that header.
            if length not in (None, reply.body.size):
                raise ValueError(f"it does not have {length} bytes")
            return reply.body

        call = Call("GET", self._part(rank), "read", {"offset": offset, "length": length}, accept=RAW_TYPE)
        return self._transport.send(call, whole)

    def attach(self) -> Attachment:
        """Maps the part of the first URL's rank, which must be on this machine, as a writable uint8 array."""
        ticket = self._transport.send(Call("POST", f"{self._path}/attach", "read", own_rank=True), having("ticket"))
        return Attachment(ticket, self._transport.timeout)

    def _part(self, rank: int) -> str:
        return f"{self._path}/ranks/{rank:d}"
