"""From the gradients of all workers to one update of each row."""

from __future__ import annotations

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from .._client import Client
from .._errors import HcomdError, invalid
from .._features import FeaturePooling
from .._lookups import Missing
from ._batch import Gradient
from ._workers import Workers

_KEYS_PER_REQUEST = 1 << 20
_BINARY_BODY_BYTES = 256 << 20

TableIds = tuple[str, ...] | None


@dataclass(frozen=True)
class Tables:
    """The table of each feature, as one lookup found them."""

    names: Sequence[str]
    ids: TableIds
    pooling: FeaturePooling
    missing: Missing | None
    """What their gradient says of absent keys."""

    def select(self, features: Sequence[int]) -> Tables:
        ids = self.ids and tuple(self.ids[at] for at in features)
        return Tables([self.names[at] for at in features], ids, self.pooling, self.missing)


@dataclass
class Update:
    """One request. It may be sent again, and lands once."""

    tables: Tables
    gradient: Gradient
    lr: float | None
    scale: float
    step: int
    key: str = field(default_factory=lambda: str(uuid.uuid4()))
    refused: bool = False

    def send(self, client: Client) -> None:
        tables, batch = self.tables, self.gradient.batch
        client.features(tables.names, tables.pooling, tables.missing).gradient(
            batch.values,
            batch.lengths.reshape(-1),
            self.gradient.matrix,
            self.lr,
            self.step,
            weights=batch.weights,
            scale=self.scale,
            table_ids=tables.ids,
            idempotency_key=self.key,
        )


Pending = tuple[Tables, Gradient]


def _shares_of(names: Sequence[str], count: int) -> list[list[int]]:
    """Deals the features out by table, so that a table that is named twice still gets one update."""
    share_of = {name: at % count for at, name in enumerate(dict.fromkeys(names))}
    return [[at for at, name in enumerate(names) if share_of[name] == share] for share in range(count)]


def _select(pending: Pending, features: Sequence[int]) -> Pending:
    return pending[0].select(features), pending[1].select(features)


def _is_finite(gradient: Gradient) -> bool:
    return bool(np.isfinite(gradient.matrix).all())


def _not_finite(worker: int) -> HcomdError:
    error = invalid(f"a gradient of worker {worker} is not finite, so no row was updated")
    error.outcome = "none"
    return error


def collect(workers: Workers, names: Sequence[str], pending: Sequence[Pending]) -> list[Pending] | None:
    """Gives the requests that are this worker's to send, or None if no worker has a gradient.

    What would make one table refuse its share is raised on all workers, before any table has changed.
    """
    # A lone worker's one request is checked by the rank.
    finite = workers.size == 1 or all(_is_finite(gradient) for _, gradient in pending)
    seen_ids = {tables.ids for tables, _ in pending}
    shares = _shares_of(names, workers.size)
    parcels = workers.exchange(
        [(finite, seen_ids, [_select(each, share) for each in pending if share]) for share in shares]
    )
    for worker, (finite, _, _) in enumerate(parcels):
        if not finite:
            raise _not_finite(worker)
    seen_ids = set().union(*(ids for _, ids, _ in parcels))
    if len(seen_ids) > 1:
        detail = "a table was replaced between the lookups of one step, so no row was updated"
        raise HcomdError(detail, "CONFLICT", status=409, outcome="none")
    if not seen_ids:
        return None
    mine: list[Pending] = [each for _, _, share in parcels for each in share]
    if not mine:
        return []
    tables, gradient = whole = mine[0][0], Gradient.join([gradient for _, gradient in mine])
    values = gradient.batch.values
    if values.size <= _KEYS_PER_REQUEST and gradient.matrix.nbytes + 4 * values.nbytes <= _BINARY_BODY_BYTES:
        return [whole]
    if workers.size == 1 and not _is_finite(gradient):
        raise _not_finite(workers.rank)
    return [_select(whole, share) for share in _shares_of(tables.names, len(set(tables.names)))]
