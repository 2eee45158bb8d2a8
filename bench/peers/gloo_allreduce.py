"""Usage: gloo_allreduce.py RANK STORE_FILE BYTES RUNS. One of two ranks; prints its median time in ms."""

import statistics
import sys
import time

import torch
import torch.distributed as dist

WARM_UP_RUNS = 100


def main(rank: int, store: str, size: int, runs: int) -> None:
    torch.set_num_threads(1)
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=2)
    times: list[float] = []
    for _ in range(WARM_UP_RUNS + runs):
        tensor = torch.full((size // 4,), rank + 1.0)
        started = time.perf_counter()
        dist.all_reduce(tensor)
        times.append(time.perf_counter() - started)
        if not bool((tensor == 3).all()):
            sys.exit("a wrong element")
    print(statistics.median(times[WARM_UP_RUNS:]) * 1000)
    dist.destroy_process_group()


main(int(sys.argv[1]), sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
