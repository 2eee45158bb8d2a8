"""faiss's exact search by inner product: faiss_nearest.py ROWS_FILE DIM THREADS

Each line of input is [QUERIES, K, SECONDS]. The queries are the first rows. The answer has the ms of a search,
and the first query's neighbours.
"""

import json
import sys
import time

import faiss
import numpy as np


def main(rows_file: str, dim: int, threads: int) -> None:
    faiss.omp_set_num_threads(threads)
    rows = np.fromfile(rows_file, np.float32).reshape(-1, dim)
    index = faiss.IndexFlatIP(dim)
    index.add(rows)
    for line in sys.stdin:
        queries, k, seconds = json.loads(line)
        _, neighbours = index.search(rows[:queries], k)
        searches, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < seconds:
            index.search(rows[:queries], k)
            searches += 1
        print(json.dumps({"ms": elapsed / searches * 1e3, "neighbours": neighbours[0].tolist()}), flush=True)


main(sys.argv[1], *map(int, sys.argv[2:]))
