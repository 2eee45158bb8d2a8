"""Process groups of forked workers."""

import os
import tempfile
from datetime import timedelta

import torch.distributed as dist

import hcomd.torch  # noqa: F401
from support import in_processes


def in_group(urls, task, backend="hcomd", seconds=60, store=None, may_die=False):
    """Gives `task(torch's rank)` of a worker for each URL."""

    def worker(rank):
        os.environ["HCOMD_URL"] = urls[rank]
        place = {"init_method": f"file://{store or f'{folder}/store'}", "rank": rank, "world_size": len(urls)}
        dist.init_process_group(backend, timeout=timedelta(seconds=seconds), **place)
        try:
            return task(rank)
        finally:
            if dist.is_initialized():
                dist.destroy_process_group()

    with tempfile.TemporaryDirectory() as folder:
        return in_processes(len(urls), worker, may_die=may_die)
