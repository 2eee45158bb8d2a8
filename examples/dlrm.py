"""A small DLRM on generated clicks: the embeddings live in hcomd, and DDP trains the dense layers through it too.

With hcomd running: torchrun --nproc-per-node 2 examples/dlrm.py
"""

import argparse

import torch
import torch.distributed as dist
from torch import Tensor, nn

import hcomd
import hcomd.torch

TABLES = [f"dlrm-example-{name}" for name in ("user", "item", "category")]
DIM, IDS, IDS_A_BAG, DENSE, BATCH, LR = 8, 200, 2, 4, 256, 0.05


def clicks(step: int) -> tuple[Tensor, Tensor, Tensor]:
    """Dense features, ids as [table, sample, id], and labels, which depend on both."""
    random = torch.Generator().manual_seed(step)
    dense = torch.randn(BATCH, DENSE, generator=random)
    ids = torch.randint(IDS, (len(TABLES), BATCH, IDS_A_BAG), generator=random)
    return dense, ids, (dense[:, 0] + ids.sin().sum((0, 2)) > 0).float()


class DLRM(nn.Module):
    def __init__(self, bags: nn.Module) -> None:
        super().__init__()
        torch.manual_seed(0)
        vectors = len(TABLES) + 1
        self.bags = bags
        self.bottom = nn.Sequential(nn.Linear(DENSE, DIM), nn.Tanh())
        self.top = nn.Sequential(nn.Linear(vectors * (DIM + vectors), 16), nn.Tanh(), nn.Linear(16, 1))

    def forward(self, dense: Tensor, ids: Tensor) -> Tensor:
        lengths = torch.full((len(TABLES) * len(dense),), IDS_A_BAG)
        features = torch.cat([self.bottom(dense), self.bags(ids.flatten(), lengths)], 1)
        vectors = features.view(len(dense), -1, DIM)
        logits: Tensor = self.top(torch.cat([features, (vectors @ vectors.mT).flatten(1)], 1))
        return logits.squeeze(1)


def create_tables(client: hcomd.Client) -> None:
    left_over = {table["name"] for table in client.tables()}
    for seed, name in enumerate(TABLES):
        if name in left_over:
            client.table(name).drop()
        client.table(name).create(
            dim=DIM,
            key_type="uint64",
            init={"type": "normal", "mean": 0, "std": 0.05, "seed": seed},
            optimizer={"type": "adagrad", "lr": LR, "initial_accumulator": 1e-4},
        )


def main(steps: int) -> None:
    dist.init_process_group("hcomd")
    worker, workers = dist.get_rank(), dist.get_world_size()
    client = hcomd.Client()
    if worker == 0:
        create_tables(client)
    dist.barrier()

    bags = hcomd.torch.EmbeddingBagCollection(client, TABLES, pooling="sum")
    model = nn.parallel.DistributedDataParallel(DLRM(bags))
    optimizer = torch.optim.SGD(model.parameters(), lr=10 * LR)
    own = slice(worker, None, workers)
    for step in range(1, steps + 1):
        dense, ids, labels = clicks(step)
        loss = nn.functional.binary_cross_entropy_with_logits(model(dense[own], ids[:, own]), labels[own])
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        bags.step()
        if worker == 0 and (step == 1 or step % 20 == 0):
            print(f"step {step}: loss {loss.item():.3f}")

    if worker == 0:
        version = client.weights("dlrm-example").publish(model.module.state_dict())
        print(f"the dense layers are version {version} of the weights dlrm-example")
    dist.destroy_process_group()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100)
    main(parser.parse_args().steps)
