import contextlib
import multiprocessing
import os
import signal
import threading
import time
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

import hcomd.torch
from hcomd.torch import _board, _circle, _process_group, _work
from hcomd.torch._rendezvous import Rendezvous
from support import fails, in_processes, within
from workers import in_group


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def total():
    dist.all_reduce(tensor := torch.tensor(dist.get_rank() + 1))
    return tensor.item()


def test_a_killed_worker_is_named_at_once_and_the_next_job_starts_clean(cluster, client, tmp_path):
    urls = [cluster.urls[2], cluster.urls[0]]

    def first_job(rank):
        model = DistributedDataParallel(torch.nn.Linear(2, 2))
        loss = model(torch.ones(2)).sum()
        if rank == 0:
            dist.isend(torch.tensor(-1), 1)
            die()
        with pytest.raises(RuntimeError, match="torch rank 0 is on rank 2"), within(10):
            loss.backward()
        with fails("RANK_UNAVAILABLE") as caught, within(10):
            dist.recv(torch.ones(1), 0, tag=1)
        assert caught.value.ranks == [2]
        die()

    def second_job(rank):
        heard = torch.tensor(7 * (1 - rank))
        dist.recv(heard) if rank else dist.send(heard, 1)
        return heard.item(), total()

    # The store is left as the first job had it, too.
    assert in_group(urls, first_job, store=tmp_path / "store", may_die=True) == [-signal.SIGKILL] * 2
    assert len([each for each in client.regions() if each["name"].startswith("torch-")]) == 2
    client.region("with-torch-rank0-gone-0-board").create(64, ranks=[0])
    assert in_group(urls, second_job, store=tmp_path / "store") == [(7, 3), (7, 3)]
    assert [each for each in client.regions() if "torch-" in each["name"]] == []


def test_an_absent_worker_is_named_within_torchs_timeout(cluster, way):
    def worker(rank):
        brief = dist.new_group(timeout=timedelta(seconds=2))
        if rank == 0:
            works = [dist.all_reduce(torch.ones(1), group=brief, async_op=True) for _ in range(10)]
            works.append(dist.irecv(torch.ones(1), group=brief))
            with fails("TIMEOUT", "goes on"):
                works[0].wait(timedelta(milliseconds=10))
            with within(7):
                for work in works:
                    with fails("TIMEOUT", "torch rank 1 is on rank 2"):
                        work.wait()
            with fails("TIMEOUT", "torch rank 1 did not come"), within(5):
                dist.new_group(timeout=timedelta(seconds=0.2))
        return total()

    assert in_group(cluster.urls[1:], worker) == [3, 3]


def test_coalesced_tensors_wait_out_one_timeout_together(cluster):
    def worker(rank):
        brief = dist.new_group(timeout=timedelta(seconds=2))
        if rank == 0:
            with fails("TIMEOUT"), within(7):
                dist.all_reduce_coalesced([torch.ones(1) for _ in range(10)], group=brief)
        return total()

    assert in_group(cluster.urls[1:], worker) == [3, 3]


def test_a_timeout_may_be_longer_than_a_joins(cluster, monkeypatch):
    monkeypatch.setattr(_circle, "LONGEST_JOIN_SECONDS", 1.5)
    monkeypatch.setattr(_process_group, "meet_neighbours", lambda _, all_agree: all_agree(False) or None)

    def worker(rank):
        time.sleep(2.2 * rank)
        return total()

    assert in_group(cluster.urls[:2], worker) == [3, 3]


def test_a_group_goes_on_after_a_timeout_and_never_mixes_two_calls(cluster):
    failed = multiprocessing.Event()

    def worker(rank):
        brief = dist.new_group(timeout=timedelta(seconds=2))
        first, second = torch.tensor(1 + rank), torch.tensor(10 + 10 * rank)
        if rank == 0:
            with fails("TIMEOUT"):
                dist.all_reduce(first, group=brief)
            failed.set()
        else:
            failed.wait(30)
            dist.all_reduce(first, group=brief)
        dist.all_reduce(second, group=brief)
        return first.item(), second.item()

    assert in_group(cluster.urls[:2], worker) == [(1, 30), (3, 30)]


@pytest.mark.parametrize(
    ("number", "way"), [(signal.SIGKILL, "neighbours"), (signal.SIGSTOP, "joins")], indirect=["way"]
)
def test_a_rank_that_is_lost_in_a_step_gives_an_exception(mortal, client, name, number, way):
    client.table(name).create(2, "index", rows=30, optimizer={"type": "sgd", "lr": 1})

    def worker(rank):
        bags = hcomd.torch.EmbeddingBagCollection(mortal.client(0, retries=0), [name])
        dense = DistributedDataParallel(
            torch.nn.Linear(2, 2), process_group=dist.new_group(timeout=timedelta(seconds=2))
        )
        loss = dense(bags(range(30), [30])).sum()
        dist.barrier()
        if rank == 1:
            os.kill(mortal.processes[2].pid, number)
            while number == signal.SIGKILL and not hcomd.torch._station.Station.current.arena.has_lost_its_rank:
                time.sleep(0.01)
        with pytest.raises(RuntimeError, match="torch rank 1 is on rank 2"), within(12):
            loss.backward()
        if number == signal.SIGKILL:
            with fails("RANK_UNAVAILABLE"), within(12):
                bags.step()
        return "survived"

    assert in_group(mortal.urls[1:], worker) == ["survived"] * 2


def test_ctrl_c_ends_a_wait_and_the_group_can_be_destroyed(cluster):
    ended = multiprocessing.Event()

    def worker(rank):
        if rank == 1:
            return ended.wait(30)
        with within(8):
            with pytest.raises(KeyboardInterrupt):
                threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
                dist.barrier()
            dist.destroy_process_group()
        return ended.set()

    assert in_group(cluster.urls[:2], worker) == [None, True]


def test_an_interrupt_just_before_a_step_is_posted_leaves_nobody_waiting(cluster):
    post = _board.Board._post

    def interrupt(_):
        _board.Board._post = post
        raise KeyboardInterrupt

    def worker(rank):
        if rank == 0:
            _board.Board._post = interrupt
        with contextlib.suppress(KeyboardInterrupt):
            total()
        return total()

    assert in_group(cluster.urls[:2], worker, seconds=15) == [3, 3]


def test_futures_end_in_the_child_of_a_process_that_has_had_some():
    def future_ends(_):
        work, ended = _work.Work([]), threading.Event()
        work.get_future().add_done_callback(lambda _: ended.set())
        work.ended.set_result(None)
        return ended.wait(5)

    def parent(_):
        assert future_ends(0)
        time.sleep(0.1)
        if not (child := os.fork()):
            os._exit(not future_ends(0))
        return os.waitpid(child, 0)[1]

    assert in_processes(1, parent) == [0]


def test_a_signals_handler_may_destroy_the_group_whose_call_it_interrupts(cluster, way):
    ended = multiprocessing.Event()

    def on_signal(*_):
        with fails("INVALID_REQUEST", "handler"):
            dist.barrier()
        dist.destroy_process_group()

    def worker(rank):
        if rank == 1:
            return ended.wait(30)
        signal.signal(signal.SIGUSR1, on_signal)
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGUSR1)).start()
        with fails("CANCELLED"), within(8):
            total()
        return ended.set()

    assert in_group(cluster.urls[:2], worker) == [None, True]


def test_workers_find_their_ranks_or_all_say_why_not(cluster, tmp_path):
    first, second, third = cluster.urls

    def ranks_of(*urls, launched=False):
        def worker(rank):
            os.environ.update({"HCOMD_URL": urls[rank]} | ({"LOCAL_RANK": str(rank)} if launched else {}))
            try:
                dist.init_process_group("hcomd", f"file://{tmp_path}/store", rank=rank, world_size=2)
            except hcomd.HcomdError as error:
                return str(error)
            assert total() == 3
            own = hcomd.torch._station.Station.current.rank
            dist.destroy_process_group()
            return own

        (tmp_path / "store").unlink(missing_ok=True)
        return in_processes(2, worker)

    assert ranks_of(second, second, launched=True) == [1, 2]
    assert ranks_of(third, first, launched=True) == [2, 0]
    assert ranks_of(*[f"{third},{first}"] * 2) == [2, 0]
    assert all("workers [0, 1] all have rank 1" in error for error in ranks_of(second, second))
    assert all("workers [0, 1] all have rank 2" in error for error in ranks_of(third, third, launched=True))
    assert all("worker 1 cannot use its rank" in error for error in ranks_of(first, f"{second}/wrong"))


def test_a_worker_may_arrive_in_the_middle_of_a_poll():
    store = dist.HashStore()

    class LateStore:
        set, multi_get = store.set, store.multi_get

        def check(self, keys):
            found = store.check(keys)
            store.set("topic/1", "2")
            return found

    assert Rendezvous(LateStore(), [0, 1], 0, 5)._gather("topic", 1) == [1, 2]
