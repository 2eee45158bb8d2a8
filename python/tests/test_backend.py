"""The backend beside Gloo, in the same workers. Their order is not that of their ranks."""

import pytest
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from torch.distributed import ReduceOp
from torch.distributed.algorithms.ddp_comm_hooks import powerSGD_hook
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from torch.nn.parallel import DistributedDataParallel

import hcomd.torch
from hcomd.torch import _neighbours, _operation
from support import fails
from workers import in_group

INTEGERS = [torch.uint8, torch.int8, torch.int32, torch.int64]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
SIZE = 3


@pytest.fixture
def urls(cluster):
    return [cluster.urls[rank] for rank in (2, 0, 1)]


def assert_equal(ours, theirs, what=""):
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0, msg=lambda text: f"{what}: {text}")


class Calls:
    """Each gives what the call leaves on this worker. The values are small integers, so sums are exact."""

    def __init__(self, group, dtype, count, make=torch.empty):
        self.group, self.dtype, self.count, self.make = group, dtype, count, make
        self.rank = dist.get_rank()
        self.random = torch.Generator().manual_seed(self.rank)

    def new(self, blocks=1, count=None):
        count = blocks * self.count if count is None else count
        values = torch.randint(0 if self.dtype in (torch.bool, torch.uint8) else -2, 3, (count,), generator=self.random)
        return self.make(count, dtype=self.dtype).copy_(values)

    def each(self):
        return [self.new() for _ in range(SIZE)]

    def all_reduce(self, op=ReduceOp.SUM):
        dist.all_reduce(tensor := self.new(), op, self.group)
        return tensor

    def all_reduce_coalesced(self, op=ReduceOp.SUM):
        dist.all_reduce_coalesced(tensors := self.each(), op, self.group)
        return tensors

    def reduce(self, op=ReduceOp.SUM):
        dist.reduce(tensor := self.new(), 1, op, self.group)
        return tensor if self.rank == 1 else None

    def reduce_scatter(self, op=ReduceOp.SUM):
        dist.reduce_scatter(output := self.new(), self.each(), op, self.group)
        return output

    def reduce_scatter_tensor(self, op=ReduceOp.SUM):
        dist.reduce_scatter_single(output := self.new(), self.new(SIZE), op, self.group)
        return output

    def broadcast(self):
        dist.broadcast(tensor := self.new(), 2, self.group)
        return tensor

    def all_gather(self):
        dist.all_gather(outputs := self.each(), self.new(), self.group)
        return outputs

    def all_gather_tensor(self):
        dist.all_gather_single(output := self.new(SIZE), self.new(), self.group)
        return output

    def all_gather_in_place(self):
        output = self.new(SIZE)
        dist.all_gather_single(output, output.view(SIZE, self.count)[self.rank], self.group)
        return output

    def gather(self):
        dist.gather(self.new(), outputs := self.each() if self.rank == 0 else None, 0, self.group)
        return outputs

    def scatter(self):
        dist.scatter(output := self.new(), self.each() if self.rank == 1 else None, 1, self.group)
        return output

    def all_to_all(self):
        outputs, inputs = self.each(), self.each()
        dist.all_to_all(outputs, inputs, self.group)
        return outputs

    def all_to_all_tensor(self):
        dist.all_to_all_single(output := self.new(SIZE), self.new(SIZE), group=self.group)
        return output

    def all_to_all_uneven(self):
        rows = [[0, 1, 2], [3, 0, 1], [1, 1, 0]]
        sent, received = rows[self.rank], [row[self.rank] for row in rows]
        output, input = (self.new(sum(counts)).view(sum(counts), self.count) for counts in (received, sent))
        dist.all_to_all_single(output, input, received, sent, self.group)
        return output

    def ring(self):
        sent, received = [self.new(), self.new()], [self.new(), self.new()]
        steps = [dist.P2POp(dist.isend, tensor, (self.rank + 1) % SIZE, self.group) for tensor in sent]
        steps += [dist.P2POp(dist.irecv, tensor, (self.rank - 1) % SIZE, self.group) for tensor in received]
        for work in dist.batch_isend_irecv(steps):
            work.wait()
        return received


REDUCING = [Calls.all_reduce, Calls.reduce, Calls.reduce_scatter, Calls.reduce_scatter_tensor]
MOVING = [Calls.broadcast, Calls.all_gather, Calls.all_gather_tensor, Calls.all_gather_in_place, Calls.gather]
MOVING += [Calls.scatter, Calls.all_to_all, Calls.all_to_all_tensor, Calls.all_to_all_uneven, Calls.ring]


def compare(gloo, call, dtype, count, *op, make=torch.empty):
    ours, theirs = call(Calls(None, dtype, count, make), *op), call(Calls(gloo, dtype, count), *op)
    assert_equal(ours, theirs, f"{call.__name__} {op} of {count} {dtype}")


def test_each_collective_and_dtype_equals_gloos(urls, way):
    def worker(rank):
        gloo = dist.new_group(backend="gloo")
        for dtype in [*INTEGERS, *FLOATS, torch.bool]:
            for call in REDUCING + MOVING:
                compare(gloo, call, dtype, 5)
            for op in (ReduceOp.PRODUCT, ReduceOp.MIN, ReduceOp.MAX):
                compare(gloo, Calls.all_reduce, dtype, 9, op)
        for call in REDUCING:
            for op in (ReduceOp.MAX, ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR):
                compare(gloo, call, torch.int32, 9, op)
            mean = call(Calls(None, torch.float32, 5), ReduceOp.AVG)
            total = call(Calls(gloo, torch.float32, 5))
            torch.testing.assert_close(mean, None if total is None else total / SIZE)
        for call in (Calls.all_reduce, Calls.all_gather, Calls.broadcast, Calls.all_to_all_tensor):
            compare(gloo, call, torch.complex64, 5)
        for op in (ReduceOp.SUM, ReduceOp.MAX):
            compare(gloo, Calls.all_reduce_coalesced, torch.float32, 5, op)
        assert Calls(None, torch.bool, 64).all_reduce().view(torch.uint8).max() == 1
        halved = Calls(None, torch.float32, 5).all_reduce(dist._make_nccl_premul_sum(0.5))
        assert_equal(halved, Calls(gloo, torch.float32, 5).all_reduce() / 2)
        for call in REDUCING + MOVING:
            result = call(Calls(None, torch.float32, 0))
            assert all(each is None or each.numel() == 0 for each in (result if isinstance(result, list) else [result]))

    in_group(urls, worker)


def strided(count, dtype):
    return torch.empty(count, 2, dtype=dtype)[:, 0]


def test_neighbours_need_no_job_and_give_the_bits_of_one(urls, client, monkeypatch):
    def newest_job():
        return client.request("GET", "/v1/jobs?limit=1")["items"][0]["id"]

    def worker(rank):
        values = torch.randn(999, generator=torch.Generator().manual_seed(rank)) * 100
        values[:4] = torch.tensor([float("nan") if rank == 1 else 1, float("inf") * (rank - 0.5), 3e38, 6e4])

        def results():
            ops = (ReduceOp.SUM, ReduceOp.AVG, ReduceOp.PRODUCT, ReduceOp.MIN, ReduceOp.MAX)
            tensors = [(values.to(dtype, copy=True), op) for dtype in FLOATS for op in ops]
            return [dist.all_reduce(tensor, op) or tensor for tensor, op in tensors]

        dist.barrier()
        before, direct = newest_job(), results()
        assert newest_job() == before
        monkeypatch.setattr(_neighbours, "MOST_READ_BYTES", -1)
        torch.testing.assert_close(direct, results(), rtol=0, atol=0, equal_nan=True)
        assert newest_job() != before

    in_group(urls, worker)


def test_pieces_allocated_tensors_and_far_workers_give_the_same(urls, monkeypatch, way):
    monkeypatch.setattr(_operation, "PIECE_BYTES", 1024)
    monkeypatch.setattr(_neighbours, "SLOT_BYTES", 384)

    def worker(rank):
        gloo = dist.new_group(backend="gloo")
        mixed = [hcomd.torch.empty, torch.empty, strided][rank]
        for make in (hcomd.torch.empty, mixed):
            for call in REDUCING + MOVING:
                compare(
                    gloo,
                    call,
                    torch.float32,
                    601 if call in (Calls.all_reduce, Calls.broadcast, Calls.ring) else 150,
                    make=make,
                )
        if rank == 0:
            # As on another machine.
            hcomd.torch._station.Station.current.arena, arena = None, hcomd.torch._station.Station.current.arena
        for call in REDUCING + MOVING:
            compare(gloo, call, torch.int64, 70, make=hcomd.torch.empty)
        if rank == 0:
            hcomd.torch._station.Station.current.arena = arena

    in_group(urls, worker)


def test_the_allocator_copies_nothing_and_frees(cluster, client, monkeypatch):
    def worker(rank):
        def own_regions():
            return [each["bytes"] for each in client.regions() if each["name"].startswith(f"torch-rank{rank}-")]

        monkeypatch.setattr(_operation, "_pack", None)
        monkeypatch.setattr(_neighbours, "MOST_READ_BYTES", -1)
        for _ in range(3):
            tensor = hcomd.torch.zeros(5, 1 << 20).add_(rank + 1)
            dist.all_reduce(tensor)
            assert tensor.eq(3).all()
            del tensor
        assert len(own_regions()) == 2
        kept = hcomd.torch.zeros((4,), dtype=torch.int8)[2:]
        blocks = [hcomd.torch.empty(1000, dtype=torch.int8).fill_(at + 1) for at in range(50)]
        del blocks[::2]
        blocks += [hcomd.torch.zeros(size, dtype=torch.int8) for size in (500, 1000, 3000)]
        assert [block.float().mean().item() for block in blocks] == [*range(2, 51, 2), 0, 0, 0]
        dist.destroy_process_group()
        assert own_regions() == [] and kept.tolist() == [0, 0]

    in_group(cluster.urls[:2], worker)
    with fails("INVALID_REQUEST", "init_process_group"):
        hcomd.torch.empty(1)


def test_groups_objects_and_async(urls):
    def worker(rank):
        pair, alone = dist.new_group([0, 2]), dist.new_group([1])
        tensors = [torch.full((3,), rank + 1.0) for _ in range(3)]
        works = [dist.all_reduce(tensors[0], async_op=True), dist.broadcast(tensors[1], 1, async_op=True)]
        dist.all_reduce(tensors[2], group=alone if rank == 1 else pair)
        assert works[1].get_future().wait()[0] is tensors[1]
        assert all(work.wait() and work.is_completed() for work in works)
        assert [tensor[0] for tensor in tensors] == [6, 2, 2 if rank == 1 else 4]
        dist.destroy_process_group(alone if rank == 1 else pair)

        dist.all_gather_object(objects := [None] * SIZE, {"rank": "x" * rank})
        assert objects == [{"rank": "x" * at} for at in range(SIZE)]
        dist.all_gather(uneven := [torch.empty(at) for at in range(SIZE)], torch.full((rank,), 1.0 * rank))
        assert torch.cat(uneven).tolist() == [1, 2, 2]
        dist.reduce_scatter(own := torch.empty(rank), uneven)
        assert own.tolist() == [3 * rank] * rank
        assert functional.all_reduce(torch.ones(2), "sum", dist.group.WORLD).tolist() == [3, 3]
        dist.all_reduce(sparse := torch.eye(3)[: rank + 1].repeat(3, 1)[:3].to_sparse(1))
        assert sparse.to_dense().tolist() == [[3, 0, 0], [1, 2, 0], [2, 0, 1]]
        with torch.inference_mode():
            dist.all_reduce(turned := torch.ones(2, 3).t())
        dist.all_reduce(scalar := torch.tensor(1.0, requires_grad=True))
        assert turned.eq(3).all() and scalar == 3

        if rank == 0:
            heard = torch.empty(1)
            assert sorted((dist.recv(heard, tag=5), heard.item()) for _ in range(2)) == [(1, 10), (2, 20)]
            assert (dist.recv(heard, 1, tag=7), heard.item()) == (1, -1)
        else:
            early = dist.isend(torch.tensor([-1.0]), 0, tag=7) if rank == 1 else None
            dist.send(torch.tensor([10.0 * rank]), 0, tag=5)
            assert early is None or early.wait()
        dist.barrier()

    in_group(urls, worker)


def test_what_does_not_fit_is_refused_on_all_and_the_group_goes_on(cluster, monkeypatch, way):
    monkeypatch.setattr(_operation, "PIECE_BYTES", 1024)

    def worker(rank):
        for call in [
            lambda: dist.all_reduce(torch.ones(256 * (1 + rank))),
            lambda: dist.all_reduce(torch.ones(256 * (3 + rank))),
            lambda: dist.all_reduce(torch.ones(1 + rank * (9 << 20))),
            lambda: dist.all_reduce(torch.eye(2).to_sparse(1 + rank)),
            lambda: dist.all_reduce(torch.ones(2 + rank, 3 - rank).to_sparse()),
            lambda: dist.broadcast(torch.ones(2), rank),
            lambda: dist.broadcast(torch.ones(2, dtype=[torch.int32, torch.float32][rank]), 0),
            lambda: dist.all_reduce(torch.ones(2)) if rank else dist.barrier(),
            lambda: dist.all_to_all_single(torch.ones(2), torch.ones(2), [1, 1], [2 * rank, 2 - 2 * rank]),
            lambda: dist.recv(torch.ones(3), 0) if rank else dist.send(torch.ones(2), 1),
        ]:
            with fails("MISMATCH"):
                call()
        with fails("UNSUPPORTED"):
            dist.all_reduce(torch.ones(1, dtype=torch.int32), ReduceOp.AVG)
        with fails("INVALID_REQUEST"):
            dist.all_gather_single(torch.ones(4), torch.ones(3))
        dist.all_reduce(tensor := torch.ones(1))
        return tensor.item()

    assert in_group(cluster.urls[1:], worker) == [2, 2]


def new_model():
    torch.manual_seed(0)
    return torch.nn.Sequential(
        torch.nn.Embedding(9, 4, sparse=False), torch.nn.Linear(4, 7), torch.nn.Tanh(), torch.nn.Linear(7, 1)
    )


def train(model, share=slice(None)):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for batch in torch.randint(9, (4, 6), generator=torch.Generator().manual_seed(1)):
        optimizer.zero_grad()
        (model(batch[share]).squeeze(1) - batch[share]).square().mean().backward()
        optimizer.step()
    return model


def test_ddp_and_fsdp_reach_the_weights_of_one_process(cluster):
    wanted = train(new_model()).state_dict()

    def worker(rank):
        share = slice(rank, None, 2)
        for sparse, options in [
            (False, {}),
            (True, {}),
            (False, {"find_unused_parameters": True, "bucket_cap_mb": 1e-5}),
        ]:
            model = new_model()
            model[0].sparse = sparse
            torch.nn.init.constant_(model[1].bias, 5) if rank else None
            torch.testing.assert_close(
                train(DistributedDataParallel(model, **options), share).module.state_dict(), wanted
            )

        # This hook waits for collectives inside the callback of another.
        results = []
        for group in (dist.group.WORLD, dist.new_group(backend="gloo")):
            model = DistributedDataParallel(new_model(), process_group=group)
            model.register_comm_hook(
                powerSGD_hook.PowerSGDState(group, start_powerSGD_iter=2, min_compression_rate=0),
                powerSGD_hook.powerSGD_hook,
            )
            results.append(train(model, share).state_dict())
        torch.testing.assert_close(*results)

        model = new_model()
        mesh = init_device_mesh("cpu", (2,))
        for module in (model[1], model):
            fully_shard(module, mesh=mesh)
        torch.testing.assert_close(
            {name: each.full_tensor() for name, each in train(model, share).state_dict().items()}, wanted
        )

        model = train(FullyShardedDataParallel(new_model(), device_id=torch.device("cpu")), share)
        with FullyShardedDataParallel.summon_full_params(model):
            torch.testing.assert_close({name: each.data for name, each in model.named_parameters()}, dict(wanted))

    in_group([cluster.urls[2], cluster.urls[0]], worker)
