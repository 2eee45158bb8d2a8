"""Regions, attached memory and weights."""

import gc
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.torch
import torch
from numpy.testing import assert_array_equal

import hcomd
from support import ROOT, fails, until, within


def elsewhere(head, body):
    """A ticket as a rank on another machine gives it."""
    ticket = json.dumps(json.loads(body) | {"socket": "/nonexistent/rank.sock"}).encode()
    return b"HTTP/1.0 200 OK\r\ncontent-type: application/json\r\n\r\n" + ticket


def assert_same(tensors, wanted):
    assert list(tensors) == list(wanted)
    for name, tensor in wanted.items():
        torch.testing.assert_close(tensors[name], tensor.to_dense(), rtol=0, atol=0)


@pytest.fixture
def state():
    torch.manual_seed(1)
    model = torch.nn.Sequential(torch.nn.Embedding(5, 3), torch.nn.BatchNorm1d(3), torch.nn.Linear(3, 5))
    model[2].weight = model[0].weight
    base = torch.randn(4, 6)
    return model.state_dict() | {
        "mask": torch.tensor([True, False, True]),
        "turned": base.t(),
        "strided": base[1::2, ::3],
        "one of a column": base[:1, 2],
        "expanded": base[0, 0].expand(2, 3),
        "brain": base.bfloat16(),
        "eight": base.to(torch.float8_e4m3fn),
        "conjugate": torch.randn(3, dtype=torch.complex64).conj(),
        "sparse": torch.eye(3).to_sparse(),
        "learned": torch.nn.Parameter(base.double()),
        'nöthing "here"': torch.empty(0, 3),
    }


def test_attached_memory_is_the_ranks_own(cluster, client, name):
    region = cluster.client(1).region(name)
    region.create(16, attachable=True)
    region.write(1, torch.tensor([1, 2], dtype=torch.bfloat16), offset=4)
    with region.attach() as memory:
        assert (memory.dtype, memory[4:8].tobytes()) == (np.uint8, b"\x80\x3f\x00\x40")
        memory[:2] = 9
        assert client.region(name).read(1, length=3).tolist() == [9, 9, 0]
        assert [pin["rank"] for pin in region.describe()["pins"]] == [1]
    until(lambda: not region.describe()["pins"])
    assert memory[0] == 9

    view = region.attach().memory[:2]
    gc.collect()
    assert len(region.describe()["pins"]) == 1
    del view
    until(lambda: not region.describe()["pins"])
    assert region.reset() == region.reset(0) == []
    with fails("INVALID_REQUEST", "list"):
        region.write(0, [1, 2])
    region.drop()
    assert name not in [each["name"] for each in client.regions()]
    region.create(0, attachable=True)
    with region.attach() as memory:
        assert memory.size == 0


def test_any_state_dict_comes_back_equal(cluster, client, name, state):
    assert client.weights(name).publish(state, metadata={"trainingStep": "7"}) == 1
    assert state["brain"].untyped_storage().resizable()
    weights = cluster.client(2).weights(name)
    with weights.open() as held:
        assert (held.version, held.attached, held.metadata) == (1, True, {"trainingStep": "7"})
        assert_same(held.tensors, state)
        assert [pin["rank"] for pin in weights.describe()["pins"]] == [2]
        kept = held.tensors["turned"].add_(1)
    until(lambda: not weights.describe()["pins"])
    assert torch.equal(kept, state["turned"] + 1)
    with weights.open() as held:
        assert_same(held.tensors, state)
    assert weights.describe()["versions"][0]["metadata"] == {"trainingStep": "7"}
    loaded = safetensors.torch.load(weights.download()[1].tobytes())
    assert_same({name: loaded[name] for name in state}, state)


def test_files_numpy_and_rollbacks(client, name, tmp_path):
    weights = client.weights(name)
    weights.create(keep=3, durable=False)
    safetensors.torch.save_file({"w": torch.tensor([1.5, -2], dtype=torch.bfloat16)}, tmp_path / "model.safetensors")
    assert weights.publish(tmp_path / "model.safetensors") == 1
    assert weights.start_publish({"w": np.eye(2, dtype=">f4")[:, 0], "n": 3, "l": [1.0]}).wait()["version"] == 2
    assert weights.roll_back(1, labels={"why": "a test"}) == 3
    assert_array_equal(weights.open(framework="np").tensors["w"], np.float32([1.5, -2]), strict=True)
    tensors = weights.open(version=2, framework="np").tensors
    assert {name: array.tolist() for name, array in tensors.items()} == {"w": [1, 0], "n": 3, "l": [1.0]}

    header = {"a": {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]}}
    header = json.dumps(header | {"b": {"dtype": "F64", "shape": [1], "data_offsets": [1, 9]}}).encode().ljust(256)
    weights.publish((256).to_bytes(8, "little") + header + b"\1" + np.float64(2.5).tobytes())
    odd = weights.open().tensors["b"]
    assert (odd.item(), odd.data_ptr() % 8) == (2.5, 0)

    for bad in (
        {"a": {"nested": 1}},
        {"a": None},
        {1: [1]},
        {"__metadata__": [1]},
        {"a": torch.empty(1, device="meta")},
        b"no",
    ):
        with fails("INVALID_REQUEST"):
            weights.publish(bad)
    with fails("NOT_FOUND"):
        weights.open(version=1)
    assert weights.describe()["version"] == 4


def test_open_waits_for_the_name_and_the_version(client, name):
    weights = client.weights(name)
    with fails("TIMEOUT"), within(2):
        weights.open(timeout=0.1)
    with ThreadPoolExecutor() as threads:
        second = threads.submit(weights.open, min_version=2)
        for step in (1, 2):
            weights.publish({"step": torch.tensor(step)})
        assert second.result().tensors["step"] == 2
    with fails("TIMEOUT"), within(2):
        weights.open(min_version=3, timeout=0)


def test_away_from_the_ranks_machine(client, proxy, name, state):
    far = hcomd.Client(proxy.url)
    client.weights(name).create()
    proxy.replies = [lambda head, body: head[:-2] + b"connection: close\r\n\r\n" + body, b""]
    assert far.weights(name).publish(state) == 1
    proxy.replies = [elsewhere]
    with far.weights(name).open() as held:
        assert not held.attached
        assert_same(held.tensors, state)
    client.region(name).create(8, attachable=True)
    proxy.replies = [elsewhere]
    with fails("UNSUPPORTED", "another machine"):
        far.region(name).attach()


def test_torch_is_optional(cluster, name):
    program = f"""
import sys
sys.modules.update(torch=None, tqdm=None)
import hcomd
weights = hcomd.Client("{cluster.urls[0]}").weights("{name}")
weights.start_publish({{"w": [1, 2]}}).wait(bar=True)
print(weights.open(framework="np").tensors["w"])
"""
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT / "python") == b"[1 2]\n"
