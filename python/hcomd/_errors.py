"""The one error class, and what a failed request says."""

from __future__ import annotations

import json
import re
import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

# What reading JSON of another shape may raise.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)
_QUOTED_BYTES = 200


class HcomdError(RuntimeError):
    """Act on `code`. For a change, `outcome` says whether it landed: `none`, `partial` or `unknown`."""

    def __init__(
        self,
        detail: str,
        code: str | None = None,
        *,
        status: int | None = None,
        retryable: bool = False,
        ranks: Sequence[int] = (),
        job_id: str | None = None,
        outcome: str | None = None,
    ) -> None:
        super().__init__(detail)
        # A DataLoader raises its worker's error anew, from the text of the traceback alone.
        self.code: str = code or ["INTERNAL", *re.findall(r"HcomdError: ([A-Z_]+): ", detail)][-1]
        self.detail = detail
        self.status = status
        self.retryable = retryable
        self.ranks = list(ranks)
        self.job_id = job_id
        self.outcome = outcome
        self.from_rank = False

    def __str__(self) -> str:
        return f"{self.code}: {self.detail}"


def invalid(detail: str) -> HcomdError:
    return HcomdError(detail, "INVALID_REQUEST", status=400)


def quote(value: object) -> str:
    return reprlib.repr(value)


def error_of_problem(problem: Mapping[str, Any]) -> HcomdError:
    error = HcomdError(
        str(problem.get("detail", "")),
        problem["code"],
        status=problem.get("status"),
        retryable=problem["retryable"],
        ranks=problem.get("ranks", ()),
        job_id=problem.get("jobId"),
        outcome=problem.get("outcome"),
    )
    error.from_rank = True
    return error


def error_of_reply(origin: str, status: int, body: bytes) -> HcomdError:
    try:
        problem = json.loads(body)
        # Gateways answer in JSON with a `code` too, but do not say `retryable`.
        if isinstance(problem["code"], str) and isinstance(problem["retryable"], bool):
            return error_of_problem({"status": status, **problem})
    except MALFORMED:
        pass
    return foreign_reply(origin, status, body)


def foreign_reply(origin: str, status: int, body: bytes | memoryview) -> HcomdError:
    """A proxy's answer, or another service's. Whatever its status, the request may have reached a rank."""
    passing = 502 <= status <= 504
    text = bytes(body[:_QUOTED_BYTES]).decode(errors="replace")
    detail = f"{origin} answered {status} {text!r}; is it an hcomd rank?"
    return HcomdError(detail, "RANK_UNAVAILABLE" if passing else "INTERNAL", status=status, retryable=passing)


def no_answer(origin: str, cause: BaseException) -> HcomdError:
    detail = f"no answer from {origin} ({cause}); is hcomd running there?"
    return HcomdError(detail, "RANK_UNAVAILABLE", status=503, retryable=True)
