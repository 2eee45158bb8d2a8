"""EmbeddingBagCollection beside torch's own EmbeddingBag and optimizers."""

import copy
import gc

import pytest
import torch
import torch.distributed as dist

import hcomd
from hcomd.torch import EmbeddingBagCollection, _updates
from support import fails
from workers import in_group

ROWS, SAMPLES = 12, 6
OPTIMIZERS = {"sgd": torch.optim.SGD, "adagrad": torch.optim.Adagrad, "adam": torch.optim.SparseAdam}
pytestmark = pytest.mark.filterwarnings("ignore:Sparse invariant checks")


class Setup:
    """Two tables and three features, of which the first and last share a table; and the same in local torch."""

    def __init__(self, client, name, optimizer="adagrad", pooling="sum"):
        self.client, self.pooling = client, pooling
        self.local = {}
        for table, key_type, dim in [(f"{name}-a", "uint64", 4), (f"{name}-b", "index", 4 if pooling == "none" else 2)]:
            init = {"type": "normal", "mean": 0, "std": 1, "seed": len(self.local)}
            rows = ROWS if key_type == "index" else None
            client.table(table).create(dim, key_type, rows=rows, init=init, optimizer={"type": optimizer, "lr": 0.1})
            self.local[table] = self.rows_of(table).requires_grad_()
        self.tables = [*self.local, f"{name}-a"]
        self.optimizer = OPTIMIZERS[optimizer](list(self.local.values()), lr=0.1)

    def rows_of(self, table):
        return torch.from_numpy(self.client.table(table).lookup(range(ROWS), missing="init"))

    def bags(self, **options):
        return EmbeddingBagCollection(self.client, self.tables, self.pooling, **options)

    def look_up_locally(self, values, lengths, weights=None):
        lengths = lengths.view(len(self.tables), -1)
        counts = lengths.sum(1).tolist()
        parts = []
        for at, (table, keys) in enumerate(zip(self.tables, values.split(counts), strict=True)):
            if self.pooling == "none":
                parts.append(torch.nn.functional.embedding(keys, self.local[table], sparse=True))
            else:
                options = {
                    "mode": self.pooling,
                    "sparse": True,
                    "per_sample_weights": weights if weights is None else weights.split(counts)[at],
                }
                parts.append(
                    torch.nn.functional.embedding_bag(
                        keys, self.local[table], lengths[at].cumsum(0) - lengths[at], **options
                    )
                )
        return torch.cat(parts, 0 if self.pooling == "none" else 1)

    def step_locally(self, batch, scale=1):
        self.optimizer.zero_grad()
        (loss_of(self.look_up_locally(*batch)) * scale).backward()
        self.optimizer.step()

    def assert_same_rows(self):
        for table, local in self.local.items():
            torch.testing.assert_close(self.rows_of(table), local.detach(), rtol=1e-4, atol=1e-5)


def loss_of(vectors):
    return (vectors - 3).square().sum() / 10


def batch_of(seed, samples=slice(None), weighted=False):
    """Some of the samples of the batch that `seed` names."""
    random = torch.Generator().manual_seed(seed)
    lengths = torch.randint(4, (3, SAMPLES), generator=random)[:, samples]
    kept = torch.arange(3) < lengths[..., None]
    values = torch.randint(ROWS, (3, SAMPLES, 3), generator=random)[:, samples][kept]
    weights = torch.rand((3, SAMPLES, 3), generator=random)[:, samples][kept]
    return (values, lengths.flatten(), *([weights] if weighted else []))


@pytest.mark.parametrize(
    ("optimizer", "pooling", "weighted"), [("sgd", "mean", False), ("adagrad", "none", False), ("adam", "sum", True)]
)
def test_micro_batches_give_the_rows_of_local_torch(client, name, optimizer, pooling, weighted, monkeypatch):
    setup = Setup(client, name, optimizer, pooling)
    bags = setup.bags()
    for seed, cuts in enumerate(
        [[slice(None)], [slice(0, 1), slice(1, 1), slice(1, None)], [slice(0, 3), slice(3, None)]]
    ):
        whole = batch_of(seed, weighted=weighted)
        torch.testing.assert_close(bags(*whole), setup.look_up_locally(*whole), rtol=1e-4, atol=1e-5)
        for samples in cuts:
            batch = batch_of(seed, samples, weighted)
            loss = loss_of(bags(*batch))
            batch[0].zero_()
            loss.backward()
        bags.step(scale=0.5)
        bags.step()
        setup.step_locally(whole, 0.5)
        setup.assert_same_rows()
        # The last step is resumed from a checkpoint, and is too large for one request.
        bags, state = setup.bags(), bags.state_dict()
        bags.load_state_dict(state)
        monkeypatch.setattr(_updates, "_KEYS_PER_REQUEST", 1000 * (1 - seed))
    assert bags.steps == 3


@pytest.mark.parametrize(("backend", "optimizer", "pooling"), [("hcomd", "adam", "mean"), ("gloo", "adagrad", "none")])
def test_workers_give_the_rows_of_one_process(cluster, client, name, backend, optimizer, pooling):
    setup = Setup(client, name, optimizer, pooling)

    def worker(rank):
        bags = setup.bags()
        for seed in range(3):
            # In the last step one worker has two micro-batches, and one has none.
            for at in [rank] if seed < 2 else [[0, 1], [], [2]][rank]:
                loss_of(bags(*batch_of(seed, slice(2 * at, 2 * at + 2)))).backward()
            bags.step()
            setup.step_locally(batch_of(seed), 1 / 3)
            setup.assert_same_rows()
            dist.barrier()

        output = bags(*batch_of(9))
        output.backward(torch.full_like(output, torch.inf if rank == 1 else 1))
        with fails("INVALID_REQUEST", "worker 1 is not finite"):
            bags.step()
        loss_of(bags(*batch_of(9))).backward()
        with fails("INVALID_REQUEST", "lr"):
            bags.step(lr=-1)
        bags.step()
        setup.assert_same_rows()
        return bags.steps

    assert in_group(cluster.urls, worker, backend) == [3, 3, 3]


def test_without_synchronous_each_worker_sends_its_own(cluster, client, name):
    client.table(name).create(1, "index", rows=1, optimizer={"type": "sgd", "lr": 1})

    def worker(rank):
        bags = EmbeddingBagCollection(client, [name], synchronous=False)
        for _ in range(rank + 1):
            bags([0], [1]).sum().backward()
            bags.step()

    in_group(cluster.urls[:2], worker, "gloo")
    assert client.table(name).lookup([0]) == -3


class Jagged:
    def __init__(self, keys, values, lengths, weights=None, variable=False):
        self.keys, self.values, self.lengths = lambda: keys, lambda: values, lambda: lengths
        self.weights_or_none, self.variable_stride_per_key = lambda: weights, lambda: variable


def test_a_keyed_jagged_tensor_is_read_by_its_keys(client, name):
    setup = Setup(client, name)
    a, b, _ = setup.tables
    batch = batch_of(1, weighted=True)
    wanted = setup.look_up_locally(*batch).split([4, 2, 4], 1)
    torch.testing.assert_close(setup.bags()(Jagged(setup.tables, *batch)), torch.cat(wanted, 1))
    named = EmbeddingBagCollection(client, {"last": a, "middle": b})
    torch.testing.assert_close(named(Jagged(["first", "middle", "last"], *batch)), torch.cat(wanted[:0:-1], 1))
    with fails("INVALID_REQUEST", r"not \['last'\]"):
        named(Jagged(["first", "middle", "other"], *batch))
    with fails("UNSUPPORTED"):
        named(Jagged(["first", "middle", "last"], *batch, variable=True))
    with fails("UNSUPPORTED", "detach"):
        setup.bags()(*batch[:2], batch[2].requires_grad_())
    for values, lengths in [([1], [1, 0]), ([1], [1, 1, 0]), ([1], [2, -1, 0]), ([1], None)]:
        with fails("INVALID_REQUEST", "lengths"):
            setup.bags()(values, lengths)


def test_string_keys_and_absent_ones(client, name):
    table = client.table(name)
    table.create(1, "string", optimizer={"type": "sgd", "lr": 1})
    table.write(["cat"], [[5]])
    with fails("KEY_NOT_FOUND"):
        EmbeddingBagCollection(client, [name])(["dog"], [1])
    bags = EmbeddingBagCollection(client, [name], "mean", missing="skip")
    for _ in range(2):
        bags(["cat", "dog"], [2]).sum().backward()
    bags.step()
    assert (table.lookup(["cat"]), table.describe()["row_count"]) == (3, 1)


def test_nothing_is_kept_that_no_step_needs(client, name):
    setup = Setup(client, name)
    bags = setup.bags()
    with torch.no_grad():
        assert not bags(*batch_of(1)).requires_grad
    bags(*batch_of(1)).relu_()
    bags.step()
    loss_of(bags(*batch_of(1))).backward()
    copy.deepcopy(bags).step()
    bags.zero_grad()
    bags.step()
    gc.collect()
    assert not any(type(each) is hcomd.torch._batch.Batch for each in gc.get_objects())
    assert bags.steps == 0
    setup.assert_same_rows()


def test_a_prefetched_batch_lacks_at_most_one_step(client, name):
    client.table(name).create(1, "index", rows=2, optimizer={"type": "sgd", "lr": 1})
    bags = EmbeddingBagCollection(client, [name])

    def prefetch_then_train(steps):
        bags.prefetch(torch.tensor([0]), [1])
        bags._prefetched[-1].found.result()
        for _ in range(steps):
            bags([0, 1], [2]).sum().backward()
            bags.step()
        return bags([0], [1]).item()

    assert [prefetch_then_train(1), bags([0], [1]).item(), prefetch_then_train(2)] == [0, -1, -3]
    bags.prefetch([5], [1])
    with fails("OUT_OF_RANGE"):
        bags([5], [1])


def test_gradients_never_reach_a_table_that_was_swapped_in(client, name):
    for table, dim in [(name, 1), (f"{name}-next", 2)]:
        client.table(table).create(dim, "index", rows=1, optimizer={"type": "sgd", "lr": 1})
    bags = EmbeddingBagCollection(client, [name])
    for looks_up_again in (False, True):
        bags([0], [1]).sum().backward()
        client.swap([(name, f"{name}-next")])
        if looks_up_again:
            bags([0], [1]).sum().backward()
        with fails("CONFLICT"):
            bags.step()
    bags([0], [1]).sum().backward()
    bags.step()
    assert [client.table(table).lookup([0]).tolist() for table in (name, f"{name}-next")] == [[[-1]], [[0, 0]]]
    assert bags.steps == 1


def test_a_step_whose_answer_is_lost_lands_once(client, proxy, name):
    client.table(name).create(1, "index", rows=1, optimizer={"type": "sgd", "lr": 1})
    bags = EmbeddingBagCollection(hcomd.Client(proxy.url, retries=0), [name])
    bags([0], [1]).sum().backward()
    proxy.replies = [b""]
    with fails("RANK_UNAVAILABLE"):
        bags.step()
    (10 * bags([0], [1])).sum().backward()
    proxy.requests.clear()
    bags.step()
    assert (client.table(name).lookup([0]), bags.steps, len(proxy.requests)) == (-11, 2, 2)
