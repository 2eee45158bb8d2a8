"""A model's embeddings in torch, on one thread: torch_features.py IDS_FILE TABLES ROWS DIM SAMPLES BAG_IDS

Each line of input is ["lookup" or "train", SECONDS], and is answered with the milliseconds of a step.
"""

import itertools
import json
import sys
import time

import numpy as np
import torch


def main(ids_file: str, tables: int, rows: int, dim: int, samples: int, bag_ids: int) -> None:
    torch.set_num_threads(1)
    batches = itertools.cycle(torch.from_numpy(np.fromfile(ids_file, np.int64)).view(-1, tables, samples * bag_ids))
    offsets = torch.arange(samples) * bag_ids
    gradients = torch.randn(samples, tables * dim)
    first = torch.empty(rows, dim).uniform_(-0.05, 0.05)
    bags = [torch.nn.EmbeddingBag(rows, dim, mode="sum", sparse=True, _weight=first.clone()) for _ in range(tables)]
    optimizer: torch.optim.Optimizer | None = None

    def forward() -> torch.Tensor:
        return torch.cat([bag(ids, offsets) for bag, ids in zip(bags, next(batches), strict=True)], 1)

    def train() -> None:
        nonlocal optimizer
        optimizer = optimizer or torch.optim.Adagrad([bag.weight for bag in bags], lr=0.01)
        optimizer.zero_grad()
        forward().backward(gradients)
        optimizer.step()

    for line in sys.stdin:
        name, seconds = json.loads(line)
        step = train if name == "train" else torch.no_grad()(forward)
        step()
        steps, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < seconds:
            step()
            steps += 1
        print(elapsed / steps * 1e3, flush=True)


main(sys.argv[1], *map(int, sys.argv[2:]))
