"""Random rows into a numpy array, one request at a time: lookups.py URL REDIS_PORT ROWS KEYS

Each line of input is ["hcomd" or "redis", SECONDS], and is answered with rows a second.
"""

import itertools
import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import redis
from redis.utils import HIREDIS_AVAILABLE

import hcomd

BATCHES = 512
# As bench/rows.ts makes them.
KEY_FACTOR = np.uint64(0x9E3779B97F4A7C15)
DIM = 64


def main(url: str, port: int, rows: int, keys: int) -> None:
    if not HIREDIS_AVAILABLE:
        sys.exit("redis-py is slow without hiredis; install it")
    table = hcomd.Client(url).table("rows")
    cache = redis.Redis("127.0.0.1", port)
    batches = np.random.default_rng(1).integers(rows, size=(BATCHES, keys), dtype=np.uint64)
    # Each side has its keys ready in the form that suits it best.
    ids = batches * KEY_FACTOR
    names = [[b"key:%012d" % row for row in batch] for batch in batches.tolist()]
    sides: dict[str, Callable[[int], Any]] = {
        "hcomd": lambda at: table.lookup(ids[at]),
        "redis": lambda at: np.frombuffer(b"".join(cache.mget(names[at])), np.float32).reshape(keys, DIM),
    }
    turns = itertools.cycle(range(BATCHES))
    for line in sys.stdin:
        side, seconds = json.loads(line)
        calls, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < seconds:
            vectors = sides[side](at := next(turns))
            calls += 1
        if not np.array_equal(vectors, batches[at][:, None] + np.arange(DIM)):
            sys.exit(f"wrong rows from {side}")
        print(calls * keys / elapsed, flush=True)


main(sys.argv[1], *map(int, sys.argv[2:]))
