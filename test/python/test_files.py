"""Files as the real pandas, pyarrow, numpy and gensim write and read them. clients.js runs this."""

import json
import os
import subprocess
import tempfile
import unittest
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from gensim.models import KeyedVectors

FOLDER = tempfile.TemporaryDirectory()
ROWS, DIM = 300, 20
# Eighths, which every way of printing keeps exactly.
VECTORS = (np.random.default_rng(1).integers(-800, 800, (ROWS, DIM)) / 8).astype(np.float32)
IDS = 2**63 + 7 * np.arange(ROWS, dtype=np.uint64)
SMALL_IDS = 100_000 + np.arange(ROWS)
WORDS = np.array(["cat", 'a "b", c', "dög", "two\nlines", "😀", *(f"w{row}" for row in range(5, ROWS))])
PHRASES = ["Gate 11", "new york", " ", *WORDS[4:], "1984"]

Write = Callable[[str], object]


def hcomd(*args: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([*json.loads(os.environ["TEST_COMMAND"]), *args], capture_output=True, text=True, check=False)


def wide(keys: np.ndarray, name: str = "id") -> pd.DataFrame:
    return pd.DataFrame({name: keys} | {f"e{column}": VECTORS[:, column] for column in range(DIM)})


def lists(keys: np.ndarray, vectors: list) -> pd.DataFrame:
    return pd.DataFrame({"title": "some, text", "id": keys, "embedding": vectors})


def parquet(kind: pa.DataType, **options: object) -> Write:
    values = VECTORS.astype(kind.value_type.to_pandas_dtype())
    return lambda path: pq.write_table(pa.table({"id": IDS, "v": pa.array(list(values), kind)}), path, **options)


def gensim(keys: list, binary: bool) -> Write:
    vectors = KeyedVectors(DIM)
    vectors.add_vectors(keys, VECTORS)
    return lambda path: vectors.save_word2vec_format(path, binary=binary)


SPARK_VECTORS = [{"type": 1, "size": None, "indices": None, "values": row} for row in VECTORS.tolist()]
FILES: dict[str, tuple[Write, object]] = {
    "index.csv": (wide(IDS).to_csv, IDS),
    "numbered.csv": (pd.DataFrame(VECTORS, index=WORDS).to_csv, WORDS),
    "german.csv": (lambda path: wide(WORDS, "word").to_csv(path, sep=";", decimal=",", encoding="utf-8-sig"), WORDS),
    "joined.csv.gz": (wide(SMALL_IDS.astype(float)).to_csv, SMALL_IDS),
    "arrays.csv": (lists(IDS, list(VECTORS)).to_csv, IDS),
    "arrays.tsv": (lambda path: lists(IDS, list(VECTORS)).to_csv(path, sep="\t"), IDS),
    "scalars.csv": (lists(WORDS, [list(row) for row in VECTORS]).to_csv, WORDS),
    "lists.jsonl": (lambda path: lists(IDS, VECTORS.tolist()).to_json(path, orient="records", lines=True), IDS),
    "savetxt.txt": (lambda path: np.savetxt(path, np.column_stack([SMALL_IDS, VECTORS])), SMALL_IDS),
    "lists.parquet": (lists(WORDS, list(VECTORS)).assign(at=pd.Timestamp(0)).to_parquet, WORDS),
    "wide.parquet": (wide(IDS).sample(frac=1, random_state=1).to_parquet, IDS),
    "indexed.parquet": (pd.DataFrame(VECTORS, index=WORDS).rename(columns=str).to_parquet, WORDS),
    "spark.parquet": (lambda path: pq.write_table(pa.table({"id": IDS, "features": SPARK_VECTORS}), path), IDS),
    "pages.parquet": (parquet(pa.list_(pa.float64()), data_page_size=500, write_batch_size=7, row_group_size=99), IDS),
    "fixed.parquet": (parquet(pa.list_(pa.float32(), DIM), compression="zstd", data_page_version="2.0"), IDS),
    "half.parquet": (parquet(pa.large_list(pa.float16()), compression="gzip", write_page_checksum=True), IDS),
    "split.parquet": (parquet(pa.list_(pa.float32()), use_dictionary=False, use_byte_stream_split=True), IDS),
    "dataset": (lambda path: wide(IDS).assign(day=SMALL_IDS % 3).to_parquet(path, partition_cols=["day"]), IDS),
    "stored.npz": (lambda path: np.savez(path, ids=IDS, vectors=VECTORS), IDS),
    "deflated.npz": (lambda path: np.savez_compressed(path, words=WORDS, emb=np.asfortranarray(VECTORS)), WORDS),
    "phrases.vec": (gensim(PHRASES, False), PHRASES),
}
REFUSED: dict[str, tuple[Write, str]] = {
    "phrases.bin": (gensim(PHRASES, True), "space"),
    "null.parquet": (lists(IDS[:2], [[1.0, 2.0], [1.0, None]]).to_parquet, "row 1.*null"),
    "cut.csv": (lists(IDS[:1], [np.ones(2000)]).to_csv, "left out"),
    "objects.npz": (lambda path: np.savez(path, words=WORDS.astype(object), emb=VECTORS), "astype"),
}


def import_file(name: str, write: Write) -> subprocess.CompletedProcess[str]:
    path = str(Path(FOLDER.name, name))
    write(path)
    return hcomd("import", name, path)


def round_trip(name: str) -> pd.DataFrame | str:
    """The table as pandas reads its export."""
    imported = import_file(name, FILES[name][0])
    exported = str(Path(FOLDER.name, f"{name}.out.parquet"))
    return pd.read_parquet(exported) if hcomd("export", name, exported).returncode == 0 else imported.stderr


def tearDownModule() -> None:
    FOLDER.cleanup()


class Files(unittest.TestCase):
    def test_each_file_gives_its_rows(self) -> None:
        with ThreadPoolExecutor(2) as pool:
            for name, table in zip(FILES, pool.map(round_trip, FILES), strict=True):
                with self.subTest(name):
                    self.assertIsInstance(table, pd.DataFrame, table)
                    rows = {key: vector.tolist() for key, vector in zip(table.key.tolist(), table.vector, strict=True)}
                    self.assertTrue(rows == dict(zip(np.array(FILES[name][1]).tolist(), VECTORS.tolist(), strict=True)))

    def test_what_lost_something_on_saving_is_refused(self) -> None:
        for name, (write, cause) in REFUSED.items():
            with self.subTest(name):
                self.assertRegex(import_file(name, write).stderr, f"INVALID_REQUEST.*{cause}")


if __name__ == "__main__":
    unittest.main()
