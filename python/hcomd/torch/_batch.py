"""A batch of sparse features, and its gradient, cut and joined by table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from .._arrays import Array, as_array, counts_of, is_torch
from .._errors import HcomdError, invalid
from .._keys import key_array


def _join_keys(parts: Sequence[Array]) -> Array:
    if len({part.dtype for part in parts}) > 1 and all(part.dtype.kind != "O" for part in parts):
        # numpy would make floats of int64 beside uint64. A negative key means the same bits.
        return np.concatenate([part.astype(np.uint64) for part in parts])
    return np.concatenate(parts)


@dataclass(frozen=True, eq=False)
class Batch:
    values: Array
    lengths: Array
    """A row for each feature, and a column for each sample."""
    weights: Array | None

    @staticmethod
    def of(features: Sequence[str], values: Any, lengths: Any, weights: Any) -> tuple[Batch, torch.device]:
        """Without `lengths`, `values` is a KeyedJaggedTensor. Gives views where it can, and the values' device."""
        names = features
        if lengths is None:
            jagged = values
            if not hasattr(jagged, "lengths"):
                raise invalid("give values and lengths, or a KeyedJaggedTensor")
            if getattr(jagged, "variable_stride_per_key", lambda: False)():
                raise HcomdError("a batch size for each key is not supported", "UNSUPPORTED", status=422)
            names = list(jagged.keys()) if hasattr(jagged, "keys") else features
            values, lengths = jagged.values(), jagged.lengths()
            if weights is None and hasattr(jagged, "weights_or_none"):
                weights = jagged.weights_or_none()
        if is_torch(weights) and weights.requires_grad and torch.is_grad_enabled():
            raise HcomdError("weights get no gradient; detach them", "UNSUPPORTED", status=422)
        device = values.device if is_torch(values) else torch.device("cpu")
        batch = Batch._checked(len(names), key_array(values, "values"), counts_of(lengths, "lengths"), weights)
        if list(names) == list(features):
            return batch, device
        if absent := [feature for feature in features if feature not in names]:
            raise invalid(f"the batch has the keys {names}, but not {absent}; give tables as {{key: table}}")
        return batch.select([names.index(feature) for feature in features]), device

    @staticmethod
    def _checked(feature_count: int, values: Array, lengths: Array, weights: Any) -> Batch:
        if lengths.size % feature_count or (lengths.ndim != 1 and lengths.shape[:-1] != (feature_count,)):
            raise invalid(f"lengths has shape {lengths.shape}; give as many for each of {feature_count} features")
        if (total := lengths.sum()) != values.size:
            raise invalid(f"the lengths add up to {total}, but there are {values.size} values")
        if weights is not None and (weights := as_array(weights, "weights")).shape != values.shape:
            raise invalid(f"weights has shape {weights.shape}, but there are {values.size} values")
        return Batch(values, lengths.reshape(feature_count, -1), weights)

    def copy(self) -> Batch:
        return Batch(self.values.copy(), self.lengths.copy(), None if self.weights is None else self.weights.copy())

    def equals(self, other: Batch) -> bool:
        pairs = zip(
            (self.values, self.lengths, self.weights), (other.values, other.lengths, other.weights), strict=True
        )
        return all(np.array_equal(mine, theirs) for mine, theirs in pairs)  # type: ignore[arg-type]

    def spans(self) -> list[slice]:
        """Where each feature's values are."""
        counts = self.lengths.sum(axis=1).tolist()
        return [slice(end - count, end) for count, end in zip(counts, np.cumsum(counts).tolist(), strict=True)]

    def select(self, features: Sequence[int]) -> Batch:
        spans = self.spans()

        def of_features(per_value: Array) -> Array:
            return np.concatenate([per_value[spans[feature]] for feature in features])

        weights = None if self.weights is None else of_features(self.weights)
        return Batch(of_features(self.values), self.lengths[list(features)], weights)


@dataclass(frozen=True, eq=False)
class Gradient:
    """What the backward pass of one lookup was given."""

    batch: Batch
    matrix: Array
    dims: Sequence[int] | None
    """The columns of each feature. None if nothing was pooled, so that there is a row for each value."""

    def select(self, features: Sequence[int]) -> Gradient:
        if len(features) == len(self.batch.lengths):
            return self
        if self.dims is None:
            spans = self.batch.spans()
            return Gradient(
                self.batch.select(features), np.concatenate([self.matrix[spans[at]] for at in features]), None
            )
        blocks = np.split(self.matrix, np.cumsum(self.dims[:-1]), axis=1)
        matrix = np.concatenate([blocks[at] for at in features], axis=1)
        return Gradient(self.batch.select(features), matrix, [self.dims[at] for at in features])

    @staticmethod
    def join(parts: Sequence[Gradient]) -> Gradient:
        """As of one batch with the samples of all."""
        if len(parts) == 1:
            return parts[0]
        spans_by_feature = zip(*(part.batch.spans() for part in parts), strict=True)
        pieces = [piece for spans in spans_by_feature for piece in zip(parts, spans, strict=True)]
        weights = None
        if any(part.batch.weights is not None for part in parts):
            weights = np.concatenate(
                [
                    np.ones(span.stop - span.start, np.float32)
                    if part.batch.weights is None
                    else part.batch.weights[span]
                    for part, span in pieces
                ]
            )
        values = _join_keys([part.batch.values[span] for part, span in pieces])
        lengths = np.concatenate([part.batch.lengths for part in parts], axis=1, dtype=np.int64, casting="unsafe")
        dims = parts[0].dims
        rows = [part.matrix[span] for part, span in pieces] if dims is None else [part.matrix for part in parts]
        return Gradient(Batch(values, lengths, weights), np.concatenate(rows), dims)
