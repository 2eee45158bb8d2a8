"""JSON as the API has it, from and to Python's snake case."""

from __future__ import annotations

import functools
import json
import math
import re
from collections.abc import Mapping
from typing import Any

from ._errors import invalid, quote

Json = dict[str, Any]

# The names inside these are the user's own.
_VERBATIM = frozenset({"labels", "metadata", "ids"})


@functools.lru_cache(maxsize=1024)
def _camel(name: str) -> str:
    first, *rest = name.rstrip("_").split("_")
    return first + "".join(word.capitalize() for word in rest)


@functools.lru_cache(maxsize=1024)
def _snake(name: str) -> str:
    return re.sub("[A-Z]", lambda letter: "_" + letter[0].lower(), name)


def to_wire(fields: Any) -> Any:
    """Leaves out the fields that are None. `from_` stands for `from`."""
    if isinstance(fields, (str, int)):
        return fields
    if isinstance(fields, Mapping):
        return {
            _camel(name): value if name in _VERBATIM else to_wire(value)
            for name, value in fields.items()
            if value is not None
        }
    return [to_wire(item) for item in fields] if isinstance(fields, list | tuple) else fields


def from_wire(fields: Any) -> Any:
    if isinstance(fields, dict):
        return {_snake(name): value if name in _VERBATIM else from_wire(value) for name, value in fields.items()}
    return [from_wire(item) for item in fields] if isinstance(fields, list) else fields


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else json.dumps(value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    raise invalid(f"{quote(value)} cannot be sent as JSON")


def json_text(value: object) -> str:
    """Arrays and tensors go as lists, and floats that are not finite by name, as the API reads them."""
    return json.dumps(_plain(value), separators=(",", ":"))
