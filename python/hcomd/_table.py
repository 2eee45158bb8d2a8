from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, overload

import numpy as np

from . import _safetensors
from ._arrays import Array, ArrayLike, Tensor, counts_of, floats_of
from ._call import SAFETENSORS_TYPE, Body, Call, having, json_body
from ._errors import invalid
from ._fields import Json, to_wire
from ._http import Reply
from ._keys import Keys, key_array, key_tensors, keys_of_tensors
from ._lookups import Floats, Lookup, Missing, Unavailable, details_of, vectors_of, widened
from ._resource import Resource

Pooling = Literal["sum", "mean", "max"]


class Rows(NamedTuple):
    keys: Array
    vectors: Floats


class Neighbours(NamedTuple):
    """A row for each query, best first."""

    keys: Array
    scores: Floats


def _neighbours_of(reply: Reply) -> Neighbours:
    tensors, _ = _safetensors.decode(reply.body)
    scores = widened(tensors["scores"])
    return Neighbours(keys_of_tensors(tensors).reshape(scores.shape), scores)


def _page_of(reply: Reply) -> tuple[Rows, str | None]:
    tensors, metadata = _safetensors.decode(reply.body)
    return Rows(keys_of_tensors(tensors), widened(tensors["vectors"])), metadata.get("next")


class Table(Resource):
    """Embedding rows. With `table_ids` from a lookup, a call is CONFLICT if the name has another table by now."""

    _kind = "tables"

    def create(
        self,
        dim: int,
        key_type: Literal["index", "uint64", "string"],
        *,
        rows: int | None = None,
        dtype: str | None = None,
        init: Mapping[str, Any] | None = None,
        optimizer: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Json:
        """Harmless when the table exists with the same definition."""
        return self._create(
            dim=dim, key_type=key_type, rows=rows, dtype=dtype, init=init, optimizer=optimizer, **options
        )

    def patch(self, **fields: Any) -> Json:
        """None takes a `ttl_ms` or `max_rows` away."""
        body = json_body(dict.fromkeys(to_wire(dict.fromkeys(fields, 0))) | to_wire(fields))
        return self._transport.send(Call("PATCH", self._path, "safe", body=body), having("id"))

    def discard_lost(self) -> Json:
        """Gives up the rows of the shards that are lost, so that they take writes again."""
        return self._transport.send(Call("POST", f"{self._path}/discard-lost", "safe"), having("id"))

    def rename(self, to: str, *, replace: bool = False) -> Json:
        body = json_body({"to": to, "replace": replace})
        return self._transport.send(Call("POST", f"{self._path}/rename", "unsent", body=body), having("id"))

    @overload
    def lookup(
        self,
        keys: Keys,
        missing: Missing = ...,
        pooling: Pooling | None = ...,
        offsets: ArrayLike | None = ...,
        *,
        weights: ArrayLike | None = ...,
        unavailable: Unavailable | None = ...,
        table_ids: Sequence[str] | None = ...,
        details: Literal[False] = ...,
    ) -> Floats: ...

    @overload
    def lookup(self, keys: Keys, *options: Any, details: Literal[True], **named: Any) -> Lookup: ...

    def lookup(  # type: ignore[misc]
        self,
        keys: Keys,
        missing: Missing = "error",
        pooling: Pooling | None = None,
        offsets: ArrayLike | None = None,
        *,
        weights: ArrayLike | None = None,
        unavailable: Unavailable | None = None,
        table_ids: Sequence[str] | None = None,
        details: bool = False,
    ) -> Floats | Lookup:
        """A float32 row for each key or, with `pooling`, for each bag.

        `offsets` has where each bag starts in `keys`, and last the number of keys.
        """
        keys = key_array(keys)
        options = {"missing": None if missing == "error" else missing, "unavailable": unavailable, "pooling": pooling}
        if offsets is not None:
            offsets = counts_of(offsets, "offsets")
        if keys.size:
            tensors = key_tensors(keys)
            if offsets is not None:
                tensors["offsets"] = Tensor.of(offsets, "offsets")
            if weights is not None:
                tensors["weights"] = floats_of(weights, "weights")
            call = self._read("lookup", options, _safetensors.encode(tensors), table_ids)
        else:
            # An empty list does not show which key tensors the table takes, and JSON need not say.
            fields = to_wire({"keys": [], "offsets": offsets, "weights": weights, **options})
            call = self._read("lookup", None, json_body(fields), table_ids)
        if details:
            return self._transport.send(call, functools.partial(details_of, keys.size))
        return self._transport.send(call, vectors_of)

    def nearest(
        self,
        vectors: ArrayLike | None = None,
        *,
        keys: Keys | None = None,
        k: int = 10,
        metric: Literal["cosine", "dot", "l2"] = "cosine",
        table_ids: Sequence[str] | None = None,
    ) -> Neighbours:
        """The exact neighbours of each row of `vectors`, or of the rows of `keys`, which are themselves left out."""
        if (vectors is None) == (keys is None):
            raise invalid("give either vectors or keys")
        queries = key_array(keys) if vectors is None else vectors
        if not len(queries):
            return Neighbours(np.empty((0, 0), np.uint64), np.empty((0, 0), np.float32))
        tensors = key_tensors(queries) if vectors is None else {"vectors": floats_of(vectors, "vectors")}
        call = self._read("nearest", {"k": k, "metric": metric}, _safetensors.encode(tensors), table_ids)
        return self._transport.send(call, _neighbours_of)

    def scan(self, limit: int | None = None) -> Iterator[Rows]:
        """Every row, a page of at most `limit` at a time. CONFLICT means: start over."""
        cursor = None
        while True:
            call = self._read("scan", None, json_body(to_wire({"cursor": cursor, "limit": limit})), None)
            page, cursor = self._transport.send(call, _page_of)
            if page.keys.size:
                yield page
            if not cursor:
                return

    def write(
        self,
        keys: Keys,
        vectors: ArrayLike,
        mode: Literal["set", "add", "insert", "gradient"] = "set",
        *,
        lr: float | None = None,
        scale: float | None = None,
        step: int | None = None,
        table_ids: Sequence[str] | None = None,
        idempotency_key: str | None = None,
    ) -> int:
        """Lands exactly once, however often it is retried. Gives the keys sent or, for an insert, the rows added."""
        keys, rows = key_array(keys), floats_of(vectors, "vectors")
        if not keys.size:
            if rows.nbytes:
                raise invalid(f"there are no keys, but vectors has shape {rows.shape}")
            return 0
        query = {"mode": mode, "lr": lr, "scale": scale, "step": step}
        return self._change(
            "write", "written", query, key_tensors(keys) | {"vectors": rows}, table_ids, idempotency_key
        )

    def delete(self, keys: Keys, *, table_ids: Sequence[str] | None = None, idempotency_key: str | None = None) -> int:
        """Gives the number of rows that existed. Lands exactly once, so a late retry erases no newer write."""
        keys = key_array(keys)
        return (
            self._change("delete", "deleted", None, key_tensors(keys), table_ids, idempotency_key) if keys.size else 0
        )

    def _read(self, action: str, query: Json | None, body: Body, table_ids: Sequence[str] | None) -> Call:
        return Call("POST", f"{self._path}/{action}", "read", query, body, SAFETENSORS_TYPE, table_ids=table_ids)

    def _change(
        self,
        action: str,
        counted: str,
        query: Json | None,
        tensors: Mapping[str, Tensor],
        table_ids: Sequence[str] | None,
        key: str | None,
    ) -> int:
        body = _safetensors.encode(tensors)
        call = Call("POST", f"{self._path}/{action}", "keyed", query, body, idempotency_key=key, table_ids=table_ids)
        return int(self._transport.send(call, having(counted))[counted])
