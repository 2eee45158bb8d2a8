"""A torch_npu tensor as its rank's part of a region."""

from __future__ import annotations

import importlib
from collections.abc import Iterable
from typing import Any

import torch

from .._client import Client
from .._errors import HcomdError, invalid

# How torch_npu begins the handle of memory from aclrtMalloc: a version, and a kind. The key follows.
_HANDLE_PREFIX = b"\x01c"
# NCHW, NHWC, ND and NCDHW. In the others the bytes are not in the order of the elements.
_PLAIN_FORMATS = (0, 1, 2, 30)

# Memory that a rank may still be writing must not go back to torch's allocator.
_handed_over: set[SharedTensor] = set()


def _torch_npu() -> Any:
    return importlib.import_module("torch_npu")


def is_plain_npu(tensor: torch.Tensor) -> bool:
    if not getattr(tensor, "is_npu", False) or tensor.layout != torch.strided:
        return False
    return int(_torch_npu().get_npu_format(tensor)) in _PLAIN_FORMATS


def synchronize(tensor: torch.Tensor) -> None:
    """Waits for what this thread has queued on the tensor's NPU."""
    _torch_npu().npu.current_stream(tensor.device).synchronize()


class SharedTensor:
    """The memory of a contiguous NPU tensor as the part of the region `name` on the client's first rank.

    That rank must be on the same NPU. Each worker of `ranks` does this with a tensor of the same size. Synchronize
    the tensor's stream before a job uses it.
    """

    def __init__(self, client: Client, name: str, tensor: torch.Tensor, *, ranks: Iterable[int] | None = None) -> None:
        if not (is_plain_npu(tensor) and tensor.is_contiguous() and tensor.numel()):
            raise invalid("only a contiguous NPU tensor in a plain format, such as ND, and not empty, can be shared")
        self.tensor = tensor
        self.region = client.region(name)
        storage: Any = tensor.untyped_storage()
        self._release = type(storage)._release_ipc_counter_npu
        _, handle, _, offset, *self._counter = storage._share_npu_()[:6]
        try:
            if not handle.startswith(_HANDLE_PREFIX):
                detail = (
                    "torch_npu gives no key for this memory; leave expandable_segments out of PYTORCH_NPU_ALLOC_CONF"
                )
                raise HcomdError(detail, "UNSUPPORTED", status=422)
            key = handle.removeprefix(_HANDLE_PREFIX).partition(b"\0")[0]
            offset += tensor.storage_offset() * tensor.itemsize
            _handed_over.add(self)
            self.generation = self.region.hand_over(key, offset, tensor.nbytes, ranks=ranks)
            """For joins, which then fail if the rank has restarted."""
        except HcomdError as error:
            if error.from_rank or self not in _handed_over:
                self._let_go()
            raise

    def close(self) -> None:
        """Drops the region, for all its ranks. If that fails, the tensor is kept until it has succeeded."""
        if self not in _handed_over:
            return
        try:
            self.region.drop()
        except HcomdError as error:
            if error.code != "NOT_FOUND":
                raise
        self._let_go()

    def __enter__(self) -> SharedTensor:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _let_go(self) -> None:
        _handed_over.discard(self)
        # torch_npu frees shared memory only once its receiver has counted itself out.
        self._release(*self._counter)
