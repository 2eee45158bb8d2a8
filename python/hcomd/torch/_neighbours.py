"""Short collectives among the workers of one machine. A join costs more than they do, so no rank has a part in them."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Sequence

import numpy as np
import torch

from .._errors import HcomdError
from .._fields import Json
from .._http import Bytes
from ._arena import companion_of
from ._board import SLOT_BYTES, Board
from ._circle import Circle

# What a member reads of the others. In a job the members share out a reduction, where here each does all of it.
MOST_READ_BYTES = 32 << 20
_WANTS_JOIN = ", by a join"
_DIVIDING = ("scatter", "reducescatter", "alltoall")
_FOLDS = {"sum": np.add, "avg": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum}


class Neighbours:
    """For one thread. Every collective begins here, so that all members take the same way."""

    def __init__(self, circle: Circle, board: Board) -> None:
        self.board = board
        self._circle = circle
        self._members = [circle.members[at] for at in circle.order]
        self._ranks = [member.rank for member in self._members]
        self._deadline = 0.0
        self._suspects: set[int] = set()

    def move(
        self, signature: str, fields: Json, blocks: tuple[Sequence[Bytes], Sequence[Bytes]] | None, block_bytes: int
    ) -> bool:
        """As `Operation.move`; `blocks` are None if this member needs a join. False if the collective needs one."""
        arena = self._circle.station.arena
        if not arena or arena.has_lost_its_rank:
            self.board.abandon()
        if self.board.is_abandoned:
            return False
        self._deadline = time.monotonic() + self._circle.timeout
        self._suspects = set()
        size = len(self._members)
        note = f"{signature}, in blocks of {block_bytes} bytes"
        if "root" in fields:
            note += f", root {fields['root']}"
        if not blocks or block_bytes * (size - 1) > MOST_READ_BYTES:
            self._exchange(note, wants_join=True)
            return False
        inputs, outputs = blocks
        divides = fields["op"] in _DIVIDING
        step = SLOT_BYTES // (size if divides else 1) // 64 * 64
        for begin in range(0, max(block_bytes, 1), step):
            length = min(step, block_bytes - begin)
            for at, block in enumerate(inputs):
                part, place = block[begin : begin + length], self.board.slot[at * step : at * step + length]
                place[: part.size] = part
                place[part.size :] = 0
            slots = self._exchange(note)
            if slots is None and begin == 0:
                return False
            if slots is None:
                raise HcomdError("another worker gave up in the middle of it", "CANCELLED", status=409)
            offset = self.board.own * step if divides else 0
            sources = [slot[offset : offset + length] for slot in slots]
            self._receive(fields, sources, [block[begin : begin + length] for block in outputs])
        return True

    def _receive(self, fields: Json, sources: list[Bytes], outputs: list[Bytes]) -> None:
        if fields["op"] in ("broadcast", "scatter"):
            sources = [sources[self._ranks.index(fields["root"])]]
        for at, output in enumerate(outputs):
            if "reduce" not in fields:
                output[:] = sources[at][: output.size]
            elif output.size:
                _fold(fields["reduce"], fields["dtype"], [source[: output.size] for source in sources], output)

    def _exchange(self, note: str, wants_join: bool = False) -> list[Bytes] | None:
        exchanged = self.board.exchange(note + _WANTS_JOIN if wants_join else note, self._keep_waiting)
        if exchanged is None:
            return None
        notes, slots = exchanged
        if notes.count(note) == len(notes):
            return slots
        calls = [each.removesuffix(_WANTS_JOIN) for each in notes]
        if len(set(calls)) == 1:
            return None
        told = "; ".join(f"rank {rank} has {call}" for rank, call in zip(self._ranks, calls, strict=True))
        raise HcomdError(f"{told}; all members must make the same call", "MISMATCH", status=409, ranks=self._ranks)

    def _keep_waiting(self, awaited: int) -> None:
        self._suspects = self._circle.check_on(self._suspects)
        self._circle.station.require_up(self._ranks)
        if time.monotonic() > self._deadline:
            rank = self._ranks[awaited]
            detail = f"the worker on rank {rank} did not come within {self._circle.timeout:g} s"
            raise HcomdError(detail, "TIMEOUT", status=504, ranks=[rank])


def _fold(reduce: str, dtype: str, sources: list[Bytes], output: Bytes) -> None:
    """As a rank does: in the order of the ranks, and 16-bit floats as float32."""
    if dtype in ("float16", "bfloat16"):
        wide = [torch.frombuffer(each, dtype=getattr(torch, dtype)).float() for each in sources]
        parts = [each.numpy().view(np.uint8) for each in wide]
        _fold(reduce, "float32", parts, parts[0])
        torch.frombuffer(output, dtype=getattr(torch, dtype)).copy_(wide[0])
        return
    sofar, result = sources[0].view(dtype), output.view(dtype)
    with np.errstate(all="ignore"):
        for source in sources[1:]:
            sofar = _FOLDS[reduce](sofar, source.view(dtype), out=result)
        if reduce == "avg":
            result /= len(sources)


def meet_neighbours(circle: Circle, all_agree: Callable[[bool], bool]) -> Neighbours | None:
    """Every member calls this. `all_agree` is a collective. None unless all can attach the lowest rank's memory."""
    members = [circle.members[at] for at in circle.order]
    host, station = members[0], circle.station
    is_possible = len(members) > 1 and all(each.beacon and each.server == host.server for each in members)
    if not (all_agree(is_possible) and host.beacon):
        return None
    own = [member.rank for member in members].index(station.rank)
    board = None
    with contextlib.closing(station.impatient_client(host.url)) as client:
        region = client.region(companion_of(host.beacon, circle.key[-12:]))
        try:
            if own == 0:
                with contextlib.suppress(HcomdError):
                    region.create(Board.bytes_for(len(members)), ranks=[host.rank], attachable=True)
            all_agree(True)
            with contextlib.suppress(HcomdError):
                board = Board(region.attach(), len(members), own)
            if all_agree(board is not None) and board:
                return Neighbours(circle, board)
        finally:
            # It lasts while it is attached. If this drop is refused, the sweep of a later worker does it.
            if own == 0:
                with contextlib.suppress(HcomdError):
                    region.drop()
    return None
