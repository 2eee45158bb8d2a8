"""Damaged replies give a result or an HcomdError. FUZZ_SECONDS and FUZZ_SEED make the run longer, or another."""

import os
import random
import re
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
import pytest

import hcomd

SECONDS = float(os.environ.get("FUZZ_SECONDS", "1"))
SEED = os.environ.get("FUZZ_SEED", "1")
WORDS = [b"\r\n", b"\r\n\r\n", b" ", b":", b";", b"-", b'"', b"[", b"{", b"null", b"1e999", b"\0", b"\xff", b"[" * 5000]
NUMBERS = [0, 1, -1, 100, 101, 204, 2**31, 2**40, 2**63 - 1, 2**64, 10**30]
VALUES = [b"null", b"7", b"0.5", b'"x"', b"[]", b"[1]", b"[[1]]", b"{}", b"true"]
# Where a value of the JSON is.
VALUE = re.compile(rb'^.*$|\[[^][]*\]|\{[^{}]*\}|"[^"]*"(?!:)')

HEADER = (
    b'{"vectors":{"dtype":"F32","shape":[2,1],"data_offsets":[0,8]},'
    b'"found":{"dtype":"BOOL","shape":[2],"data_offsets":[8,10]},"__metadata__":{"unavailableRanks":"[1]"}}'
)
DATA = np.array([1, 2], np.float32).tobytes() + b"\1\0"
PROBLEM = b'{"code":"KEY_NOT_FOUND","retryable":false,"detail":"no","ranks":[1],"outcome":"none"}'


def mutated(chance: random.Random, data: bytes) -> bytes:
    at = chance.randrange(len(data) + 1)
    number = chance.choice([*re.finditer(rb"\d+", data)])
    value = VALUE.search(data, chance.choice([0, at, at, at])) or number
    start, end, added = chance.choice(
        [
            (at, at + 1, chance.randbytes(1)),
            (at, at + chance.randrange(4), chance.choice(WORDS)),
            (at, len(data), b""),
            (*number.span(), b"%d" % chance.choice(NUMBERS)),
            (*value.span(), chance.choice(VALUES)),
        ]
    )
    return data[:start] + added + data[end:]


def file_of(header: bytes) -> bytes:
    return len(header).to_bytes(8, "little") + header + DATA


def reply_of(body: bytes, status: int = 200, framing: str = "length") -> bytes:
    head = b"HTTP/1.1 %d OK\r\nconnection: close\r\ncontent-type: application/x-safetensors\r\n" % status
    if framing == "chunks":
        return head + b"transfer-encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
    return head + (b"content-length: %d\r\n" % len(body) if framing == "length" else b"") + b"\r\n" + body


DAMAGE: dict[str, Callable[[random.Random], bytes]] = {
    "http": lambda chance: mutated(chance, reply_of(file_of(HEADER), 200, chance.choice(["length", "chunks", "end"]))),
    "safetensors": lambda chance: reply_of(file_of(mutated(chance, HEADER))),
    "problem": lambda chance: reply_of(mutated(chance, PROBLEM), 404),
}


@pytest.fixture
def server() -> Iterator[tuple[str, list[bytes]]]:
    """Its URL, and a list whose one item it sends to each who connects."""
    replies = [reply_of(file_of(HEADER))]

    def serve(listener: socket.socket) -> None:
        while listener.fileno() >= 0:
            try:
                with listener.accept()[0] as connection:
                    connection.sendall(replies[0])
                    connection.shutdown(socket.SHUT_WR)
                    while connection.recv(4096):
                        pass
            except OSError:
                continue

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, args=(listener,), daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", replies


@pytest.mark.parametrize("part", DAMAGE)
def test_a_damaged_reply_is_read_or_refused(server: tuple[str, list[bytes]], part: str) -> None:
    url, replies = server
    client = hcomd.Client(url, retries=0)
    assert client.table("t").lookup([1, 2], details=True).vectors.tolist() == [[1], [2]]
    chance = random.Random(f"{SEED} {part}")
    endings: Counter[str] = Counter()
    escaped = {}
    end = time.monotonic() + SECONDS / len(DAMAGE)
    while endings.total() < 300 or time.monotonic() < end:
        client.close()
        client = hcomd.Client(url, retries=0)
        replies[0] = DAMAGE[part](chance)
        try:
            client.table("t").lookup([1, 2], details=True)
            endings["taken"] += 1
        except Exception as error:
            endings[type(error).__name__] += 1
            if not isinstance(error, hcomd.HcomdError):
                escaped[type(error).__name__] = (error, replies[0][:400])
    client.close()
    print(part, dict(endings))
    assert not escaped
