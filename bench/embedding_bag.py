"""Prints the microseconds that torch takes for a pooled sum, on one thread: embedding_bag.py ROWS DIM BAGS BAG_KEYS"""

import sys
import time

import torch
from torch.nn.functional import embedding_bag

ROUND_SECONDS = 2


def main(rows: int, dim: int, bags: int, bag_keys: int) -> None:
    torch.set_num_threads(1)
    table = (torch.arange(rows)[:, None] + torch.arange(dim)).float()
    offsets = torch.arange(bags + 1) * bag_keys
    batches = torch.randint(rows, (rows // (bags * bag_keys), bags * bag_keys)).unbind()

    def pooled(keys: torch.Tensor) -> torch.Tensor:
        return embedding_bag(keys, table, offsets, mode="sum", include_last_offset=True)

    torch.testing.assert_close(pooled(batches[0]), table[batches[0]].view(bags, bag_keys, dim).sum(1))
    calls = 0
    start = time.perf_counter()
    while (elapsed := time.perf_counter() - start) < ROUND_SECONDS:
        pooled(batches[calls % len(batches)])
        calls += 1
    print(elapsed / calls * 1e6)


main(*map(int, sys.argv[1:]))
