from __future__ import annotations

import collections
import dataclasses
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

from .._client import Client
from .._errors import HcomdError
from .._features import FeaturePooling, table_names
from .._fields import Json
from .._lookups import Floats, Missing, Unavailable
from ._batch import Batch, Gradient
from ._updates import Pending, Tables, Update, collect
from ._workers import Workers

_BATCHES_AHEAD = 2


@dataclasses.dataclass
class _Found:
    vectors: Floats
    tables: Tables
    dims: list[int]


@dataclasses.dataclass
class _Prefetched:
    batch: Batch
    step: int
    found: Future[_Found]


class _Lookup(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, _: torch.Tensor, pending: list[Pending], batch: Batch, found: _Found) -> torch.Tensor:
        ctx.lookup = pending, batch, found.tables, found.dims
        return torch.from_numpy(found.vectors)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[None, ...]:
        pending, batch, tables, dims = ctx.lookup
        if tables.pooling == "max":
            raise HcomdError('pooling="max" has no gradient; use it under no_grad', "UNSUPPORTED", status=422)
        # A copy, as autograd and the caller may use theirs again.
        matrix = np.array(gradients[0].detach().numpy(), order="C")
        pending.append((tables, Gradient(batch, matrix, None if tables.pooling == "none" else dims)))
        return None, None, None, None


class EmbeddingBagCollection(torch.nn.Module):
    """Looks bags up in hcomd's tables, and trains their rows with each table's own optimizer.

    `tables` has a table for each feature, or maps the keys of a KeyedJaggedTensor to tables. `missing` defaults to
    "init" if a hashed table has an `init`, and else to "error". Under torch.distributed, the workers of
    `process_group`, by default all, make each `step` together; with `synchronous=False` each sends its own gradients.
    """

    def __init__(
        self,
        client: Client,
        tables: Sequence[str] | Mapping[str, str],
        pooling: FeaturePooling = "sum",
        *,
        missing: Missing | None = None,
        unavailable: Unavailable | None = None,
        synchronous: bool = True,
        process_group: dist.ProcessGroup | None = None,
    ) -> None:
        super().__init__()
        self.client = client
        self.tables = table_names(list(tables.values()) if isinstance(tables, Mapping) else tables)
        self.features = list(tables)
        self.pooling = pooling
        self.missing = missing
        self.unavailable = unavailable
        self.synchronous = synchronous
        self.process_group = process_group
        self.steps = 0
        """The updates so far, which Adam needs. It is in the `state_dict`."""
        self._definitions: list[Json] = []
        self._pending: list[Pending] = []
        self._unlanded: list[Update] = []
        self._prefetched: collections.deque[_Prefetched] = collections.deque(maxlen=_BATCHES_AHEAD)

    def forward(self, values: Any, lengths: Any = None, weights: Any = None) -> torch.Tensor:
        """Takes `values` and `lengths`, or a KeyedJaggedTensor. Gives float32 [samples, sum of dims] beside them."""
        batch, device = Batch.of(self.features, values, lengths, weights)
        found = self._take_prefetched(batch) or self._look_up(batch)
        if not torch.is_grad_enabled():
            return torch.from_numpy(found.vectors).to(device)
        # Autograd calls backward only if some input needs a gradient.
        anchor = torch.empty(0, device="cpu", requires_grad=True)
        vectors: torch.Tensor = _Lookup.apply(anchor, self._pending, batch.copy(), found)  # type: ignore[no-untyped-call]
        return vectors.to(device)

    def prefetch(self, values: Any, lengths: Any = None, weights: Any = None) -> None:
        """Begins the lookup for a later `forward` of an equal batch, whose rows then lack at most one `step`."""
        batch = Batch.of(self.features, values, lengths, weights)[0].copy()
        found: Future[_Found] = Future()

        def look_up() -> None:
            try:
                found.set_result(self._look_up(batch))
            except Exception as error:
                found.set_exception(error)

        self._prefetched.append(_Prefetched(batch, self.steps, found))
        threading.Thread(target=look_up, name="hcomd-prefetch", daemon=True).start()

    def step(self, lr: float | None = None, scale: float = 1) -> None:
        """Updates each row once, on the gradients since the last step times `scale`, and clears them.

        Among workers it is their mean, and it returns on all of them once it has landed, or raises on all. After an
        error that is `retryable` the update is kept, and the next `step` lands it first, exactly once.
        """
        is_distributed = self.synchronous and dist.is_available() and dist.is_initialized()
        workers = Workers((self.process_group or dist.group.WORLD) if is_distributed else None)
        pending = self._pending.copy()
        self._pending.clear()
        shares = collect(workers, self.tables, pending)
        updates = [Update(*share, lr, scale / workers.size, self.steps + 1) for share in shares or ()]
        self.steps += shares is not None
        self._unlanded += updates
        if failure := next(filter(None, workers.gather(self._land())), None):
            # As with an optimizer's step that is skipped, one that changed no row does not count.
            if shares is not None and not any(workers.gather(any(not update.refused for update in updates))):
                self.steps -= 1
            raise failure

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forgets the gradients since the last step."""
        self._pending.clear()

    def get_extra_state(self) -> torch.Tensor:
        return torch.tensor(self.steps)

    def set_extra_state(self, state: torch.Tensor) -> None:
        self.steps = int(state)
        self._prefetched.clear()

    def extra_repr(self) -> str:
        return f"tables={self.tables}, pooling={self.pooling!r}"

    def __getstate__(self) -> dict[str, Any]:
        """As with a parameter, a copy has no gradients."""
        return {
            **self.__dict__,
            "_pending": [],
            "_unlanded": [],
            "_prefetched": collections.deque(maxlen=_BATCHES_AHEAD),
        }

    def _land(self) -> HcomdError | None:
        """Sends the updates in order. Gives the first failure."""
        failure = None
        while self._unlanded:
            try:
                self._unlanded[0].send(self.client)
            except HcomdError as error:
                if error.retryable:
                    return failure or error
                self._unlanded[0].refused = error.outcome in (None, "none")
                failure = failure or error
            del self._unlanded[0]
        return failure

    def _take_prefetched(self, batch: Batch) -> _Found | None:
        for at, ahead in enumerate(self._prefetched):
            if self.steps - ahead.step <= 1 and ahead.batch.equals(batch):
                del self._prefetched[at]
                return ahead.found.result()
        return None

    def _describe(self) -> list[Json]:
        by_name = {name: self.client.table(name).describe() for name in dict.fromkeys(self.tables)}
        self._definitions = definitions = [by_name[name] for name in self.tables]
        return definitions

    def _look_up(self, batch: Batch) -> _Found:
        """Any thread."""
        definitions = self._definitions or self._describe()
        hashed = [definition for definition in definitions if definition["key_type"] != "index"]
        missing: Missing = self.missing or ("init" if any("init" in table for table in hashed) else "error")
        features = self.client.features(self.tables, self.pooling, missing, self.unavailable)
        try:
            found = features.lookup(batch.values, batch.lengths.reshape(-1), batch.weights, details=True)
        except HcomdError:
            # The cause may be that a name has another kind of table by now.
            self._definitions = []
            raise
        ids = tuple(found.table_ids) if found.table_ids else None
        if ids and ids != tuple(definition["id"] for definition in definitions):
            definitions = self._describe()
        # An index table has every key, and saying nothing spares the rank a second lookup.
        tables = Tables(self.tables, ids, self.pooling, missing if hashed else None)
        return _Found(found.vectors, tables, [definition["dim"] for definition in definitions])
