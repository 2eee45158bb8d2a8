from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, Literal, overload

from . import _safetensors
from ._arrays import Array, ArrayLike, Tensor, counts_of, floats_of
from ._call import SAFETENSORS_TYPE, Body, Call, having, json_body
from ._errors import invalid, quote
from ._fields import Json, to_wire
from ._keys import Keys, is_mixed, key_array, key_tensors
from ._lookups import Floats, Lookup, Missing, Unavailable, details_of, vectors_of
from ._transport import Transport

FeaturePooling = Literal["sum", "mean", "max", "none"]

# A rank reads 16 KiB of a request's head, which may also have the tables' ids.
_LONGEST_NAMES_IN_QUERY = 6000


def table_names(tables: Sequence[str]) -> list[str]:
    if isinstance(tables, str) or not tables or not all(isinstance(name, str) and "," not in name for name in tables):
        raise invalid(f"tables is {quote(tables)}; give a list of one or more names")
    return list(tables)


class Features:
    """Some tables that are looked up together.

    `values` and `lengths` are as in TorchRec's KeyedJaggedTensor: a length for each table and sample, table by table,
    and the keys of those bags end to end.
    """

    def __init__(
        self,
        transport: Transport,
        tables: Sequence[str],
        pooling: FeaturePooling,
        missing: Missing | None,
        unavailable: Unavailable | None,
    ) -> None:
        self.tables = table_names(tables)
        self._transport = transport
        self._options = {"pooling": pooling, "missing": missing, "unavailable": unavailable}

    @overload
    def lookup(
        self,
        values: Keys,
        lengths: ArrayLike,
        weights: ArrayLike | None = ...,
        *,
        table_ids: Sequence[str] | None = ...,
        details: Literal[False] = ...,
    ) -> Floats: ...

    @overload
    def lookup(self, values: Keys, *arrays: ArrayLike, details: Literal[True], **named: Any) -> Lookup: ...

    def lookup(  # type: ignore[misc]
        self,
        values: Keys,
        lengths: ArrayLike,
        weights: ArrayLike | None = None,
        *,
        table_ids: Sequence[str] | None = None,
        details: bool = False,
    ) -> Floats | Lookup:
        """A row for each sample, with the tables side by side; with `pooling="none"`, one for each value."""
        values = key_array(values, "values")
        query, body = self._request(values, lengths, {"weights": weights}, {})
        call = Call("POST", "/v1/features/lookup", "read", query, body, SAFETENSORS_TYPE, table_ids=table_ids)
        if details:
            return self._transport.send(call, functools.partial(details_of, values.size))
        return self._transport.send(call, vectors_of)

    def gradient(
        self,
        values: Keys,
        lengths: ArrayLike,
        gradients: ArrayLike,
        lr: float | None = None,
        step: int | None = None,
        *,
        weights: ArrayLike | None = None,
        scale: float | None = None,
        table_ids: Sequence[str] | None = None,
        idempotency_key: str | None = None,
    ) -> None:
        """`gradients` has the shape of what that lookup gave. Lands exactly once, however often it is retried."""
        floats = {"weights": weights, "gradients": gradients}
        query, body = self._request(
            key_array(values, "values"), lengths, floats, {"lr": lr, "scale": scale, "step": step}
        )
        path = "/v1/features/gradient"
        call = Call("POST", path, "keyed", query, body, idempotency_key=idempotency_key, table_ids=table_ids)
        self._transport.send(call, having("written"))

    def _request(self, values: Array, lengths: ArrayLike, floats: Json, more: Json) -> tuple[Json | None, Body]:
        tensors = {name: floats_of(value, name) for name, value in floats.items() if value is not None}
        tensors["lengths"] = Tensor.of(counts_of(lengths, "lengths"), "lengths")
        names = ",".join(self.tables)
        if values.size and not is_mixed(values) and len(names) <= _LONGEST_NAMES_IN_QUERY:
            return {"tables": names, **self._options, **more}, _safetensors.encode(
                key_tensors(values, "values") | tensors
            )
        # JSON is slower, but takes keys of both kinds, and need not say which kind an empty list is.
        arrays = {name: tensor.to_numpy() for name, tensor in tensors.items()}
        return None, json_body(to_wire({"tables": self.tables, "values": values, **arrays, **self._options, **more}))
