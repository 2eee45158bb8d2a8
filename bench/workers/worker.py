"""Usage: worker.py URL RANK. A worker on its rank's machine: it runs one JSON command a line, and answers each."""

import ctypes
import http.client
import json
import mmap
import os
import socket
import struct
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import urlencode, urlsplit

import numpy as np

PAGE_BYTES = 4096
HUGE_PAGE_BYTES = 2 << 20
MAP_FIXED = 0x10


def map_aligned(file: int, size: int, flags: int) -> np.ndarray:
    """At a multiple of 2 MiB, as docs/attach.md advises. The map ends with the reservation that it lies in."""
    reserved = np.frombuffer(mmap.mmap(-1, size + HUGE_PAGE_BYTES, mmap.MAP_PRIVATE), np.uint8)
    memory = reserved[-reserved.ctypes.data % HUGE_PAGE_BYTES :][:size]
    address, access = ctypes.c_void_p(memory.ctypes.data), mmap.PROT_READ | mmap.PROT_WRITE
    if ctypes.CDLL(None).mmap(address, ctypes.c_size_t(size), access, flags | MAP_FIXED, file, ctypes.c_long(0)) == -1:
        sys.exit("cannot map")
    return memory


class Worker:
    def __init__(self, url: str, rank: int) -> None:
        self.rank = rank
        self.http = http.client.HTTPConnection(urlsplit(url).netloc)
        self.round = 0
        self.pins: list[socket.socket] = []

    def post(self, path: str, body: Any = None, kind: str = "application/octet-stream") -> http.client.HTTPResponse:
        self.http.request("POST", path, body, {} if body is None else {"content-type": kind})
        reply = self.http.getresponse()
        if reply.status != 200:
            sys.exit(reply.read().decode())
        return reply

    def attach(self, path: str, flags: int) -> np.ndarray:
        ticket = json.load(self.post(path))
        self.pins.append(socket.socket(socket.AF_UNIX))
        self.pins[-1].connect(ticket["socket"])
        self.pins[-1].sendall(ticket["ticket"].encode() + b"\n")
        _, (file,), _, _ = socket.recv_fds(self.pins[-1], 4096, 1)
        memory = map_aligned(file, ticket["bytes"], flags)
        os.close(file)
        return memory

    def join(self, body: Any = None, **fields: Any) -> http.client.HTTPResponse:
        self.round += 1
        return self.post(f"/v1/collectives/bench/join?{urlencode({'round': self.round, **fields})}", body)

    def allreduce(self, size: int, runs: int, by_place: bool) -> list[float]:
        """Out of place, with new inputs before each run. Gives each run's time in ms."""
        memory = self.attach("/v1/regions/grads/attach", mmap.MAP_SHARED) if by_place else np.ones(2 * size, np.uint8)
        given, result = memory[:size].view(np.float32), memory[size : 2 * size].view(np.float32)
        places = {"inputRegion": "grads", "outputRegion": "grads", "outputOffset": size, "count": size // 4}
        pattern = (np.arange(size // 4) % 61).astype(np.float32)
        times = []
        for run in range(runs):
            np.add(pattern, run + self.rank, out=given)
            self.join(op="barrier").read()
            started = time.perf_counter()
            if by_place:
                self.join(op="allreduce", dtype="float32", **places).read()
            else:
                self.join(given.data.cast("B"), op="allreduce", dtype="float32").readinto(result.data.cast("B"))
            times.append((time.perf_counter() - started) * 1000)
            self.join(op="barrier").read()
        if not np.array_equal(result, 2 * pattern + 2 * runs - 1):
            sys.exit("a wrong element")
        return times

    def train(self, size: int, step: int) -> None:
        """Leaves new weights in the worker's own memory."""
        if not hasattr(self, "stage"):
            self.stage = self.attach("/v1/regions/stage/attach", mmap.MAP_SHARED)
            self.stage.fill(0)
            self.weights = np.empty(size, np.uint8)
        self.weights.fill(step % 256)

    def publish(self) -> float:
        """Gives the time at which it began, on the clock that all processes share."""
        started = time.monotonic()
        size = self.weights.size
        header = json.dumps({"w": {"dtype": "U8", "shape": [size], "data_offsets": [0, size]}}).encode()
        head = struct.pack("<Q", PAGE_BYTES - 8) + header.ljust(PAGE_BYTES - 8)
        self.stage[:PAGE_BYTES] = np.frombuffer(head, np.uint8)
        cores = len(os.sched_getaffinity(0))
        with ThreadPoolExecutor(cores) as threads:  # As torch's copy_ does.
            list(
                threads.map(
                    np.copyto, *(np.array_split(each, cores) for each in (self.stage[PAGE_BYTES:], self.weights))
                )
            )
        self.post("/v1/weights/policy/versions?wait=true", '{"region": "stage"}', "application/json").read()
        return started * 1000

    def hold(self, version: int) -> float:
        """Waits for the version, maps it and reads from every page. Gives the time at which it had."""
        path = f"/v1/weights/policy/versions/{version}/attach?timeoutMs=60000"
        self.held = self.attach(path, mmap.MAP_PRIVATE)[PAGE_BYTES:]
        if not (self.held[::PAGE_BYTES] == version % 256).all():
            sys.exit("a wrong page")
        return time.monotonic() * 1000

    def check(self, version: int) -> None:
        if not self.held.min() == self.held.max() == version % 256:
            sys.exit("a wrong byte")

    def release(self) -> None:
        del self.held
        self.pins.pop().close()


def main() -> None:
    worker = Worker(sys.argv[1], int(sys.argv[2]))
    for line in sys.stdin:
        command, *arguments = json.loads(line)
        print(json.dumps(getattr(worker, command)(*arguments)), flush=True)


main()
