"""The embeddings of a step, forward, backward and Adagrad's update: embeddings.py URL memory|durable

Each line of input is ["hcomd" or "torch", SECONDS], and is answered with the milliseconds of a step.
"""

import itertools
import json
import sys
import time

import torch

import hcomd
from hcomd.torch import EmbeddingBagCollection

TABLES, ROWS, DIM, SAMPLES, BAG_IDS, BATCHES, LR = 8, 100_000, 32, 1024, 3, 64, 0.01


def main(url: str, kind: str) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(1)
    torch.sparse.check_sparse_tensor_invariants.disable()
    client = hcomd.Client(url)
    tables = [client.table(f"{kind}-{at}") for at in range(TABLES)]
    for seed, table in enumerate(tables):
        init = {"type": "normal", "mean": 0, "std": 0.01, "seed": seed}
        table.create(
            DIM, "index", rows=ROWS, init=init, optimizer={"type": "adagrad", "lr": LR}, durable=kind == "durable"
        )
    remote = EmbeddingBagCollection(client, [table.name for table in tables])
    weights = [torch.from_numpy(table.lookup(range(ROWS))).clone() for table in tables]
    local = [torch.nn.EmbeddingBag.from_pretrained(rows, freeze=False, mode="sum", sparse=True) for rows in weights]
    optimizer = torch.optim.Adagrad([bag.weight for bag in local], lr=LR)
    batches = torch.randint(ROWS, (BATCHES, TABLES, SAMPLES * BAG_IDS))
    lengths = torch.full((TABLES * SAMPLES,), BAG_IDS, dtype=torch.int32)
    offsets = torch.arange(SAMPLES) * BAG_IDS
    gradients = torch.rand(SAMPLES, TABLES * DIM)

    def step_remotely(ids: torch.Tensor) -> None:
        remote(ids.view(-1), lengths).backward(gradients)
        remote.step()

    def step_locally(ids: torch.Tensor) -> None:
        optimizer.zero_grad()
        torch.cat([bag(own, offsets) for bag, own in zip(local, ids, strict=True)], 1).backward(gradients)
        optimizer.step()

    for ids in itertools.chain(batches, batches, batches):
        step_remotely(ids)
        step_locally(ids)
    for table, rows in zip(tables, weights, strict=True):
        torch.testing.assert_close(torch.from_numpy(table.lookup(range(ROWS))), rows)

    turns = itertools.cycle(batches)
    for line in sys.stdin:
        side, seconds = json.loads(line)
        step = step_remotely if side == "hcomd" else step_locally
        steps, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < seconds:
            step(next(turns))
            steps += 1
        print(elapsed / steps * 1e3, flush=True)


main(*sys.argv[1:])
