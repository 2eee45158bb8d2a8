"""Usage: gloo_allreduce.py RANK STORE_FILE RANKS BYTES RUNS. One of the ranks; prints its median time in ms."""

import statistics
import sys
import time

import torch
import torch.distributed as dist

WARM_UP_RUNS = 100


def main(rank: int, store: str, ranks: int, size: int, runs: int) -> None:
    torch.set_num_threads(1)
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=ranks)
    times: list[float] = []
    for _ in range(WARM_UP_RUNS + runs):
        tensor = torch.full((size // 4,), rank + 1.0)
        started = time.perf_counter()
        dist.all_reduce(tensor)
        times.append(time.perf_counter() - started)
        if not bool((tensor == ranks * (ranks + 1) // 2).all()):
            sys.exit("a wrong element")
    print(statistics.median(times[WARM_UP_RUNS:]) * 1000)
    dist.destroy_process_group()


main(int(sys.argv[1]), sys.argv[2], *map(int, sys.argv[3:]))
