import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from support import fails

ROWS = np.arange(12, dtype=np.float32).reshape(4, 3)
IDS = [7, 2**53 + 1, 2**64 - 1, 0]
WORDS = ["cat", "dög", "😀", "a,b\n"]


@pytest.fixture
def ids(client, name):
    table = client.table(name)
    table.create(dim=3, key_type="uint64", optimizer={"type": "sgd", "lr": 1})
    assert table.write(IDS, ROWS) == 4
    return table


@pytest.fixture
def words(client, name):
    table = client.table(f"{name}-words")
    table.create(dim=3, key_type="string", optimizer={"type": "sgd", "lr": 1})
    table.write(WORDS, ROWS)
    return table


def test_keys_of_every_form_name_the_same_rows(ids, words):
    exact = np.array(IDS, np.uint64)
    signed = exact.view(np.int64)
    forms = [IDS, tuple(IDS), iter(IDS), list(exact), [7, 2**53 + 1, -1, 0], exact, signed, exact.astype(">u8")]
    forms += [torch.tensor(signed), np.repeat(exact, 2)[::2], exact.astype(object), pd.Series(exact)]
    for keys in forms:
        assert_array_equal(ids.lookup(keys), ROWS, strict=True)
    for dtype in (np.uint8, np.int16, np.int32, np.uint32):
        assert_array_equal(ids.lookup(np.array([0, 7], dtype)), ROWS[[3, 0]])
    assert_array_equal(ids.lookup([-1, 2**64 - 1]), ROWS[[2, 2]])
    for keys in (WORDS, np.array(WORDS), np.array(WORDS, object), pd.Series(WORDS)):
        assert_array_equal(words.lookup(keys), ROWS, strict=True)
    for table in (ids, words):
        assert table.lookup([]).shape == table.lookup(torch.tensor([])).shape == (0, 3)
        assert table.write([], []) == table.delete([]) == 0


def test_what_is_no_key_is_refused_and_never_rounded(client):
    numbers = [[7.0], np.array([7.0]), [True], np.array([True]), [2**64], [-(2**63) - 1]]
    for keys in [*numbers, [None], 7, "cat", [[7]], np.array([[7]]), [7, "cat"], ["\ud800"], [b"cat"]]:
        with fails("INVALID_REQUEST", "keys"):
            client.table("any").lookup(keys)


def test_vectors_of_every_form_are_stored_alike(ids):
    tensor = torch.tensor(ROWS)
    forms = [ROWS.tolist(), ROWS.astype(int), ROWS.astype(">f8"), np.asfortranarray(ROWS), ROWS.astype(np.float16)]
    forms += [tensor.bfloat16(), tensor.t().contiguous().t(), tensor.clone().requires_grad_(), list(tensor)]
    for vectors in forms:
        ids.write(IDS, np.zeros((4, 3)))
        ids.write(IDS, vectors)
        assert_array_equal(ids.lookup(IDS), ROWS)
    for keys, vectors in [([1, 2], [[1, 2, 3], [1]]), ([1], [["a", "b", "c"]]), ([1], [[1, 2]]), ([], [[1, 2, 3]])]:
        with fails("INVALID_REQUEST", "vectors"):
            ids.write(keys, vectors)
    assert ids.describe()["row_count"] == 4


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_16_bit_rows_are_read_as_float32(client, name, dtype):
    table = client.table(name)
    table.create(dim=3, key_type="index", rows=4, dtype=dtype)
    table.write(range(4), ROWS / 7)
    assert_array_equal(table.lookup(range(4)), torch.tensor(ROWS / 7).to(getattr(torch, dtype)).float(), strict=True)


def test_pooling_and_details(ids):
    assert_array_equal(
        ids.lookup(IDS, pooling="mean", offsets=[0, 0, 2, 4]), [[0, 0, 0], ROWS[:2].mean(0), ROWS[2:].mean(0)]
    )
    assert_array_equal(
        ids.lookup(IDS[:2], pooling="sum", offsets=torch.tensor([0, 2]), weights=[2, -1]), [2 * ROWS[0] - ROWS[1]]
    )
    assert_array_equal(ids.lookup([], pooling="sum", offsets=[0, 0]), [[0, 0, 0]])
    with fails("KEY_NOT_FOUND"):
        ids.lookup([7, 99])
    with fails("INVALID_REQUEST", "offsets"):
        ids.lookup(IDS, pooling="sum", offsets=[0, 3.5])
    found = ids.lookup([7, 99], missing="zeros", details=True)
    assert_array_equal(found.vectors, [ROWS[0], [0, 0, 0]])
    assert (found.found.tolist(), found.unavailable_ranks, found.table_ids) == (
        [True, False],
        [],
        [ids.describe()["id"]],
    )
    assert ids.lookup([7], details=True).found.tolist() == [True]
    assert found.vectors.flags.writeable and found.vectors.flags.aligned


def test_modes_deletes_and_scans(ids, words):
    ids.write([7], [[1, 1, 1]], mode="add")
    ids.write([7], [[1, 2, 3]], mode="gradient", lr=np.float32(0.5), scale=2)
    assert ids.write([7, 8], ROWS[2:], mode="insert") == 1
    assert ids.delete([0, 99]) == 1
    scanned = {key: row.tolist() for page in ids.scan(limit=1) for key, row in zip(*page, strict=True)}
    assert scanned == {7: [0, 0, 0], IDS[1]: [3, 4, 5], IDS[2]: [6, 7, 8], 8: [9, 10, 11]}
    assert sorted(key for page in words.scan() for key in page.keys) == sorted(WORDS)


def test_definitions_are_in_snake_case(client, name):
    table = client.table(name)
    made = table.create(
        2, "uint64", ttl_ms=60_000, optimizer={"type": "adagrad", "lr": 0.1, "initial_accumulator": 0.5}
    )
    assert (made["key_type"], made["ttl_ms"], made["optimizer"]["initial_accumulator"]) == ("uint64", 60_000, 0.5)
    patched = table.patch(ttl_ms=None, max_rows=5, optimizer={"lr": 0.2})
    assert ("ttl_ms" in patched, patched["max_rows"], patched["optimizer"]["lr"]) == (False, 5, 0.2)
    assert table.discard_lost()["id"] == table.rename(f"{name}-new")["id"] == made["id"]
    assert f"{name}-new" in [each["name"] for each in client.tables()]
    client.table(f"{name}-new").drop()
    with fails("NOT_FOUND"):
        client.table(f"{name}-new").describe()
    with fails("INVALID_REQUEST", "colour"):
        table.create(2, "uint64", colour="red")


def test_neighbours(ids, words):
    keys, scores = ids.nearest(ROWS[[1, 3]] + 0.25, k=2, metric="l2")
    assert keys.tolist() == [[IDS[1], IDS[2]], [IDS[3], IDS[2]]]
    assert_allclose(scores, 3 * np.square([[0.25, 2.75], [0.25, 3.25]]))
    assert words.nearest(keys=["cat"], metric="dot").keys.tolist() == [WORDS[:0:-1]]
    with fails("INVALID_REQUEST"):
        ids.nearest()


def test_features_of_both_key_types(client, ids, words):
    twice = client.features([ids.name, ids.name], pooling="mean")
    assert_array_equal(twice.lookup([7, 0, 0], [2, 0, 0, 1]), [[4.5, 5.5, 6.5, 0, 0, 0], [0, 0, 0, 9, 10, 11]])
    assert_array_equal(client.features([words.name]).lookup(["dög"], [1], weights=[2]), 2 * ROWS[1:2])
    mixed = client.features([ids.name, words.name])
    assert_array_equal(mixed.lookup([IDS[2], "cat"], [1, 1]), [[6, 7, 8, 0, 1, 2]])
    assert_array_equal(mixed.lookup([], [0, 0]), np.zeros((1, 6)))
    mixed.gradient([IDS[2], "cat"], [1, 1], torch.ones(1, 6, dtype=torch.bfloat16), lr=2)
    assert_array_equal(mixed.lookup([IDS[2], "cat"], [1, 1]), [[4, 5, 6, -2, -1, 0]])
    many = client.features([words.name] * 1000).lookup(["dög"] * 1000, [1] * 1000)
    assert_array_equal(many, np.tile(ROWS[1], (1, 1000)))
    for tables in (ids.name, [], [f"{ids.name},{ids.name}"]):
        with fails("INVALID_REQUEST", "tables"):
            client.features(tables)


def test_a_swap_is_seen_by_calls_that_name_the_old_table(client, ids, name):
    other = client.table(f"{name}_next")
    other_id = other.create(dim=3, key_type="uint64")["id"]
    before = ids.lookup([7], details=True).table_ids
    assert client.swap([(ids.name, other.name)], ids={other.name: other_id}) == {
        ids.name: other_id,
        other.name: before[0],
    }
    with fails("CONFLICT"):
        ids.write([7], ROWS[:1], table_ids=before)
    with fails("CONFLICT"):
        client.features([ids.name]).lookup([7], [1], table_ids=before)
    assert ids.describe()["row_count"] == 0
