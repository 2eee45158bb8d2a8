"""Tensors in memory that the worker's rank has too, so that collectives copy nothing."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from .._errors import invalid
from ._station import Station


def empty(*size: int | Sequence[int], dtype: torch.dtype | None = None) -> torch.Tensor:
    """As `torch.empty`, once a process group of the backend "hcomd" exists. It is freed as any tensor is.

    Away from the rank's machine it is an ordinary tensor.
    """
    if Station.current is None:
        raise invalid('this memory is a rank\'s, so call init_process_group("hcomd") first')
    model: torch.Tensor = torch.empty(*size, dtype=dtype, device="meta")  # type: ignore[arg-type]
    if Station.current.arena is None or not model.numel():
        return torch.empty_like(model, device="cpu")
    return torch.frombuffer(Station.current.arena.allocate(model.nbytes), dtype=model.dtype).view(model.shape).detach()


def zeros(*size: int | Sequence[int], dtype: torch.dtype | None = None) -> torch.Tensor:
    return empty(*size, dtype=dtype).zero_()
