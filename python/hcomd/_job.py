from __future__ import annotations

import collections
import contextlib
import importlib.util
from collections.abc import Iterator

from ._call import Call, having, path_of
from ._errors import HcomdError, error_of_problem
from ._events import events_from
from ._fields import Json, from_wire
from ._transport import Transport

DEFAULT_TIMEOUT_MS = 30_000
_ENDED = ("succeeded", "failed", "cancelled")


def _with_bar(states: Iterator[Json], *, only_on_terminal: bool) -> Iterator[Json]:
    from tqdm.auto import tqdm

    with tqdm(unit="B", unit_scale=True, unit_divisor=1024, disable=None if only_on_terminal else False) as bar:
        for job in states:
            bar.set_description(job["op"], refresh=False)
            bar.total = sum(rank["total_bytes"] for rank in job["ranks"])
            bar.update(sum(rank["done_bytes"] for rank in job["ranks"]) - bar.n)
            yield job


class Job:
    """A job by id. Any rank answers for it while the rank that accepted it lives."""

    def __init__(self, transport: Transport, id: str) -> None:
        self.id = id
        self._transport = transport
        self._path = path_of("jobs", id)

    def __repr__(self) -> str:
        return f"Job({self.id!r})"

    def describe(self) -> Json:
        return self._transport.send(Call("GET", self._path, "read"), having("state"))

    def cancel(self) -> Json:
        """Gives the job once it has ended. One that had ended already keeps its state."""
        return self._transport.send(Call("POST", f"{self._path}/cancel", "safe"), having("state"))

    def wait(self, *, bar: bool | None = None) -> Json:
        """Gives the succeeded job, or raises its error."""
        [last] = collections.deque(self.progress(bar=bar), maxlen=1)
        # Events have no outputs.
        return self.describe() if last["kind"] == "collective" else last

    def progress(self, *, bar: bool | None = None) -> Iterator[Json]:
        """The job's present state and each later one, up to its last; then it raises the job's error, if any.

        Where tqdm is installed it draws a bar: by default, if stderr is a terminal.
        """
        if bar is False or not importlib.util.find_spec("tqdm"):
            return self._states()
        return _with_bar(self._states(), only_on_terminal=bar is None)

    def _states(self) -> Iterator[Json]:
        """After a dropped socket it goes on from the present state, on the next rank."""
        transport = self._transport
        job: Json = {"state": None}
        attempt = 0
        while job["state"] not in _ENDED:
            address = transport.address
            try:
                with contextlib.closing(events_from(transport, address, {"job": self.id})) as events:
                    for job in (event["job"] for event in events if event["type"] == "job"):
                        attempt = 0
                        yield from_wire(job)
                        if job["state"] in _ENDED:
                            break
            except HcomdError as error:
                if not error.retryable or attempt >= transport.retries:
                    raise
                transport.move_on(address, attempt)
                attempt += 1
        if "error" in job:
            raise error_of_problem(job["error"])
