from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ._fields import Json
from ._resource import Resource


class Group(Resource):
    """Some of the ranks, in ascending order, for collectives and messages."""

    _kind = "groups"

    def create(self, ranks: Iterable[int], **options: Any) -> Json:
        return self._create(ranks=list(ranks), **options)
