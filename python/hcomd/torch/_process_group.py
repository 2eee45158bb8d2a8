"""The torch.distributed backend. torch fixes the names and arguments of these methods."""

from __future__ import annotations

import atexit
import itertools
import math
import os
import threading
import uuid
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.distributed as dist

from .._client import Client
from .._errors import HcomdError, invalid
from ._arena import companion_of
from ._circle import Circle
from ._host import HostTensors
from ._neighbours import Neighbours, meet_neighbours
from ._npu import NpuStaging, NpuTensors
from ._operation import PIECE_BYTES, PIECES_IN_FLIGHT, Blocks, Operation
from ._point_to_point import PointToPoint
from ._reductions import Reduction, sum_sparse
from ._rendezvous import Rendezvous
from ._sharing import is_plain_npu
from ._work import Lane, Tensors, Work

# mypy: disable-error-code="override, assignment"


def _only(tensors: Sequence[Any]) -> Any:
    if len(tensors) != 1:
        raise invalid(f"the backend takes one tensor for each worker, not {len(tensors)}")
    return tensors[0]


def _require_equal(own: Blocks, others: Blocks) -> None:
    if odd := [other.size for other in others if other.size != own[0].size]:
        raise invalid(f"this worker's tensor has {own[0].size} bytes, but its counterpart {odd[0]}; they must be equal")


class ProcessGroup(dist.ProcessGroup):
    """Collectives run in the order of their calls, on one lane. `client` is the `pg_options` of torch's call."""

    def __init__(self, options: Any, client: Client | None) -> None:
        super().__init__(options.group_rank, options.group_size)  # type: ignore[call-arg]
        self._name: str = options.group_id
        self._description = "hcomd"
        self._own: int = options.group_rank
        self._size: int = options.group_size
        timeout = options.timeout.total_seconds()
        workers = options.global_ranks_in_group or range(self._size)
        rendezvous = Rendezvous(options.store, workers, self._own, timeout)
        group_id, station, members = rendezvous.meet(client if isinstance(client, Client) else Client())
        self._circle = Circle(station, f"torch-{group_id}", members, timeout, threading.Event())
        self._point_to_point = PointToPoint(self._circle, self._own, options.store)
        self._lane = Lane()
        self._npu: NpuStaging | None = None
        self._has_tried_npu = False
        self._neighbours: Neighbours | None = None
        self._rounds = itertools.count()
        self._lock = threading.Lock()
        self._pid = os.getpid()
        atexit.register(self.shutdown)
        try:
            # This also keeps each from leaving, and taking the store along, while another still reads it.
            self._neighbours = meet_neighbours(self._circle, self._all_agree)
        except BaseException:
            self.shutdown()
            raise

    def shutdown(self) -> None:
        """What is under way ends first, unless it has to wait for another worker."""
        atexit.unregister(self.shutdown)
        if self._circle.closing.is_set() or os.getpid() != self._pid:
            return
        self._circle.closing.set()
        self._lane.close()
        self._point_to_point.close()
        if self._neighbours:
            self._neighbours.board.close()
        if self._npu:
            self._npu.close()
        self._circle.station.release()

    abort = shutdown

    def getBackendName(self) -> str:
        return "hcomd"

    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description

    group_name = property(getGroupName)
    group_desc = property(getGroupDesc)

    def barrier(self, opts: Any = None) -> Work:
        return self._submit("barrier", None, HostTensors([]), Operation.barrier, opts=opts)

    def allreduce(self, tensors: Tensors, opts: Any = None) -> Work:
        tensor = _only(tensors)
        reduction = _reduction_of(opts, tensor)
        if tensor.is_sparse:
            if reduction.name != "SUM":
                raise HcomdError("a sparse tensor can only be summed", "UNSUPPORTED", status=422)
            own = tensor.detach().cpu().coalesce()
            name = f"sparse all_reduce of {list(own.shape)} {own.dtype} with sparse_dim {own.sparse_dim()}"
            return self._submit(name, None, HostTensors([]), lambda op: sum_sparse(op, tensor, own), [tensor])
        host = self._bytes_of(tensors, reduction)
        return self._reduce("all_reduce", "allreduce", reduction, host, host.blocks, host, opts)

    def reduce(self, tensors: Tensors, opts: Any) -> Work:
        reduction = _reduction_of(opts, _only(tensors))
        host = self._bytes_of(tensors, reduction)
        result = host if opts.rootRank == self._own else HostTensors([])
        return self._reduce("reduce", "reduce", reduction, host, host.blocks, result, opts, **self._root(opts))

    def reduce_scatter(self, outputs: Tensors, inputs: list[Tensors], opts: Any = None) -> Work:
        reduction = _reduction_of(opts, _only(outputs))
        parts = self._for_each_worker(_only(inputs), reduction)
        return self._reduce_scatter(self._bytes_of(outputs, reduction), parts.blocks, reduction)

    def reduce_scatter_single(self, output: torch.Tensor, input: torch.Tensor, opts: Any = None) -> Work:
        reduction = _reduction_of(opts, output)
        result = self._bytes_of([_like(input, output)], reduction)
        return self._reduce_scatter(result, self._bytes_of([input], reduction).split_evenly(self._size), reduction)

    def broadcast(self, tensors: Tensors, opts: Any) -> Work:
        host = self._bytes_of([_only(tensors)])
        inputs, result = (host.blocks, HostTensors([])) if opts.rootRank == self._own else ([], host)
        root = self._root(opts)
        return self._submit(
            "broadcast",
            tensors[0],
            result,
            lambda operation: operation.move("broadcast", inputs, result.blocks, host.blocks[0].size, "uint8", **root),
            tensors,
            opts,
        )

    def allgather(self, outputs: list[Tensors], inputs: Tensors, opts: Any = None) -> Work:
        result = self._for_each_worker(_only(outputs))
        return self._all_gather(result, result.blocks, _only(inputs), opts)

    def all_gather_single(self, output: torch.Tensor, input: torch.Tensor, opts: Any = None) -> Work:
        result = self._bytes_of([_like(input, output)])
        return self._all_gather(result, result.split_evenly(self._size), input, opts)

    def gather(self, outputs: list[Tensors], inputs: Tensors, opts: Any) -> Work:
        own = self._bytes_of([_only(inputs)]).blocks
        result = self._for_each_worker(_only(outputs)) if opts.rootRank == self._own else HostTensors([])
        _require_equal(own, result.blocks)
        root = self._root(opts)
        return self._submit(
            "gather", inputs[0], result, lambda op: op.move("gather", own, result.blocks, own[0].size, "uint8", **root)
        )

    def scatter(self, outputs: Tensors, inputs: list[Tensors], opts: Any) -> Work:
        result = self._bytes_of([_only(outputs)])
        own = result.blocks
        parts = self._for_each_worker(_only(inputs)).blocks if opts.rootRank == self._own else []
        _require_equal(own, parts)
        root = self._root(opts)
        return self._submit(
            "scatter", outputs[0], result, lambda op: op.move("scatter", parts, own, own[0].size, "uint8", **root)
        )

    def alltoall(self, outputs: Tensors, inputs: Tensors, opts: Any = None) -> Work:
        result = self._for_each_worker(outputs)
        return self._all_to_all(result, result.blocks, self._for_each_worker(inputs).blocks)

    def all_to_all_single(
        self, output: torch.Tensor, input: torch.Tensor, output_rows: list[int], input_rows: list[int], opts: Any = None
    ) -> Work:
        result = self._bytes_of([_like(input, output)])
        return self._all_to_all(
            result, self._by_rows(result, output_rows), self._by_rows(self._bytes_of([input]), input_rows)
        )

    def allreduce_coalesced(self, tensors: Tensors, opts: Any = None) -> Work:
        # All are queued, so that one timeout fails them together.
        op = getattr(opts, "reduceOp", opts)
        return self._all_of([self.allreduce([tensor], op) for tensor in tensors], tensors)

    def all_gather_single_coalesced(self, outputs: Tensors, inputs: Tensors, opts: Any = None) -> Work:
        return self._all_of([self.all_gather_single(*pair) for pair in zip(outputs, inputs, strict=True)], outputs)

    def reduce_scatter_single_coalesced(self, outputs: Tensors, inputs: Tensors, opts: Any = None) -> Work:
        pairs = zip(outputs, inputs, strict=True)
        return self._all_of([self.reduce_scatter_single(output, input, opts) for output, input in pairs], outputs)

    # As older versions of torch call them.
    _allgather_base = all_gather_single
    _reduce_scatter_base = reduce_scatter_single
    alltoall_base = all_to_all_single
    allgather_into_tensor_coalesced = all_gather_single_coalesced
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced

    def send(self, tensors: Tensors, to: int, tag: int) -> Work:
        self._require_usable()
        return self._point_to_point.send(_only(tensors), to, tag)

    def recv(self, tensors: Tensors, source: int, tag: int) -> Work:
        self._require_usable()
        return self._point_to_point.receive(_only(tensors), source, tag)

    def recv_anysource(self, tensors: Tensors, tag: int) -> Work:
        self._require_usable()
        return self._point_to_point.receive_from_any(_only(tensors), tag)

    def _all_agree(self, own: bool) -> bool:
        # Not bool or uint8, which HCCL cannot reduce.
        self.allreduce([agreed := torch.tensor([own], dtype=torch.int8, device="cpu")], dist.ReduceOp.MIN).wait()
        return bool(agreed)

    def _require_usable(self) -> None:
        self._circle.require_open()
        if os.getpid() != self._pid:
            raise invalid("a process group does not work in a forked child")

    def _submit(
        self,
        name: str,
        model: torch.Tensor | None,
        result: HostTensors,
        run: Callable[[Operation], None],
        outputs: Tensors | None = None,
        opts: Any = None,
    ) -> Work:
        """The members must agree on `name`, and on the dtype and size of `model`. `opts` say if the caller waits."""

        def run_and_write_back(operation: Operation) -> None:
            run(operation)
            result.write_back()

        self._require_usable()
        self._lane.require_outside()
        try:
            with self._lock:
                operation = Operation(self._circle, next(self._rounds), name, model, self._npu, self._neighbours)
                work, task = Work(outputs or result.tensors), lambda: operation.perform(run_and_write_back)
                if getattr(opts, "asyncOp", True) or not self._lane.try_borrow():
                    return self._lane.submit(work, task)
            self._lane.run(work, task)
            return work
        finally:
            self._lane.give_back()

    def _all_of(self, works: list[Work], outputs: Tensors) -> Work:
        def wait() -> None:
            for work in works:
                work.wait()

        return self._lane.submit(Work(outputs), wait)

    def _root(self, opts: Any) -> dict[str, int]:
        if not 0 <= opts.rootRank < self._size:
            raise invalid(f"the root is {opts.rootRank}, but the group has {self._size} workers")
        return {"root": self._circle.members[opts.rootRank].rank}

    def _bytes_of(self, tensors: Tensors, reduction: Reduction | None = None) -> HostTensors:
        """They stay on the NPU if the rank can reach them there. The members need not be alike in that."""
        if all(map(is_plain_npu, tensors)) and not (reduction and reduction.needs_host):
            npu = self._staging_beside(tensors[0])
            if npu and all(tensor.device == npu.memory.device for tensor in tensors):
                return NpuTensors(tensors)
        return HostTensors(tensors)

    def _staging_beside(self, model: torch.Tensor) -> NpuStaging | None:
        self._require_usable()
        station = self._circle.station
        with self._lock:
            if station.arena and not self._has_tried_npu:
                self._has_tried_npu = True
                name = companion_of(station.arena.beacon, uuid.uuid4().hex[:8])
                try:
                    # With room to align a piece's output.
                    self._npu = NpuStaging(station, name, model, PIECES_IN_FLIGHT, PIECE_BYTES + 64)
                except (HcomdError, RuntimeError, AttributeError) as error:
                    # The last two are torch_npu's, with a CANN or in a version that cannot share.
                    warnings.warn(f"hcomd: NPU tensors go through the host: {error}", stacklevel=1)
        return self._npu

    def _for_each_worker(self, tensors: Tensors, reduction: Reduction | None = None) -> HostTensors:
        if len(tensors) != self._size:
            raise invalid(f"the list has {len(tensors)} tensors, but the group has {self._size} workers")
        return self._bytes_of(tensors, reduction)

    def _by_rows(self, host: HostTensors, rows: list[int]) -> Blocks:
        tensor = host.tensors[0]
        rows = rows or [len(tensor) // self._size] * self._size
        if len(rows) != self._size or sum(rows) != len(tensor) or min(rows) < 0:
            raise invalid(f"{len(tensor)} rows cannot be split as {rows} among {self._size} workers")
        return host.split([count * math.prod(tensor.shape[1:]) * tensor.itemsize for count in rows])

    def _reduce(
        self,
        name: str,
        op: str,
        reduction: Reduction,
        host: HostTensors,
        inputs: Blocks,
        result: HostTensors,
        opts: Any,
        **root: int,
    ) -> Work:
        return self._submit(
            f"{name} {reduction.name}",
            host.tensors[0],
            result,
            lambda operation: reduction.run(operation, op, inputs, result.blocks, self._size, **root),
            host.tensors,
            opts,
        )

    def _reduce_scatter(self, result: HostTensors, parts: Blocks, reduction: Reduction) -> Work:
        _require_equal(result.blocks, [parts[self._own]])
        return self._submit(
            f"reduce_scatter {reduction.name} {_layout_of(result.tensors[0], parts)}",
            None,
            result,
            lambda operation: reduction.run(operation, "reducescatter", parts, result.blocks, self._size),
        )

    def _all_gather(self, result: HostTensors, parts: Blocks, input: torch.Tensor, opts: Any) -> Work:
        own = self._bytes_of([input]).blocks
        _require_equal(own, [parts[self._own]])
        longest = max(part.size for part in parts)
        name = f"all_gather {_layout_of(input, parts)}"
        return self._submit(name, None, result, lambda op: op.move("allgather", own, parts, longest), opts=opts)

    def _all_to_all(self, result: HostTensors, outputs: Blocks, inputs: Blocks) -> Work:
        def run(operation: Operation) -> None:
            sizes = operation.gather_numbers([block.size for block in (*inputs, *outputs)])
            sent, expected = sizes[:, : self._size], sizes[:, self._size :].T
            for source, to in zip(*(sent != expected).nonzero(), strict=True):
                sender, receiver = self._circle.members[source], self._circle.members[to]
                detail = (
                    f"torch rank {sender.worker} sends {sent[source, to]} bytes to torch rank {receiver.worker}, "
                    f"which expects {expected[source, to]}"
                )
                raise HcomdError(detail, "MISMATCH", status=409, ranks=[sender.rank, receiver.rank])
            operation.move("alltoall", inputs, outputs, int(sent.max()))

        return self._submit(f"all_to_all of {result.tensors[0].dtype}", None, result, run)


def _like(input: torch.Tensor, output: torch.Tensor) -> torch.Tensor:
    if input.dtype != output.dtype:
        raise invalid(f"the input is {input.dtype}, but the output is {output.dtype}")
    return output


def _reduction_of(opts: Any, tensor: torch.Tensor) -> Reduction:
    """`opts` may also be the op itself, or left out."""
    return Reduction.of(getattr(opts, "reduceOp", opts) or dist.ReduceOp.SUM, tensor.dtype)


def _layout_of(model: torch.Tensor, parts: Blocks) -> str:
    """Short enough for a signature, whatever the number of parts."""
    counts = [part.size // model.itemsize for part in parts]
    told = (
        counts[0]
        if len(set(counts)) == 1
        else counts
        if len(counts) <= 8
        else f"counts that hash to {hash(tuple(counts))}"
    )
    return f"of {told} {model.dtype}"
