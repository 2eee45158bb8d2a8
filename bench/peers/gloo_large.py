"""Usage: gloo_large.py RANK STORE_FILE OP RANKS BYTES RUNS. One rank of an allreduce or a broadcast, with new inputs
before each run. Prints the median in ms of the slowest rank's times."""

import statistics
import sys
import time

import torch
import torch.distributed as dist

WARM_UP_RUNS = 2


def main(rank: int, store: str, op: str, ranks: int, size: int, runs: int) -> None:
    torch.set_num_threads(1)
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=ranks)
    tensor = torch.zeros(size // 4)
    times = torch.zeros(WARM_UP_RUNS + runs, dtype=torch.float64)
    for run in range(len(times)):
        if op == "allreduce" or rank == 0:
            tensor.fill_(run)
        dist.barrier()
        started = time.perf_counter()
        if op == "allreduce":
            dist.all_reduce(tensor)
        else:
            dist.broadcast(tensor, 0)
        times[run] = time.perf_counter() - started
        dist.barrier()
    if not tensor.min() == tensor.max() == (len(times) - 1) * (ranks if op == "allreduce" else 1):
        sys.exit("a wrong element")
    dist.all_reduce(times, dist.ReduceOp.MAX)
    print(statistics.median(times[WARM_UP_RUNS:].tolist()) * 1000)
    dist.destroy_process_group()


main(int(sys.argv[1]), sys.argv[2], sys.argv[3], *map(int, sys.argv[4:7]))
