"""Just enough of torch_npu, on the stand-in CANN. Its tensors are CPU tensors over the memory behind an allocation."""

import ctypes
import mmap
import os
import sys
import types

import torch

from support import ROOT

STANDIN = ROOT / "build/cann-standin"
ALLOCATION_BYTES = 96 << 20


class Allocation:
    """One exported aclrtMalloc, from which tensors are cut as torch_npu's caching allocator cuts them."""

    def __init__(self, device):
        self.acl = ctypes.CDLL(str(STANDIN / "lib64/libascendcl.so"))
        pointer, self.key = ctypes.c_void_p(), ctypes.create_string_buffer(65)
        size = ctypes.c_size_t(ALLOCATION_BYTES)
        assert self.acl.aclInit(None) == 0
        assert self.acl.aclrtSetDevice(device) == 0
        assert self.acl.aclrtMalloc(ctypes.byref(pointer), size, 0) == 0
        assert self.acl.aclrtIpcMemGetExportKey(pointer, size, self.key, ctypes.c_size_t(65), ctypes.c_uint64(1)) == 0
        self.bytes = mmap.mmap(int(self.key.value.split()[1]), ALLOCATION_BYTES)
        self.used = 512
        self.kind = b"c"
        self.receivers = 0
        self.address = torch.frombuffer(self.bytes, dtype=torch.uint8).data_ptr()

    def take(self, count, dtype):
        tensor = torch.frombuffer(self.bytes, dtype=dtype, count=count, offset=self.used)
        self.used += -(-tensor.nbytes // 512) * 512
        return tensor.as_subclass(NpuTensor)

    def close(self):
        """Whether CANN lets it, which it does once no importer has the key open."""
        return self.acl.aclrtIpcMemClose(self.key) == 0


class Storage:
    def __init__(self, storage):
        self.storage = storage

    def _share_npu_(self):
        allocation.receivers += 1
        handle = b"\x01" + allocation.kind + allocation.key.raw
        return 0, handle, self.storage.nbytes(), self.storage.data_ptr() - allocation.address, b"counter", 3, b"", False

    @staticmethod
    def _release_ipc_counter_npu(counter, offset):
        assert (counter, offset) == (b"counter", 3)
        allocation.receivers -= 1


class NpuTensor(torch.Tensor):
    is_npu = True

    def new_empty(self, size, dtype):
        return allocation.take(size[0], dtype)

    def untyped_storage(self):
        return Storage(super().untyped_storage())


def install(device):
    """In a worker's process."""
    global allocation
    os.environ["CANN_STANDIN"] = "cann9"
    allocation = Allocation(device)
    stream = types.SimpleNamespace(synchronize=lambda: None)
    npu = types.SimpleNamespace(current_stream=lambda _: stream)
    sys.modules["torch_npu"] = types.SimpleNamespace(npu=npu, get_npu_format=lambda _: 2)
    return allocation


def on_npu(tensor):
    """Only what is shared has to lie in the allocation."""
    return tensor.clone().as_subclass(NpuTensor)
