"""hcomd from Python: numpy in and out, a pooled lookup and a joined allreduce.

Start hcomd, then run `python examples/numpy_client.py [URL]`. It needs numpy and safetensors.
"""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import numpy as np
from safetensors.numpy import load, save

URL = sys.argv[1] if len(sys.argv) > 1 else os.environ.get("HCOMD_URL", "http://127.0.0.1:7700")
TABLE = f"{URL}/v1/tables/python-example"


def call(method: str, url: str, body: bytes | None = None, kind: str = "application/json") -> bytes:
    headers = {"Content-Type": kind} if body is not None else {}
    if token := os.environ.get("HCOMD_TOKEN"):
        headers["Authorization"] = f"Bearer {token}"
    try:
        with urlopen(Request(url, body, headers, method=method)) as reply:
            return reply.read()
    except HTTPError as error:
        problem = json.load(error)
        raise RuntimeError(f"{problem['code']}: {problem['detail']}") from None


def post_arrays(action: str, **arrays: np.ndarray) -> bytes:
    return call("POST", f"{TABLE}/{action}", save(arrays), "application/x-safetensors")


def allreduce(rank_url: str, gradient: np.ndarray, step: int = 0) -> np.ndarray:
    """Each worker calls this on its own rank. It returns once all of them have, for the same step."""
    url = f"{rank_url}/v1/collectives/gradients/join?op=allreduce&dtype={gradient.dtype}&round={step}"
    return np.frombuffer(call("POST", url, gradient.tobytes(), "application/octet-stream"), gradient.dtype)


def main() -> None:
    call("PUT", TABLE, json.dumps({"dim": 2, "keyType": "uint64"}).encode())
    ids = np.array([7, 42, 2**63 + 1], np.uint64)
    post_arrays("write", keys=ids, vectors=np.array([[1, 2], [3, 4], [5, 6]], np.float32))
    print("rows:", load(post_arrays("lookup", keys=ids[[2, 0]]))["vectors"].tolist())

    # Two bags, ids[0:1] and ids[1:3], as in torch's embedding_bag.
    bags = load(post_arrays("lookup?pooling=mean", keys=ids, offsets=np.array([0, 1, 3])))
    print("bag means:", bags["vectors"].tolist())
    call("DELETE", TABLE)

    # Threads stand in for one training process per rank.
    urls = [rank["url"] for rank in json.loads(call("GET", f"{URL}/v1/cluster"))["ranks"]]
    gradients = [np.full(3, rank + 1, np.float32) for rank in range(len(urls))]
    with ThreadPoolExecutor(len(urls)) as workers:
        for rank, total in enumerate(workers.map(allreduce, urls, gradients)):
            print(f"sum on rank {rank}:", total.tolist())


if __name__ == "__main__":
    main()
