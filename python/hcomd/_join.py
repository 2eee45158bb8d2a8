"""Joined collectives, in which each worker speaks for its own rank."""

from __future__ import annotations

from typing import Any

from ._arrays import DTYPES, ArrayLike, Tensor, is_torch
from ._call import RAW_TYPE, Call, path_of, raw_body
from ._errors import invalid, quote
from ._fields import Json, to_wire
from ._http import Reply
from ._job import DEFAULT_TIMEOUT_MS
from ._transport import Transport

_KEEP_SHAPE = ("allreduce", "reduce", "broadcast", "sendrecv")


def join_call(key: str, fields: Json, data: memoryview | None = None) -> Call:
    return Call(
        "POST",
        f"{path_of('collectives', key)}/join",
        "never",
        to_wire(fields),
        None if data is None else raw_body(data),
        RAW_TYPE,
        own_rank=True,
        wait=(fields.get("timeout_ms") or DEFAULT_TIMEOUT_MS) / 1000,
    )


def join(transport: Transport, key: str, input: ArrayLike | None, fields: Json) -> Any:
    given = None if input is None else Tensor.of(input, "the input")
    dtype = fields.get("dtype") or (given.dtype if given else None)
    if given and given.nbytes and dtype != given.dtype:
        raise invalid(f"dtype is {quote(dtype)}, but the input holds {given.dtype}")

    def output_of(reply: Reply) -> Any:
        if dtype is None:
            return None
        shape: tuple[int, ...] = (reply.body.size // DTYPES[dtype][1],)
        if told := reply.headers.get("hcomd-output-shape") if reply.body.size else None:
            shape = tuple(map(int, told.split(",")))
        elif given and fields["op"] in _KEEP_SHAPE and given.nbytes == reply.body.size:
            shape = given.shape
        output = Tensor(dtype, shape, reply.body)
        return output.to_torch().to(given.source.device) if given and is_torch(input) else output.to_numpy()

    return transport.send(join_call(key, {**fields, "dtype": dtype}, given.bytes().data if given else None), output_of)
