from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from ._arrays import ArrayLike
from ._call import Call, Repeat, having, json_body, json_of
from ._errors import invalid, quote
from ._events import events_from
from ._features import FeaturePooling, Features
from ._fields import Json, from_wire, to_wire
from ._group import Group
from ._job import DEFAULT_TIMEOUT_MS, Job
from ._join import join, join_call
from ._lookups import Missing, Unavailable
from ._messages import Messages
from ._region import Region
from ._table import Table
from ._transport import Transport
from ._weights import Weights

DEFAULT_URL = "http://127.0.0.1:7700"


class Client:
    """Any rank answers for the whole cluster. Given several, the client moves on from one that fails.

    Threads may share it, and it survives `fork` and pickling. Fields of requests and replies are in snake case.

    `urls` and `token` default to HCOMD_URL and HCOMD_TOKEN. `ca` is a certificate authority for https, as PEM or its
    path. `retries` counts further tries of a request that is safe to repeat. `timeout` is how many seconds a rank may
    stay silent, beyond any wait that the request asks for.
    """

    def __init__(
        self,
        urls: str | Sequence[str] | None = None,
        token: str | None = None,
        *,
        ca: str | os.PathLike[str] | None = None,
        retries: int = 5,
        timeout: float = 90,
    ) -> None:
        if urls is None:
            urls = os.environ.get("HCOMD_URL", "").strip() or DEFAULT_URL
        if isinstance(urls, str):
            urls = [url for url in urls.split(",") if url.strip()]
        if token is None:
            token = os.environ.get("HCOMD_TOKEN", "")
        self._transport = Transport(urls, token.strip(), None if ca is None else os.fspath(ca), retries, timeout)
        self.messages = Messages(self._transport)

    def __repr__(self) -> str:
        return f"Client({self.urls})"

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the connections; requests in flight fail."""
        self._transport.close()

    @property
    def urls(self) -> list[str]:
        return [address.url for address in self._transport.addresses]

    def cluster(self) -> Json:
        return self._transport.send(Call("GET", "/v1/cluster", "read"), having("ranks"))

    def table(self, name: str) -> Table:
        return Table(self._transport, name)

    def tables(self) -> list[Json]:
        return self._list("tables")

    def features(
        self,
        tables: Sequence[str],
        pooling: FeaturePooling = "sum",
        missing: Missing | None = None,
        unavailable: Unavailable | None = None,
    ) -> Features:
        return Features(self._transport, tables, pooling, missing, unavailable)

    def swap(
        self,
        pairs: Sequence[Sequence[str]],
        *,
        ids: Mapping[str, str] | None = None,
        idempotency_key: str | None = None,
    ) -> dict[str, str]:
        """Exchanges the tables under each pair of names at one instant, and gives each name's new id.

        With `ids`, it is CONFLICT unless each name still has that table. It happens once, however often it is retried.
        """
        body = json_body(to_wire({"pairs": pairs, "ids": ids}))
        call = Call("POST", "/v1/swaps", "keyed", body=body, idempotency_key=idempotency_key)
        return dict(self._transport.send(call, having("ids"))["ids"])

    def region(self, name: str) -> Region:
        return Region(self._transport, name)

    def regions(self) -> list[Json]:
        return self._list("regions")

    def weights(self, name: str) -> Weights:
        return Weights(self._transport, name)

    def group(self, name: str) -> Group:
        return Group(self._transport, name)

    def job(self, id: str) -> Job:
        return Job(self._transport, id)

    def jobs(self, *, state: str | None = None, labels: Mapping[str, str] | None = None) -> Iterator[Json]:
        """The jobs of every rank in reach, newest first."""
        query: Json = {"state": state, "labels": labels}
        while True:
            page = self._transport.send(Call("GET", "/v1/jobs", "read", query), having("items"))
            yield from page["items"]
            if "next" not in page:
                return
            query["cursor"] = page["next"]

    def events(self, after: int | None = None) -> Iterator[Json]:
        """The cluster's events, as the first URL's rank numbers them. It raises when the socket drops."""
        with contextlib.closing(events_from(self._transport, self._transport.addresses[0], {"after": after})) as events:
            yield from map(from_wire, events)

    def collective(self, op: str, *, wait: bool = True, idempotency_key: str | None = None, **fields: Any) -> Json:
        """Gives the succeeded job or, with `wait=False`, the accepted one. It starts once, whatever the retries."""
        return self._start_job("/v1/collectives", {"op": op, **fields}, wait, idempotency_key)

    def transfer(
        self, type: Literal["read", "write"], *, wait: bool = True, idempotency_key: str | None = None, **fields: Any
    ) -> Json:
        """As `collective`, for a batch of copies between regions."""
        return self._start_job("/v1/transfers", {"type": type, **fields}, wait, idempotency_key)

    def join(self, key: str, input: ArrayLike | None = None, *, op: str, round: int, **fields: Any) -> Any:
        """Takes part in a collective as the rank of the first URL. Never retried.

        Gives that rank's output: a tensor for a tensor, else an array. A member that sends nothing gives `dtype`.
        """
        return join(self._transport, key, input, {"op": op, "round": round, **fields})

    def join_by_place(self, key: str, *, op: str, round: int, **fields: Any) -> str:
        """The same, on that rank's parts of `input_region` and `output_region`. Gives the job's id."""
        call = join_call(key, {"op": op, "round": round, **fields})
        return self._transport.send(call, lambda reply: reply.headers["hcomd-job"])

    def request(self, method: str, path: str, body: object = None) -> Any:
        """Any JSON route, with its fields as openapi.yaml spells them. Only GET and PUT are retried once sent."""
        line = method + path
        if not (path.startswith("/") and line.isascii() and line.isprintable()) or " " in line:
            raise invalid(f"{quote(method)} {quote(path)} is not a method and a percent-encoded path")
        method = method.upper()
        repeat: Repeat = "read" if method == "GET" else "safe" if method == "PUT" else "unsent"
        return self._transport.send(Call(method, path, repeat, body=None if body is None else json_body(body)), json_of)

    def _list(self, kind: str) -> list[Json]:
        return list(self._transport.send(Call("GET", f"/v1/{kind}", "read"), having("items"))["items"])

    def _start_job(self, path: str, fields: Json, wait: bool, key: str | None) -> Json:
        seconds = (fields.get("timeout_ms") or DEFAULT_TIMEOUT_MS) / 1000 if wait else 0
        call = Call(
            "POST", path, "keyed", {"wait": wait}, json_body(to_wire(fields)), wait=seconds, idempotency_key=key
        )
        return self._transport.send(call, having("state"))
