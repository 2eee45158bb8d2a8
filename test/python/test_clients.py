"""The real Triton client, numpy, safetensors and gensim against a running cluster. clients.js runs this."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
import tritonclient.http as triton
from gensim.models import KeyedVectors
from safetensors.numpy import load_file, save_file
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

FOLDER = tempfile.TemporaryDirectory()
AUTHORIZATION = {"Authorization": f"Bearer {os.environ['HCOMD_TOKEN']}"}
WORDS = ["cat", "dög", "😀", "\u00a0", "1984"]
IDS = np.array([7, 2**53 + 1, 2**64 - 1, 0, 42], np.uint64)
VECTORS = np.random.default_rng(1).standard_normal((5, 3)).astype(np.float32)


def path(name: str) -> str:
    return str(Path(FOLDER.name, name))


def hcomd(*args: str) -> None:
    subprocess.run([*json.loads(os.environ["TEST_COMMAND"]), *args], check=True, stdout=subprocess.DEVNULL)


def assert_rows(keys: list, vectors: np.ndarray, wanted_keys: list, wanted: np.ndarray) -> None:
    np.testing.assert_array_equal(vectors[[keys.index(key) for key in wanted_keys]], wanted, strict=True)
    assert len(keys) == len(wanted_keys)


def setUpModule() -> None:
    """Each table comes from a file that the library itself wrote."""
    words = KeyedVectors(3)
    words.add_vectors(WORDS, VECTORS)
    words.save_word2vec_format(path("words.bin"), binary=True)
    hcomd("import", "words", path("words.bin"))
    np.save(path("vectors.npy"), np.asfortranarray(VECTORS.astype(">f8")))
    np.save(path("ids.npy"), IDS)
    hcomd("import", "ids", path("vectors.npy"), "--keys", path("ids.npy"))
    save_file({"weight": VECTORS.astype(np.float16)}, path("half.safetensors"))
    hcomd("import", "half", path("half.safetensors"))


def tearDownModule() -> None:
    FOLDER.cleanup()


class Exports(unittest.TestCase):
    def test_numpy_opens_npy(self) -> None:
        for table, keys in [("words", WORDS), ("ids", IDS.tolist())]:
            hcomd("export", table, path("out.npy"), "--keys", path("keys.npy"))
            assert_rows(np.load(path("keys.npy")).tolist(), np.load(path("out.npy")), keys, VECTORS)
        hcomd("export", "half", path("out.npy"))
        np.testing.assert_array_equal(np.load(path("out.npy")), VECTORS.astype(np.float16), strict=True)

    def test_gensim_opens_word2vec(self) -> None:
        hcomd("export", "words", path("out.vec"))
        loaded = KeyedVectors.load_word2vec_format(path("out.vec"))
        assert_rows(loaded.index_to_key, loaded.vectors, WORDS, VECTORS)

    def test_safetensors_opens_safetensors(self) -> None:
        hcomd("export", "ids", path("out.safetensors"))
        loaded = load_file(path("out.safetensors"))
        assert_rows(loaded["keys"].tolist(), loaded["vectors"], IDS.tolist(), VECTORS)
        hcomd("export", "words", path("out.safetensors"))
        loaded = load_file(path("out.safetensors"))
        keys = [part.tobytes().decode() for part in np.split(loaded["keyBytes"], loaded["keyOffsets"][1:-1])]
        assert_rows(keys, loaded["vectors"], WORDS, VECTORS)


class Triton(unittest.TestCase):
    def setUp(self) -> None:
        self.client = triton.InferenceServerClient(os.environ["HCOMD_URL"].removeprefix("http://"))
        self.addCleanup(self.client.close)

    def infer(self, model: str, keys: np.ndarray, binary: bool = True, **options: object) -> np.ndarray:
        tensor = triton.InferInput("KEYS", list(keys.shape), np_to_triton_dtype(keys.dtype))
        tensor.set_data_from_numpy(keys, binary_data=binary)
        # The client adds to the headers that it is given.
        return self.client.infer(model, [tensor], headers=dict(AUTHORIZATION), **options).as_numpy("VECTORS")

    def test_health_and_metadata(self) -> None:
        client = self.client
        self.assertTrue(client.is_server_live() and client.is_server_ready())
        self.assertTrue(client.is_model_ready("words", "1", headers=AUTHORIZATION))
        self.assertFalse(client.is_model_ready("absent", headers=AUTHORIZATION))
        self.assertEqual(client.get_server_metadata(headers=AUTHORIZATION)["name"], "hcomd")
        self.assertEqual(client.get_model_metadata("ids", headers=AUTHORIZATION)["outputs"][0]["shape"], [-1, 3])
        self.assertEqual(client.get_model_config("ids", headers=AUTHORIZATION)["max_batch_size"], 0)
        self.assertIn("half", [model["name"] for model in client.get_model_repository_index(headers=AUTHORIZATION)])

    def test_every_key_type_in_every_form(self) -> None:
        replies = [None, *([triton.InferRequestedOutput("VECTORS", binary)] for binary in (True, False))]
        for model, keys, wanted in [
            ("words", np.array(WORDS, object), VECTORS),
            ("ids", IDS, VECTORS),
            ("ids", IDS.view(np.int64), VECTORS),
            ("ids", IDS[:0], VECTORS[:0]),
            ("half", np.arange(5), VECTORS.astype(np.float16).astype(np.float32)),
        ]:
            for binary in (True, False):
                for outputs in replies:
                    with self.subTest(model=model, keys=keys, binary=binary, outputs=outputs):
                        np.testing.assert_array_equal(self.infer(model, keys, binary, outputs=outputs), wanted)

    def test_compression(self) -> None:
        for name in ("gzip", "deflate"):
            found = self.infer("ids", IDS, request_compression_algorithm=name, response_compression_algorithm=name)
            np.testing.assert_array_equal(found, VECTORS)

    def test_absent_keys(self) -> None:
        with self.assertRaisesRegex(InferenceServerException, r"keys\[1\] is 99"):
            self.infer("ids", np.array([7, 99]))
        found = self.infer("ids", np.array([7, 99]), parameters={"missing": "zeros"})
        np.testing.assert_array_equal(found, [VECTORS[0], [0, 0, 0]])


if __name__ == "__main__":
    unittest.main()
