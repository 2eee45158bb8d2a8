"""The safetensors layout: a little-endian uint64 header length, a JSON header, then the tensors' bytes."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping

from ._arrays import DTYPES, Tensor
from ._call import SAFETENSORS_TYPE, Body
from ._errors import HcomdError
from ._http import Bytes, Chunk

METADATA = "__metadata__"
_PREFIX_BYTES = 8
_DTYPE_OF_CODE = {code: name for name, (code, _) in DTYPES.items()}
_to_json = json.JSONEncoder(separators=(",", ":")).encode


def encode(tensors: Mapping[str, Tensor], metadata: Mapping[str, str] | None = None) -> Body:
    """The tensors are read as the body is sent, so at most one of them is copied at a time."""
    entries: dict[str, object] = dict.fromkeys(tensors)
    # Widest elements first, so that each tensor starts aligned.
    in_order = sorted(tensors.items(), key=lambda named: -DTYPES[named[1].dtype][1])
    end = 0
    for name, tensor in in_order:
        begin, end = end, end + tensor.nbytes
        entries[name] = {"dtype": DTYPES[tensor.dtype][0], "shape": tensor.shape, "data_offsets": (begin, end)}
    if metadata:
        entries[METADATA] = dict(metadata)
    header = _to_json(entries).encode()
    header += b" " * (-len(header) % 8)

    def chunks() -> Iterator[Chunk]:
        yield len(header).to_bytes(_PREFIX_BYTES, "little") + header
        for _, tensor in in_order:
            yield tensor.bytes().data

    return Body(SAFETENSORS_TYPE, _PREFIX_BYTES + len(header) + end, chunks)


def decode(file: Bytes) -> tuple[dict[str, Tensor], dict[str, str]]:
    """The tensors are views of `file`."""
    view = file.data
    start = _PREFIX_BYTES + int.from_bytes(view[:_PREFIX_BYTES], "little")
    entries = json.loads(str(view[_PREFIX_BYTES:start], "utf-8"))
    metadata = entries.pop(METADATA, None) or {}
    tensors = {}
    for name, entry in entries.items():
        if entry["dtype"] not in _DTYPE_OF_CODE:
            detail = f"the tensor {name!r} is {entry['dtype']}, whose elements are under a byte; download the file"
            raise HcomdError(detail, "UNSUPPORTED", status=422)
        begin, end = entry["data_offsets"]
        tensor = Tensor(_DTYPE_OF_CODE[entry["dtype"]], tuple(entry["shape"]), file[start + begin : start + end])
        if tensor.source.size != tensor.nbytes:
            raise ValueError(f"the tensor {name!r} is cut short")
        tensors[name] = tensor
    return tensors, metadata
