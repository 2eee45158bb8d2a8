"""Collectives, transfers, jobs, events and messages."""

import contextlib
import math
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from numpy.testing import assert_array_equal

import hcomd
from support import fails, until, within


def on_each_rank(cluster, task):
    with ThreadPoolExecutor(3) as threads:
        return list(threads.map(lambda rank: task(cluster.client(rank), rank), range(3)))


def test_inline_collectives_and_groups(client, name):
    job = client.collective(
        "allreduce", dtype="float32", inputs=[np.ones(2), torch.ones(2), [1, math.inf]], check_finite=True
    )
    assert job["outputs"] == [[3, "Infinity"]] * 3
    assert job["ranks"][0]["non_finite"] == {"count": 1, "first_index": 1}
    assert client.group(name).create([2, 0])["members"][1]["world_rank"] == 2
    labels = {"run_id": name, "myStep": "1"}
    sent = client.collective("sendrecv", group=name, dtype="int8", from_=2, to=0, inputs=[None, [5]], labels=labels)
    assert (sent["outputs"], sent["labels"]) == ([[5], None], labels)
    assert [each["id"] for each in client.jobs(labels=labels)] == [sent["id"]]
    client.group(name).drop()


def test_joins_give_what_they_were_given(cluster, name):
    def member(client, rank):
        brain = client.join(name, torch.full((2, 2), rank, dtype=torch.bfloat16), op="allreduce", round=0)
        gathered = client.join(name, np.int16([[rank, 9]]), op="allgather", round=1, shape=[1, 2])
        heard = client.join(
            name, [1.5] if rank == 1 else None, op="broadcast", round=2, root=1, dtype="float64", count=1
        )
        uneven = client.join(name, np.full(rank, rank), op="allgatherv", round=3, counts=[0, 1, 2])
        assert client.join(name, op="barrier", round=4) is None
        assert torch.equal(brain, torch.full((2, 2), 3, dtype=torch.bfloat16))
        assert_array_equal(gathered, np.int16([[0, 9], [1, 9], [2, 9]]), strict=True)
        assert (heard.tolist(), uneven.tolist()) == ([1.5], [1, 2, 2])

    on_each_rank(cluster, member)
    with fails("TIMEOUT") as caught:
        cluster.client(0).join(name, [1], op="allreduce", round=5, timeout_ms=50)
    assert caught.value.ranks == [1, 2] and caught.value.job_id
    with fails("INVALID_REQUEST", "holds int64"):
        cluster.client(0).join(name, [1], op="allreduce", round=6, dtype="float64")


def test_joins_by_place_and_transfers(cluster, client, name):
    client.region(name).create(8, attachable=True)

    def member(own, rank):
        attachment = own.region(name).attach()
        with attachment as memory:
            memory[:4] = rank + 1
            place = {"input_region": name, "input_generation": attachment.generation}
            job = own.join_by_place(name, op="allreduce", round=0, dtype="uint8", count=2, **place)
            return memory[:4].tolist(), own.job(job).describe()["state"]

    assert on_each_rank(cluster, member) == [([6, 6, rank, rank], "succeeded") for rank in (1, 2, 3)]
    item = {"remote_rank": 2, "remote": {"region": name}, "local": {"region": name, "offset": 4}, "length": 4}
    client.transfer("read", rank=0, items=[item])
    assert client.region(name).read(0).tolist() == [6, 6, 1, 1, 6, 6, 3, 3]


def test_progress_and_its_bar(client, name, capsys):
    client.region(name).create(8 << 20)
    job = client.job(
        client.collective("allreduce", dtype="uint8", count=8 << 20, input={"region": name}, wait=False)["id"]
    )
    *_, last = job.progress(bar=True)
    assert (last["state"], last["ranks"][2]["done_bytes"]) == ("succeeded", 8 << 20)
    assert "allreduce: 100%" in capsys.readouterr().err
    assert job.wait()["state"] == job.cancel()["state"] == "succeeded"
    assert capsys.readouterr().err == ""
    inline = client.collective("allreduce", dtype="int8", inputs=[[1]] * 3, wait=False)
    assert client.job(inline["id"]).wait()["outputs"] == [[3]] * 3
    with fails("NOT_FOUND"):
        client.job("0-absent").wait()
    client.region(name).drop()


def test_progress_leaves_a_silent_rank_and_raises_the_jobs_error(mortal):
    client = mortal.client(0)
    mortal.signal(2, signal.SIGSTOP)
    job = client.collective("barrier", wait=False)
    states = mortal.client(1, 0, timeout=0.6).job(job["id"]).progress()
    assert next(states)["state"] == "queued"
    mortal.signal(1, signal.SIGSTOP)
    client.job(job["id"]).cancel()
    with fails("CANCELLED"), within(10):
        list(states)


def test_events(client, name):
    with contextlib.closing(client.events()) as events, ThreadPoolExecutor() as threads:
        heard = threads.submit(lambda: next(event for event in events if event.get("name") == name))
        until(lambda: client.weights(name).publish({"w": [1]}) and heard.done())
        assert heard.result()["type"] == "weights"


def test_messages(cluster, proxy):
    inbox = cluster.client(1).messages
    proxy.replies = [b""]
    hcomd.Client(proxy.url).messages.send(b"once", to=1, tag=7)
    cluster.client(2).messages.send(np.uint8([1, 2]), to=1, tag=8)
    probed = inbox.probe(source=2)
    assert (probed["tag"], probed["bytes"]) == (8, 2)
    assert [(each.data, each.repeated) for each in map(inbox.take, [probed["id"]] * 2)] == [
        (b"\1\2", False),
        (b"\1\2", True),
    ]
    message = inbox.receive()
    assert (message.data, message.source, message.tag) == (b"once", 0, 7)
    for wait in (inbox.receive, inbox.probe):
        with fails("TIMEOUT"), within(2):
            wait(timeout=0.05)
