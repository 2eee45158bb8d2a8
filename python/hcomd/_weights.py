from __future__ import annotations

import itertools
import math
import mmap
import os
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, TypeVar

from . import _safetensors
from ._arrays import Tensor, bytes_of
from ._attachment import Attachment, NotLocal
from ._call import SAFETENSORS_TYPE, Body, Call, having, json_body, raw_body
from ._errors import HcomdError, invalid, quote
from ._fields import Json, to_wire
from ._http import Bytes, Reply
from ._job import Job
from ._resource import Resource

T = TypeVar("T")
WeightsSource = Mapping[str, Any] | bytes | str | os.PathLike[str]

_PUBLISH_TIMEOUT_MS = 600_000
# A longer wait is several, so that a rank that has gone silent is noticed.
_LONGEST_WAIT_SECONDS = 30
_CONVERSIONS: dict[str, Callable[[Tensor], Any]] = {
    "pt": Tensor.to_torch,
    "np": Tensor.to_numpy,
    "numpy": Tensor.to_numpy,
}


def _body_of(source: WeightsSource, metadata: Mapping[str, str] | None) -> Body:
    if isinstance(source, Mapping):
        for name in source:
            if not isinstance(name, str) or name == _safetensors.METADATA:
                raise invalid(f"{quote(name)} cannot be the name of a tensor")
        return _safetensors.encode({name: Tensor.of(value, repr(name)) for name, value in source.items()}, metadata)
    if metadata:
        raise invalid("a file is sent as it is, so metadata goes only with a state_dict")
    if isinstance(source, str | os.PathLike):
        with open(source, "rb") as file:
            empty = os.fstat(file.fileno()).st_size == 0
            data = memoryview(b"" if empty else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        return raw_body(data, SAFETENSORS_TYPE)
    return raw_body(bytes_of(source, "the state_dict"), SAFETENSORS_TYPE)


def _file_of(reply: Reply) -> tuple[int, Bytes]:
    return int(reply.headers["hcomd-version"]), reply.body


class HeldWeights:
    """One version. A write to its tensors stays in this process, and one that is kept stays valid after `close`."""

    def __init__(self, version: int, file: Bytes, attachment: Attachment | None, framework: str) -> None:
        tensors, metadata = _safetensors.decode(file)
        self.version = version
        self.tensors: dict[str, Any] = {name: _CONVERSIONS[framework](tensor) for name, tensor in tensors.items()}
        self.metadata = metadata
        self.attached = attachment is not None
        """Whether the tensors are the rank's own memory, and not a download."""
        self._attachment = attachment

    def close(self) -> None:
        self.tensors = {}
        if self._attachment:
            self._attachment.close()

    def __enter__(self) -> HeldWeights:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Weights(Resource):
    """Numbered versions of a model's tensors, which each rank holds in memory."""

    _kind = "weights"

    def create(
        self, *, ranks: Iterable[int] | None = None, keep: int | None = None, durable: bool | None = None
    ) -> Json:
        """Changes nothing when they exist with the same definition."""
        return self._create(ranks=None if ranks is None else list(ranks), keep=keep, durable=durable)

    def publish(self, state_dict: WeightsSource, *, metadata: Mapping[str, str] | None = None, **options: Any) -> int:
        """Gives the new version once every rank that is up holds it, and creates the name if need be.

        It takes a safetensors file too, as bytes or by its path. It is published once, however often it is retried.
        """
        return int(self._start(self._ready_for(state_dict, metadata), wait=True, **options)["version"])

    def start_publish(
        self, state_dict: WeightsSource, *, metadata: Mapping[str, str] | None = None, **options: Any
    ) -> Job:
        """Returns once one rank has the tensors, which may then change. The job delivers them to the others."""
        return Job(self._transport, self._start(self._ready_for(state_dict, metadata), wait=False, **options)["id"])

    def roll_back(self, version: int, **options: Any) -> int:
        """Publishes a kept version again, and gives its new number."""
        return int(self._start(json_body({"from": version}), wait=True, **options)["version"])

    def open(
        self,
        version: int | None = None,
        min_version: int | None = None,
        timeout: float | None = None,
        framework: Literal["pt", "np", "numpy"] = "pt",
    ) -> HeldWeights:
        """That version, or the newest from `min_version` on. It waits `timeout` seconds for one, or for ever.

        On the rank's machine the tensors are mapped, with no copy. Elsewhere they are downloaded.
        """
        if framework not in _CONVERSIONS:
            raise invalid(f'framework is {quote(framework)}; it must be "pt" or "np"')
        deadline = _deadline(timeout)
        ticket = self._await("/attach", version, min_version, deadline, having("ticket"))
        try:
            attachment = Attachment(ticket, self._transport.timeout, private=True)
        except NotLocal:
            return HeldWeights(*self._await("", version, min_version, deadline, _file_of), None, framework)
        try:
            return HeldWeights(ticket["version"], attachment.memory, attachment, framework)
        except BaseException:
            attachment.close()
            raise

    def download(
        self, version: int | None = None, min_version: int | None = None, timeout: float | None = None
    ) -> tuple[int, Bytes]:
        """As `open`, but gives the version and its whole safetensors file."""
        return self._await("", version, min_version, _deadline(timeout), _file_of)

    def _ready_for(self, source: WeightsSource, metadata: Mapping[str, str] | None) -> Body:
        body = _body_of(source, metadata)
        try:
            self.describe()
        except HcomdError as error:
            if error.code != "NOT_FOUND":
                raise
            self.create()
        return body

    def _start(self, body: Body, *, wait: bool, idempotency_key: str | None = None, **options: Any) -> Json:
        seconds = (options.get("timeout_ms") or _PUBLISH_TIMEOUT_MS) / 1000 if wait else 0
        query = to_wire({"wait": wait, **options})
        call = Call(
            "POST", f"{self._path}/versions", "keyed", query, body, wait=seconds, idempotency_key=idempotency_key
        )
        return self._transport.send(call, having("state"))

    def _await(
        self, action: str, version: int | None, min_version: int | None, deadline: float, decode: Callable[[Reply], T]
    ) -> T:
        path = f"{self._path}/versions/{'latest' if version is None else format(version, 'd')}{action}"
        method, accept = ("POST", None) if action else ("GET", SAFETENSORS_TYPE)
        for attempt in itertools.count():
            seconds = max(0.001, min(deadline - time.monotonic(), _LONGEST_WAIT_SECONDS))
            query = {"minVersion": min_version, "timeoutMs": math.ceil(seconds * 1000)}
            address = self._transport.address
            try:
                call = Call(method, path, "read", query, None, accept, wait=seconds, waits_for_arrival=True)
                return self._transport.send(call, decode)
            except HcomdError as error:
                if not (error.from_rank and error.retryable) or time.monotonic() >= deadline:
                    raise
                if error.code != "TIMEOUT":
                    self._transport.move_on(address, attempt)
        raise AssertionError


def _deadline(timeout: float | None) -> float:
    return math.inf if timeout is None else time.monotonic() + timeout
