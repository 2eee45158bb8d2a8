import itertools
import os
import signal

# Before torch is imported: its thread pool does not survive a fork.
os.environ["OMP_NUM_THREADS"] = "1"

import pytest

from support import TOKEN, Cluster, Proxy

_numbers = itertools.count()

# A shell's background job starts with Ctrl-C ignored, and its children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    running = Cluster(tmp_path_factory.mktemp("cluster"), 3, limits={"failedJoinMs": 500})
    yield running
    running.stop()


@pytest.fixture
def mortal(cluster):
    """The cluster, for a test that kills or stops its ranks."""
    yield cluster
    cluster.heal()


@pytest.fixture
def client(cluster):
    with cluster.client() as opened:
        yield opened


@pytest.fixture
def proxy(cluster):
    running = Proxy(cluster.urls[0])
    yield running
    running.close()


@pytest.fixture
def name():
    return f"test-{next(_numbers)}"


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("HCOMD_TOKEN", TOKEN)
    for variable in ("HCOMD_URL", "LOCAL_RANK"):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture(params=["neighbours", "joins"])
def way(request, monkeypatch):
    """That the backend's short collectives take."""
    if request.param == "joins":
        monkeypatch.setattr("hcomd.torch._neighbours.MOST_READ_BYTES", -1)
