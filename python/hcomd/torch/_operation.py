"""One call of torch's, as a series of joins that every member makes alike."""

from __future__ import annotations

import collections
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from .._arrays import DTYPES, Array
from .._errors import HcomdError
from .._fields import Json
from .._http import Bytes
from ._arena import Place, address_of
from ._circle import LONGEST_JOIN_SECONDS, Circle, Join
from ._host import on_host
from ._neighbours import Neighbours
from ._npu import Block, NpuBlock, NpuStaging

# Of a piece's input and output together. A join costs as much as copying 10 MiB, so smaller pieces lose more than their
# overlap gains. Every member must cut alike, so this is no setting.
PIECE_BYTES = 16 << 20
# A longer memcpy goes around the cache, which takes twice as long and leaves the next reader to fetch it all again.
_COPY_BYTES = 1 << 20
PIECES_IN_FLIGHT = 2
_IN_PLACE = ("allreduce", "reduce", "broadcast")

Blocks = Sequence[Block]
HostBlocks = Sequence[Bytes]


@dataclass
class _Piece:
    join: Join
    outputs: HostBlocks = ()
    """Where its result is to be copied, block by block."""
    block_bytes: int = 0
    staged_output: Bytes | None = None
    """None if the result is in the reply."""
    touched: list[Bytes] = field(default_factory=list)
    unpack: Callable[[], None] | None = None
    """For a result that is on the NPU."""

    def finish(self) -> None:
        reply = self.join.finish()
        if self.unpack:
            self.unpack()
        result = reply if self.staged_output is None else self.staged_output
        for at, output in enumerate(self.outputs):
            _copy(result[at * self.block_bytes :][: output.size], output)


def _copy(source: Bytes, target: Bytes) -> None:
    for begin in range(0, source.size, _COPY_BYTES):
        target[begin : begin + _COPY_BYTES] = source[begin : begin + _COPY_BYTES]


def _pack(blocks: HostBlocks, block_bytes: int, into: Bytes) -> Bytes:
    for at, block in enumerate(blocks):
        slot = into[at * block_bytes : (at + 1) * block_bytes]
        _copy(block, slot[: block.size])
        slot[block.size :] = 0
    return into


def _fields_of(side: str, place: Place | None) -> Json:
    if place is None:
        return {}
    return {f"{side}Region": place.region, f"{side}Offset": place.offset, f"{side}Generation": place.generation}


class Operation:
    """For one thread. Members that differ in `name`, or in the dtype or size of `model`, get MISMATCH."""

    def __init__(
        self,
        circle: Circle,
        round: int,
        name: str,
        model: torch.Tensor | None,
        npu: NpuStaging | None = None,
        neighbours: Neighbours | None = None,
    ) -> None:
        self._neighbours = neighbours
        self._circle = circle
        self._npu = npu
        self._arena = circle.station.arena
        self._signature = name if model is None else f"{name} of {model.numel()} {model.dtype}"
        self._shared = {"round": round, "signature": self._signature}
        self._joins = itertools.count()

    def perform(self, steps: Callable[[Operation], None]) -> None:
        try:
            steps(self)
        except BaseException as error:
            # Only then have all members stopped at the same step.
            if self._neighbours and not (isinstance(error, HcomdError) and error.code == "MISMATCH"):
                self._neighbours.board.abandon()
            if isinstance(error, HcomdError):
                self._circle.explain(error, self._signature)
            raise

    def barrier(self) -> None:
        fields = {"op": "barrier"}
        if not (self._neighbours and self._neighbours.move(self._signature, fields, ([], []), 0)):
            self._run([_Piece(self._begin(fields))])

    def gather_numbers(self, numbers: Sequence[int]) -> Array:
        """Gives a row for each member."""
        own = np.array(numbers, np.int64).view(np.uint8)
        rows = np.empty((len(self._circle.members), own.size), np.uint8)
        self.move("allgather", [own], list(rows), own.size)
        return rows.view(np.int64)

    def move(
        self, op: str, inputs: Blocks, outputs: Blocks, block_bytes: int, dtype: str = "uint8", **more: object
    ) -> None:
        """Each side has no block, one, or one for each member in torch's order. A short block is padded with zeros."""
        size = len(self._circle.members)
        inputs, outputs = (
            [side[at] for at in self._circle.order] if len(side) == size else side for side in (inputs, outputs)
        )
        fields = {"op": op, "dtype": dtype, **more}
        on_npu = any(isinstance(block, NpuBlock) for block in (*inputs, *outputs))
        if self._neighbours:
            blocks = None if on_npu else (on_host(inputs), on_host(outputs))
            if self._neighbours.move(self._signature, fields, blocks, block_bytes):
                return
        blocks_in_piece = 1 if op in (*_IN_PLACE, "sendrecv") else 2 * size if op == "alltoall" else size + 1
        piece_count = max(1, math.ceil(block_bytes / (PIECE_BYTES // blocks_in_piece // 64 * 64)))
        step = max(1, math.ceil(block_bytes / piece_count / 64)) * 64
        start = self._start_on_npu if on_npu else self._start
        first: list[_Piece] = []
        if piece_count > (2 if blocks_in_piece == 1 else 1):
            # Pieces only cost time if no member has anything to copy, so they vote. One that has need not wait.
            in_arena = not on_npu and all(
                not side or self._place_of(on_host(side), block_bytes) for side in (inputs, outputs)
            )
            # Not uint8, which HCCL cannot reduce.
            vote = self._begin({"op": "allreduce", "dtype": "int8", "reduce": "min"}, memoryview(bytes([in_arena])))
            ballot = np.zeros(1, np.uint8)
            first = [_Piece(vote, [ballot], 1)]
            if in_arena:
                self._run([first.pop()])
                step = block_bytes if ballot[0] else step
        pieces = (
            start(fields, [block[span] for block in inputs], [block[span] for block in outputs], span.stop - span.start)
            for begin in range(0, max(block_bytes, 1), step)
            for span in [slice(begin, min(begin + step, block_bytes))]
        )
        self._run(itertools.chain(first, pieces))

    def _run(self, pieces: Iterable[_Piece]) -> None:
        """While the ranks work on one piece, the one before is copied out and the next is copied in."""
        in_flight: collections.deque[_Piece] = collections.deque()
        try:
            for piece in itertools.chain(pieces, [None]):
                if piece:
                    in_flight.append(piece)
                while len(in_flight) >= (PIECES_IN_FLIGHT if piece else 1):
                    in_flight[0].finish()
                    in_flight.popleft()
        finally:
            if in_flight and self._npu:
                self._npu.is_suspect = True
            for piece in in_flight:
                piece.join.abandon()
                if self._arena and not piece.join.was_answered:
                    self._arena.hold_back(piece.touched, min(self._circle.timeout, LONGEST_JOIN_SECONDS) + 60)

    def _begin(self, fields: Json, data: memoryview | None = None) -> Join:
        return Join(self._circle, f"{self._circle.key}.{next(self._joins)}", fields | self._shared, data)

    def _place_of(self, blocks: HostBlocks, block_bytes: int) -> Place | None:
        """If they lie end to end in memory that the rank has too."""
        place = self._arena.place_of(blocks[0]) if self._arena else None
        if place is None:
            return None
        start = address_of(blocks[0])
        for at, block in enumerate(blocks):
            if block.size != block_bytes or address_of(block) != start + at * block_bytes:
                return None
        return place

    def _start_on_npu(self, fields: Json, inputs: Blocks, outputs: Blocks, size: int) -> _Piece:
        npu = self._npu
        assert npu
        fields = {**fields, "count": size // DTYPES[fields["dtype"]][1]}
        if not size:
            return _Piece(self._begin(fields, memoryview(b"")))
        source = npu.next_slot()
        npu.pack(inputs, size, source)
        in_place = fields["op"] in _IN_PLACE and bool(inputs)
        # The rank copies within the NPU only from and to multiples of 64 bytes.
        target = source if in_place else source + math.ceil(len(inputs) * size / 64) * 64
        fields |= _fields_of("input", npu.place_at(source) if inputs else None)
        fields |= _fields_of("output", npu.place_at(target) if outputs and not in_place else None)
        return _Piece(self._begin(fields), unpack=lambda: npu.unpack(outputs, size, target))

    def _start(self, fields: Json, inputs: Blocks, outputs: Blocks, size: int) -> _Piece:
        inputs, outputs = on_host(inputs), on_host(outputs)
        fields = {**fields, "count": size // DTYPES[fields["dtype"]][1]}
        if not self._arena or not size:
            body = inputs[0] if len(inputs) == 1 and inputs[0].size == size else None
            if body is None:
                body = _pack(inputs, size, np.empty(len(inputs) * size, np.uint8))
            return _Piece(self._begin(fields, body.data), outputs, size)

        in_place = (
            fields["op"] in _IN_PLACE and bool(inputs) and all(np.may_share_memory(inputs[0], b) for b in outputs)
        )
        staging: list[Bytes] = []
        source = self._place_of(inputs, size) if inputs else None
        target = self._place_of(outputs, size) if outputs else None
        overlaps = (
            not in_place and source and target and any(np.may_share_memory(a, b) for a in inputs for b in outputs)
        )
        if inputs and (source is None or overlaps):
            staging.append(_pack(inputs, size, self._arena.allocate(len(inputs) * size)))
            source = self._arena.place_of(staging[-1])
        to_copy = outputs if target is None else ()
        if in_place:
            target = None
        elif to_copy:
            staging.append(self._arena.allocate(len(outputs) * size))
            target = self._arena.place_of(staging[-1])
        join = self._begin(fields | _fields_of("input", source) | _fields_of("output", target))
        return _Piece(join, to_copy, size, staging[-1] if to_copy else None, [*staging, *inputs, *outputs])
