"""Prints the seconds that pandas takes to read a CSV file, or gensim a word2vec text file, and the rows that it got."""

import sys
import time
from typing import Any


def reader_of(kind: str) -> Any:
    if kind == "csv":
        import pandas

        return pandas.read_csv
    from gensim.models import KeyedVectors

    return KeyedVectors.load_word2vec_format


read = reader_of(sys.argv[1])
start = time.perf_counter()
rows = len(read(sys.argv[2]))
print(time.perf_counter() - start, rows)
