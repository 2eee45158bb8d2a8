"""Makes "hcomd" a backend of torch.distributed. It runs while torch is being imported, so it loads nothing more."""

from __future__ import annotations

from typing import Any


def _create(options: Any, client: Any) -> Any:
    from .torch._process_group import ProcessGroup

    return ProcessGroup(options, client)


def register() -> None:
    import torch.distributed as dist

    if dist.is_available():
        dist.Backend.register_backend("hcomd", _create, extended_api=True, devices=["cpu", "cuda"])
