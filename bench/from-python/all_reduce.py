"""One of two workers: all_reduce.py URL RANK STORE_FILE

Each line of input is ["hcomd" or "gloo", "ordinary" or "allocator", BYTES, RUNS], and its answer the median in ms.
"""

import json
import os
import statistics
import sys
import time

import torch
import torch.distributed as dist

import hcomd.torch

WARM_UP_RUNS = 5


def main(url: str, rank: int, store: str) -> None:
    torch.set_num_threads(1)
    os.environ.update(HCOMD_URL=url, GLOO_SOCKET_IFNAME="lo")
    dist.init_process_group("hcomd", f"file://{store}", rank=rank, world_size=2)
    groups = {"hcomd": dist.group.WORLD, "gloo": dist.new_group(backend="gloo")}
    for line in sys.stdin:
        backend, memory, size, runs = json.loads(line)
        tensor = (hcomd.torch.empty if memory == "allocator" else torch.empty)(size // 4)
        times = []
        for _ in range(WARM_UP_RUNS + runs):
            tensor.fill_(rank + 1)
            dist.barrier(groups["gloo"])
            started = time.perf_counter()
            dist.all_reduce(tensor, group=groups[backend])
            times.append(time.perf_counter() - started)
            dist.barrier(groups["gloo"])
            if tensor.min() != 3 or tensor.max() != 3:
                sys.exit(f"a wrong element from {backend}")
        print(statistics.median(times[WARM_UP_RUNS:]) * 1000, flush=True)


main(sys.argv[1], int(sys.argv[2]), sys.argv[3])
