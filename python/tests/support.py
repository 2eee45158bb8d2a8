"""Real ranks on loopback, workers in forked processes, and a proxy that fails on request."""

import contextlib
import json
import multiprocessing
import os
import random
import signal
import socket
import ssl
import subprocess
import threading
import time
import traceback
import urllib.request
from pathlib import Path

import pytest

import hcomd

ROOT = Path(__file__).resolve().parents[2]
TOKEN = "python-token"


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.01)
    return value


@contextlib.contextmanager
def fails(code, match=None):
    with pytest.raises(hcomd.HcomdError, match=match) as caught:
        yield caught
    assert caught.value.code == code, caught.value


@contextlib.contextmanager
def within(seconds):
    started = time.monotonic()
    try:
        yield
    finally:
        assert time.monotonic() - started < seconds


def free_port():
    """Below the range that the kernel hands out, and the one that the TypeScript tests use."""
    while True:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", random.SystemRandom().randrange(2000, 10_000)))
            return probe.getsockname()[1]


class Cluster:
    def __init__(self, folder, size, args=(), limits=None, ca=None, env=None):
        ports = set()
        while len(ports) < size:
            ports.add(free_port())
        self.urls = [f"{'https' if ca else 'http'}://127.0.0.1:{port}" for port in ports]
        self.folder, self.args, self.limits, self.ca, self.env = folder, args, limits, ca, env or {}
        self.processes = [self._spawn(rank) for rank in range(size)]
        self._await_ready()

    def client(self, *ranks, **options):
        return hcomd.Client([self.urls[rank] for rank in ranks] or self.urls, TOKEN, ca=self.ca, **options)

    def signal(self, rank, number=signal.SIGKILL):
        self.processes[rank].send_signal(number)
        if number == signal.SIGKILL:
            self.processes[rank].wait()

    def heal(self):
        for rank, process in enumerate(self.processes):
            if process.poll() is None:
                process.send_signal(signal.SIGCONT)
            else:
                self.processes[rank] = self._spawn(rank)
        self._await_ready()

    def stop(self):
        for rank in range(len(self.urls)):
            self.signal(rank)

    def _spawn(self, rank):
        flags = [
            "--rank",
            rank,
            "--peers",
            ",".join(self.urls),
            "--data-dir",
            self.folder,
            "--token",
            TOKEN,
            *self.args,
        ]
        env = {name: value for name, value in os.environ.items() if not name.startswith("HCOMD_")} | self.env
        if self.limits:
            env["NODE_OPTIONS"] = f"--import={(ROOT / 'test/support/lower-limits.js').as_uri()}"
            env["LOWER_LIMITS"] = json.dumps(self.limits)
        command = ["node", ROOT / "dist/src/cli/main.js", "serve", *flags, "--log-level", "error"]
        return subprocess.Popen(list(map(str, command)), env=env)

    def _await_ready(self):
        tls = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=self.ca)) if self.ca else None
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), *filter(None, [tls]))

        def is_ready(rank):
            codes = [process.poll() for process in self.processes]
            assert set(codes) == {None}, f"a rank has exited: {codes}"
            try:
                opener.open(f"{self.urls[rank]}/readyz").close()
            except OSError:
                return False
            return all(peer["state"] == "up" for peer in self.client(rank).cluster()["ranks"])

        until(lambda: all(map(is_ready, range(len(self.urls)))), 90)


def in_processes(count, task, seconds=120, may_die=False):
    """Gives `task(index)` of each, or with `may_die` its exit code. Forking spares each the import of torch."""

    def serve(index, pipe):
        try:
            pipe.send((task(index), None))
        except BaseException:
            pipe.send((None, traceback.format_exc()))

    context = multiprocessing.get_context("fork")
    children = []
    for index in range(count):
        ours, theirs = context.Pipe(duplex=False)
        children.append((context.Process(target=serve, args=(index, theirs)), ours))
        children[-1][0].start()
        theirs.close()
    results = []
    try:
        for index, (child, pipe) in enumerate(children):
            assert pipe.poll(seconds), f"process {index} hangs"
            try:
                result, failure = pipe.recv()
            except EOFError:
                child.join()
                result, failure = child.exitcode, None if may_die else f"it ended with {child.exitcode}"
            assert failure is None, f"in process {index}:\n{failure}"
            results.append(result)
    finally:
        for child, _ in children:
            child.kill()
            child.join()
    return results


class Proxy:
    """Passes each request to a rank. The next of `replies` replaces the rank's: bytes, or a function of that reply."""

    def __init__(self, url):
        self.replies = []
        self.requests = []
        self._target = ("127.0.0.1", int(url.rpartition(":")[2]))
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._serve, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _serve(self):
        with contextlib.suppress(OSError):
            while True:
                with self._listener.accept()[0] as client, socket.create_connection(self._target) as rank:
                    self.requests.append(request := self._read(client))
                    rank.sendall(b"".join(request))
                    head, body = self._read(rank)
                    reply = self.replies.pop(0) if self.replies else head[:-2] + b"connection: close\r\n\r\n" + body
                    client.sendall(reply(head, body) if callable(reply) else reply)

    @staticmethod
    def _read(connection):
        with connection.makefile("rb") as stream:
            lines = list(iter(stream.readline, b"\r\n"))
            length = next((int(line[15:]) for line in lines if line.lower().startswith(b"content-length:")), 0)
            return b"".join(lines) + b"\r\n", stream.read(length)
