"""hcomd for PyTorch: embedding tables as a module, and the torch.distributed backend "hcomd"."""

from .._torch_plugin import register as _register
from ._allocator import empty, zeros
from ._bags import EmbeddingBagCollection
from ._sharing import SharedTensor

__all__ = ["EmbeddingBagCollection", "SharedTensor", "empty", "zeros"]

_register()
