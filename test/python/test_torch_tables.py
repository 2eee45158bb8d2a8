"""Tables against torch itself, through the JSON API of a running cluster."""

import itertools
import json
import os
import unittest
import urllib.request

import torch
from torch.nn.functional import embedding_bag

ROWS = 20
NUMBERS = itertools.count()


def call(method, path, body):
    headers = {"Content-Type": "application/json"}
    if token := os.environ.get("HCOMD_TOKEN"):
        headers["Authorization"] = f"Bearer {token}"
    request = urllib.request.Request(os.environ["HCOMD_URL"] + path, json.dumps(body).encode(), headers, method=method)
    with urllib.request.urlopen(request) as reply:
        return json.load(reply)


def table_of(rows, **definition):
    name = f"torch-{os.getpid()}-{next(NUMBERS)}"
    call("PUT", f"/v1/tables/{name}", {"dim": rows.shape[1], "keyType": "uint64", "durable": False, **definition})
    call("POST", f"/v1/tables/{name}/write", {"keys": list(range(len(rows))), "vectors": rows.tolist()})
    return name


def rows_of(name, count=ROWS):
    return torch.tensor(call("POST", f"/v1/tables/{name}/lookup", {"keys": list(range(count))})["vectors"])


def batch_of(names, pooling, weighted=False, samples=6):
    """Few rows, so that keys repeat. The first bag is empty."""
    lengths = torch.randint(5, (len(names) * samples,))
    lengths[0] = 0
    values = torch.randint(ROWS, (int(lengths.sum()),))
    batch = {"tables": names, "pooling": pooling, "values": values.tolist(), "lengths": lengths.tolist()}
    return batch | ({"weights": torch.randn(len(values)).tolist()} if weighted else {})


def forward(weights, batch):
    lengths = torch.tensor(batch["lengths"]).view(len(weights), -1)
    counts = lengths.sum(1).tolist()
    values = torch.tensor(batch["values"]).split(counts)
    if batch["pooling"] == "none":
        return torch.cat(
            [torch.embedding(weight, keys, sparse=True) for weight, keys in zip(weights, values, strict=True)]
        )
    factors = torch.tensor(batch["weights"]).split(counts) if "weights" in batch else [None] * len(weights)
    options = {"mode": batch["pooling"], "sparse": batch["pooling"] != "max"}
    bags = [
        embedding_bag(keys, weight, sizes.cumsum(0) - sizes, per_sample_weights=factor, **options)
        for weight, keys, sizes, factor in zip(weights, values, lengths, factors, strict=True)
    ]
    return torch.cat(bags, 1)


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected.detach(), rtol=2e-6, atol=2e-6)


class RowwiseAdagrad(torch.optim.Optimizer):
    """torch has none; this is the formula of the docs."""

    @torch.no_grad()
    def step(self):
        for weight in self.param_groups[0]["params"]:
            gradient = weight.grad.to_dense()
            sums = self.state[weight]["sums"] = self.state[weight].get("sums", 0) + gradient.square().mean(1, True)
            weight -= self.defaults["lr"] * gradient / (sums.sqrt() + 1e-8)


OPTIMIZERS = [
    ({"type": "sgd"}, torch.optim.SGD),
    ({"type": "adagrad"}, torch.optim.Adagrad),
    (
        {"type": "adagrad", "eps": 0.01, "initialAccumulator": 0.1},
        lambda weights, lr: torch.optim.Adagrad(weights, lr, eps=0.01, initial_accumulator_value=0.1),
    ),
    ({"type": "rowwise-adagrad"}, lambda weights, lr: RowwiseAdagrad(weights, {"lr": lr})),
    ({"type": "adam"}, torch.optim.SparseAdam),
]

quantized = torch.ops.quantized
READ_BACK = {
    "float32": lambda rows: rows,
    "float16": lambda rows: rows.half().float(),
    "bfloat16": lambda rows: rows.bfloat16().float(),
    "int8": lambda rows: quantized.embedding_bag_byte_unpack(quantized.embedding_bag_byte_prepack(rows)),
    "int4": lambda rows: quantized.embedding_bag_4bit_unpack(quantized.embedding_bag_4bit_prepack(rows)),
}


class Tables(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(1)

    def test_each_optimizer_and_pooling_trains_as_torch_does(self):
        poolings = [("sum", False), ("sum", True), ("mean", False), ("none", False)]
        for (definition, optimizer_of), (pooling, weighted) in itertools.product(OPTIMIZERS, poolings):
            with self.subTest(definition=definition, pooling=pooling, weighted=weighted):
                a, b = (torch.randn(ROWS, dim, requires_grad=True) for dim in (19, 19 if pooling == "none" else 8))
                names = [table_of(weight, optimizer={**definition, "lr": 0.1}) for weight in (a, b)]
                optimizer = optimizer_of([a, b], lr=0.1)
                for step in range(1, 6):
                    batch = batch_of([*names, names[0]], pooling, weighted)
                    output = forward([a, b, a], batch)
                    assert_close(torch.tensor(call("POST", "/v1/features/lookup", batch)["vectors"]), output)
                    gradients = torch.randn_like(output)
                    optimizer.zero_grad()
                    output.backward(gradients)
                    optimizer.step()
                    call("POST", "/v1/features/gradient", {**batch, "gradients": gradients.tolist(), "step": step})
                assert_close(rows_of(names[0]), a)
                assert_close(rows_of(names[1]), b)

    def test_each_dtype_reads_and_pools_as_torch_does(self):
        for dtype, read_back in READ_BACK.items():
            with self.subTest(dtype):
                rows = torch.randn(200, 34) * torch.logspace(-4, 2, 200)[torch.randperm(200), None].clamp(max=1)
                rows[0], rows[1], rows[-1] = 0, 0.3, rows[-1] * 1000
                name, expected = table_of(rows, dtype=dtype), read_back(rows)
                torch.testing.assert_close(rows_of(name, 200), expected, rtol=0, atol=0)
                for pooling, weighted in [("sum", False), ("sum", True), ("mean", False), ("max", False)]:
                    batch = batch_of([name, name], pooling, weighted)
                    pooled = call("POST", "/v1/features/lookup", batch)["vectors"]
                    assert_close(torch.tensor(pooled), forward([expected, expected], batch))

    def test_skipped_keys_count_as_little_as_padding(self):
        weight = torch.randn(ROWS + 1, 5, requires_grad=True)
        name = table_of(weight[:ROWS], optimizer={"type": "sgd", "lr": 1})
        bags = torch.tensor([[1, ROWS, 2], [ROWS, ROWS, ROWS], [3, 3, ROWS]])
        batch = {"tables": [name], "values": bags.flatten().tolist(), "lengths": [3] * 3}
        batch |= {"pooling": "mean", "missing": "skip"}
        output = embedding_bag(bags, weight, mode="mean", padding_idx=ROWS)
        assert_close(torch.tensor(call("POST", "/v1/features/lookup", batch)["vectors"]), output)
        output.sum().backward()
        call("POST", "/v1/features/gradient", {**batch, "gradients": torch.ones(3, 5).tolist()})
        assert_close(rows_of(name), (weight - weight.grad)[:ROWS])


if __name__ == "__main__":
    unittest.main()
