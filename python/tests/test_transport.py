import os
import pickle
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

import hcomd
from support import TOKEN, Cluster, fails, free_port, in_processes, until, within

BAD_GATEWAY = b"HTTP/1.1 502 Bad Gateway\r\ncontent-length: 6\r\nconnection: close\r\n\r\n<html>"


def cut_short(head, body):
    return head + body[:-1]


@pytest.fixture
def table(client, name):
    made = client.table(name)
    made.create(dim=1, key_type="index", rows=1000)
    made.write(range(1000), np.arange(1000)[:, None])
    return made


def test_the_environment_gives_urls_and_token(cluster, monkeypatch):
    monkeypatch.setenv("HCOMD_URL", f" {cluster.urls[1]}/, {cluster.urls[0]},\r\n")
    monkeypatch.setenv("HCOMD_TOKEN", f"{TOKEN}\n")
    assert hcomd.Client().cluster()["rank"] == 1
    with fails("UNAUTHORIZED"):
        hcomd.Client(token="wrong").tables()
    assert TOKEN not in repr(hcomd.Client())
    for urls in ("localhost:7700", "ftp://127.0.0.1", "http://127.0.0.1:port", []):
        with fails("INVALID_REQUEST", "URL"):
            hcomd.Client(urls)


def test_text_stays_text_in_a_request(table, client):
    with fails("INVALID_REQUEST", "printable"):
        table.write([1], [[5]], idempotency_key="a\r\nb: c")
    with fails("INVALID_REQUEST"):
        client.table(f"{table.name}/lookup?x= y").describe()
    with fails("INVALID_REQUEST"):
        client.request("GET", "/v1/tables HTTP/1.1\r\n")
    assert client.request("GET", f"/v1/tables/{table.name}")["keyType"] == "index"


@pytest.mark.parametrize("lost", [b"", BAD_GATEWAY, cut_short])
def test_a_change_whose_reply_is_lost_lands_once(table, proxy, lost):
    proxy.replies = [lost, lost]
    hcomd.Client(proxy.url).table(table.name).write([1], [[10]], mode="add")
    assert len(proxy.requests) == 3
    assert table.lookup([1]) == 11


def test_outcomes_say_what_is_known(table, proxy):
    dead = hcomd.Client(f"http://127.0.0.1:{free_port()}", retries=1).table(table.name)
    through = hcomd.Client(proxy.url, retries=1).table(table.name)
    for call, outcome in [
        (lambda: dead.lookup([1]), None),
        (lambda: dead.write([1], [[1]]), "none"),
        (lambda: dead.write([1], [[1]], idempotency_key="mine"), "unknown"),
        (lambda: through.write([1], [[1]], mode="add", idempotency_key="mine"), "unknown"),
    ]:
        proxy.replies = [b"", b""]
        with fails("RANK_UNAVAILABLE") as caught:
            call()
        assert (caught.value.outcome, caught.value.retryable) == (outcome, True)
    table.write([1], [[1]], mode="add", idempotency_key="mine")
    assert table.lookup([1]) == 2

    proxy.replies, proxy.requests = [b""], []
    with fails("RANK_UNAVAILABLE") as caught:
        through.drop()
    assert (caught.value.outcome, len(proxy.requests)) == ("unknown", 1)


def test_replies_as_proxies_frame_them(table, proxy):
    start = b"HTTP/1.1 200 OK\r\nContent-Type: application/x-safetensors\r\nConnection: close\r\n"
    through = hcomd.Client(proxy.url, retries=0).table(table.name)
    for frame in [
        lambda _, body: b"HTTP/1.1 100 Continue\r\n\r\n" + start + b"\r\n" + body,
        lambda _, body: (
            start
            + b"Transfer-Encoding: chunked\r\n\r\n9;a=b\r\n%b\r\n%x\r\n%b\r\n0\r\nc: d\r\n\r\n"
            % (body[:9], len(body) - 9, body[9:])
        ),
    ]:
        proxy.replies = [frame]
        assert through.lookup([3, 4]).tolist() == [[3], [4]]
    for frame, code in [
        (lambda _, body: start + b"\r\n" + body[:-4], "INTERNAL"),
        (b"HTTP/1.0 200 OK\r\ncontent-type: text/html\r\n\r\nsign in", "INTERNAL"),
        (b'HTTP/1.0 403 No\r\n\r\n{"code": "Denied"}', "INTERNAL"),
        (b"SSH-2.0\r\n\r\n", "RANK_UNAVAILABLE"),
        (b'HTTP/1.0 418 New\r\n\r\n{"code": "NEWER", "retryable": false}', "NEWER"),
    ]:
        proxy.replies = [frame]
        with fails(code):
            through.lookup([3, 4])


def test_it_moves_on_and_stays_with_a_rank_that_answers(mortal, name):
    client = mortal.client(2, 1, timeout=0.5)
    table = mortal.client().table(name)
    table.create(dim=1, key_type="uint64")
    table.write(range(30), np.ones((30, 1)))
    assert client.cluster()["rank"] == 2
    mortal.signal(2, signal.SIGSTOP)
    with within(5):
        assert client.cluster()["rank"] == client.cluster()["rank"] == 1
    mortal.signal(2)
    client = mortal.client(2, 1)
    found = client.table(name).lookup(range(30), unavailable="zeros", details=True)
    assert found.unavailable_ranks == [2] and 0 < found.found.sum() < 30
    assert_array_equal(found.vectors[:, 0], found.found)
    with fails("RANK_UNAVAILABLE") as caught:
        mortal.client(2, 1).join("own", np.ones(1), op="allreduce", round=0)
    assert caught.value.outcome == "none"


def test_a_refused_upload_gives_the_ranks_reason(client, cluster):
    large = np.zeros(64 << 20, np.uint8)
    with fails("NOT_FOUND"), within(10):
        client.region("absent").write(0, large)
    with fails("UNAUTHORIZED"), within(10):
        hcomd.Client(cluster.urls, "wrong").region("absent").write(0, large)
    with fails("TOO_LARGE"), within(10):
        client.table("absent").write([1], np.zeros((1, 65 << 20), np.float32))


def look_up_often(table, index):
    keys = np.arange(index, 1000, 7)
    return all(np.array_equal(table.lookup(keys)[:, 0], keys) for _ in range(50))


def test_threads_and_forks_share_a_client(table):
    with ThreadPoolExecutor(4) as threads:
        running = [threads.submit(look_up_often, table, index) for index in range(4)]
        assert in_processes(3, lambda index: look_up_often(table, 4 + index)) == [True] * 3
        assert all(each.result() for each in running)
    assert look_up_often(pickle.loads(pickle.dumps(table)), 0)


def test_a_data_loaders_workers_look_up_and_their_errors_keep_the_code(table):
    batches = iter(torch.utils.data.DataLoader(range(994, 1001), batch_size=2, collate_fn=table.lookup, num_workers=2))
    assert [next(batches)[:, 0].tolist() for _ in range(3)] == [[994, 995], [996, 997], [998, 999]]
    with fails("OUT_OF_RANGE"):
        next(batches)
    assert not list(batches)


def test_ctrl_c_ends_every_wait(client, name):
    waits = [
        lambda: client.weights(name).open(),
        lambda: client.messages.receive(tag=999),
        lambda: client.join(name, np.ones(1), op="allreduce", round=0),
        # It would be CONFLICT, had the first not been withdrawn.
        lambda: client.join(name, np.ones(1), op="allreduce", round=0),
        lambda: list(client.events()),
        lambda: hcomd.Client(f"http://127.0.0.1:{free_port()}", retries=6).cluster(),
    ]
    for wait in waits:
        with pytest.raises(KeyboardInterrupt), within(5):
            threading.Timer(0.15, os.kill, (os.getpid(), signal.SIGINT)).start()
            wait()
        assert client.cluster()["world_size"] == 3


def test_close_ends_requests_in_flight(cluster):
    client = cluster.client()
    with ThreadPoolExecutor() as threads, within(5):
        waiting = threads.submit(client.messages.receive, tag=999)
        until(lambda: client._transport._open)
        client.close()
        assert waiting.exception().code == "CANCELLED"
    with fails("CANCELLED"):
        client.cluster()


def test_tls(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    request += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    secure = Cluster(tmp_path, 1, ["--tls-cert", certificate, "--tls-key", key], ca=certificate)
    try:
        client = hcomd.Client(secure.urls, ca=certificate.read_text())
        data = np.random.default_rng(1).integers(0, 256, 1 << 20, np.uint8)
        client.region("secret").create(data.size)
        client.region("secret").write(0, data)
        assert_array_equal(client.region("secret").read(0), data)
        assert client.job(client.collective("barrier", wait=False)["id"]).wait()["state"] == "succeeded"
        # The wait is longer than the timeout, and a new connection is sent session tickets meanwhile.
        with fails("TIMEOUT"):
            secure.client(timeout=0.4, retries=0).messages.receive(timeout=0.7)
        with fails("RANK_UNAVAILABLE", "CERTIFICATE_VERIFY_FAILED"):
            hcomd.Client(secure.urls, retries=0).cluster()
    finally:
        secure.stop()
