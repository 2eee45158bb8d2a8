"""A trainer publishes its model as it learns, and two readers, each on its own rank, follow it without a copy.

With hcomd running: python examples/weights.py
"""

import multiprocessing

import torch
from torch import Tensor, nn

import hcomd

NAME, VERSIONS, INPUTS = "weights-example", 5, 16


def loss_of(model: nn.Module) -> Tensor:
    inputs = torch.randn(256, INPUTS, generator=torch.Generator().manual_seed(0))
    return nn.functional.mse_loss(model(inputs), inputs.sum(1, keepdim=True))


def read(url: str, first: int) -> None:
    weights, model = hcomd.Client(url).weights(NAME), nn.Linear(INPUTS, 1)
    version = first
    while version < first + VERSIONS:
        # A slow reader skips to the newest version, and always has one whole.
        with weights.open(min_version=version + 1, timeout=60) as held:
            model.load_state_dict(held.tensors, assign=True)
            version = held.version
            print(f"{url} has version {version}: loss {loss_of(model).item():.4f}\n", end="", flush=True)


def main() -> None:
    client, model = hcomd.Client(), nn.Linear(INPUTS, 1)
    weights = client.weights(NAME)
    first = weights.publish(model.state_dict())
    urls = [rank["url"] for rank in client.cluster()["ranks"]]
    processes = multiprocessing.get_context("spawn")
    readers = [processes.Process(target=read, args=(url, first), daemon=True) for url in (urls[0], urls[-1])]
    for reader in readers:
        reader.start()

    optimizer = torch.optim.SGD(model.parameters(), lr=0.0001)
    for _ in range(VERSIONS):
        for _ in range(4000):
            optimizer.zero_grad()
            torch.autograd.backward(loss_of(model))
            optimizer.step()
        version = weights.publish(model.state_dict())
        print(f"the trainer published version {version}: loss {loss_of(model).item():.4f}\n", end="", flush=True)
    for reader in readers:
        reader.join()
    raise SystemExit(any(reader.exitcode for reader in readers))


if __name__ == "__main__":
    main()
