"""Workers' NPU memory, with real ranks on the stand-in CANN."""

import json
import os
import warnings

import pytest
import torch
import torch.distributed as dist

import hcomd
import npu_standin
from hcomd.torch import SharedTensor
from npu_standin import STANDIN, on_npu
from support import Cluster, fails, in_processes
from workers import in_group

LONG = 9_000_001


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("npu")
    env = {"ASCEND_HOME_PATH": str(STANDIN), "CANN_STANDIN": "cann9", "CANN_STANDIN_TRACE": str(folder / "trace")}
    running = Cluster(folder, 2, ["--engine", "hccl"], env=env | {"CANN_STANDIN_TRACE_COPIES": "1"})
    yield running
    running.stop()


@pytest.fixture
def host_bytes(ranks):
    """Gives how many bytes the ranks have copied between host and device during the test."""
    trace = ranks.folder / "trace"
    trace.write_text("")

    def count():
        calls = [json.loads(line) for line in trace.read_text().splitlines()]
        assert [call for call in calls if "violation" in call] == []
        return sum(call["bytes"] for call in calls if call.get("throughHost"))

    return count


def run_every_op(rank, place):
    """Gives the results, on the host."""
    own = torch.arange(12, dtype=torch.float32) + 100 * rank
    results = []

    def keep(*tensors):
        results.extend(tensor.as_subclass(torch.Tensor).clone() for tensor in tensors)

    dist.all_reduce(summed := place(torch.arange(LONG, dtype=torch.int32) * (rank + 1)))
    dist.all_reduce(strided := place(own.view(3, 4)).t(), dist.ReduceOp.MAX)
    dist.all_reduce(flags := place(torch.tensor([rank == 0, False])))
    dist.all_reduce(empty := place(torch.zeros(0)))
    dist.reduce(reduced := place(own), 1)
    dist.broadcast(told := place(own.to(torch.bfloat16)), 1)
    dist.all_gather(gathered := [place(torch.zeros(5 + at)) for at in range(2)], place(own[: 5 + rank]))
    dist.reduce_scatter(scattered := place(torch.zeros(6)), [place(part) for part in own.split(6)])
    dist.all_to_all_single(swapped := place(torch.zeros(12)), place(own))
    dist.scatter(dealt := place(torch.zeros(6)), [place(part) for part in own.split(6)] if rank == 0 else None, 0)
    dist.gather(place(own), collected := [place(torch.zeros(12)) for _ in range(2)] if rank == 1 else None, 1)
    assert torch.equal(summed, torch.arange(LONG, dtype=torch.int32) * 3)
    keep(strided, flags, empty, reduced, told, *gathered, scattered, swapped, dealt, *(collected or []))
    return [tensor.tolist() for tensor in results]


def test_the_backend_keeps_npu_tensors_on_the_npu(ranks, host_bytes):
    def task(rank):
        allocation = npu_standin.install(rank)
        results = run_every_op(rank, on_npu)
        dist.destroy_process_group()
        return results, allocation.receivers, allocation.close()

    outcomes = in_group(ranks.urls, task)
    assert host_bytes() < 200, "only votes, sizes and the proof of the device"
    assert ranks.client().regions() == []
    expected = in_group(ranks.urls, lambda rank: run_every_op(rank, torch.clone))
    assert host_bytes() > 4 * LONG
    assert outcomes == [(results, 0, True) for results in expected]


def test_a_worker_that_cannot_share_goes_through_the_host_beside_one_that_can(ranks):
    def task(rank):
        npu_standin.install(rank).kind = b"e" if rank else b"c"
        with warnings.catch_warnings(record=True) as caught:
            dist.all_reduce(summed := on_npu(torch.full([LONG], rank + 1.0)))
            with fails("MISMATCH"):
                dist.all_reduce(on_npu(torch.ones(3 + rank)))
            dist.all_reduce(summed)
            dist.all_reduce(bits := on_npu(torch.tensor([5 + rank])), dist.ReduceOp.BXOR)
        return summed.unique().tolist(), bits.tolist(), ["expandable_segments" in str(each.message) for each in caught]

    assert in_group(ranks.urls, task) == [([6], [3], []), ([6], [3], [True])]


def test_the_next_worker_drops_what_a_killed_one_had_shared(ranks):
    def die(rank):
        npu_standin.install(rank)
        dist.all_reduce(on_npu(torch.ones(1)))
        os._exit(3)

    assert in_group(ranks.urls[:1], die, may_die=True) == [3]
    assert [region["name"] for region in ranks.client().regions() if region.get("imported")] != []
    in_group(ranks.urls[:1], lambda _: None)
    assert ranks.client().regions() == []


def test_weights_go_from_one_workers_tensor_into_anothers(ranks, host_bytes):
    def task(rank):
        allocation = npu_standin.install(rank)
        flat = allocation.take(1 << 20, torch.float32).fill_(rank + 1)
        with hcomd.Client(ranks.urls[rank]) as client:
            with fails("INVALID_REQUEST", "contiguous"):
                SharedTensor(client, "model", flat[::2])
            with SharedTensor(client, "model", flat[16:]) as shared:
                place = {"input_region": "model", "input_generation": shared.generation, "count": len(flat) - 16}
                client.join("weights", None, op="broadcast", root=0, dtype="float32", round=0, **place)
                client.join("done", None, op="barrier", round=0)
        return flat[:16].unique().tolist(), flat[16:].unique().tolist(), allocation.receivers, allocation.close()

    assert in_processes(2, task) == [([1], [1], 0, True), ([2], [1], 0, True)]
    assert host_bytes() == 2, "one byte on each rank, which proves the device"
