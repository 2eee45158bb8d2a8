"""Operations that run in the background, in order."""

from __future__ import annotations

import collections
import concurrent.futures
import functools
import os
import threading
from collections.abc import Callable
from datetime import timedelta

import torch
import torch.distributed as dist

from .._errors import HcomdError, invalid

Tensors = list[torch.Tensor]

_LINGER_SECONDS = 1


@functools.cache
def _callbacks() -> concurrent.futures.Executor:
    """A future's callback may wait for a further collective, so it cannot run on the lane."""
    return concurrent.futures.ThreadPoolExecutor(64, "hcomd-callback")


# A child would hand its callbacks to idle threads that only its parent has.
os.register_at_fork(after_in_child=_callbacks.cache_clear)


class Work(dist.Work):
    def __init__(self, outputs: Tensors, source: int = -1) -> None:
        super().__init__()
        self.ended: concurrent.futures.Future[None] = concurrent.futures.Future()
        self.source = source
        self._outputs = outputs

    def wait(self, timeout: timedelta | None = None) -> bool:
        seconds = timeout.total_seconds() if timeout and timeout > timedelta() else None
        try:
            self.ended.result(seconds)
        except concurrent.futures.TimeoutError:
            raise HcomdError(f"the operation has not ended within {seconds} s, and goes on", "TIMEOUT") from None
        return True

    def get_future(self) -> torch.futures.Future[Tensors]:
        ended: torch.futures.Future[None] = torch.futures.Future()
        # Only an error raised in a callback fails a future for C++ too. After `set_exception`, DDP crashes.
        outputs = ended.then(lambda _: self.result())
        if self.ended.done():
            ended.set_result(None)
        else:
            self.ended.add_done_callback(lambda _: _callbacks().submit(ended.set_result, None))
        return outputs

    def result(self) -> Tensors:
        self.wait()
        return self._outputs

    def is_completed(self) -> bool:
        return self.ended.done()

    def is_success(self) -> bool:
        return self.ended.done() and self.ended.exception() is None

    def exception(self) -> BaseException | None:
        return self.ended.exception() if self.ended.done() else None

    def _source_rank(self) -> int:
        return self.source

    source_rank = _source_rank


class Lane:
    """Runs tasks one after another, on a thread that it has only while it is in use. Any thread."""

    def __init__(self) -> None:
        self._queue: collections.deque[tuple[Work, Callable[[], None]]] = collections.deque()
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._closing = False
        self._runner: int | None = None
        """The thread that is at a task."""

    def try_borrow(self) -> bool:
        """For a caller that would only wait, and so saves two changes of thread. It may then `run` one task."""
        with self._changed:
            if self._runner or self._queue:
                return False
            self._runner = threading.get_ident()
            return True

    def require_outside(self) -> None:
        if self._runner == threading.get_ident():
            raise invalid("a signal's handler cannot make a collective while it interrupts another of the same group")

    def give_back(self) -> None:
        """Does nothing unless this thread has the lane."""
        with self._changed:
            if self._runner == threading.get_ident():
                self._runner = None
                if self._queue or self._closing:
                    self._changed.notify_all()

    def submit(self, work: Work, task: Callable[[], None]) -> Work:
        with self._changed:
            self._queue.append((work, task))
            self._changed.notify_all()
            if not self._thread:
                self._thread = threading.Thread(target=self._serve, name="hcomd-lane", daemon=True)
                self._thread.start()
        return work

    def close(self) -> None:
        """Returns once every task has ended."""
        with self._changed:
            self._closing = True
            self._changed.notify_all()
            # A signal's handler may have interrupted a task, which ends only after the handler.
            if self._runner == threading.get_ident():
                return
            self._changed.wait_for(lambda: not self._runner)
            thread = self._thread
        if thread:
            thread.join()

    def _serve(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queue or self._closing, _LINGER_SECONDS)
                self._changed.wait_for(lambda: not (self._runner and self._queue))
                if not self._queue:
                    self._thread = None
                    return
                self._runner = threading.get_ident()
                work, task = self._queue.popleft()
            self.run(work, task)
            self.give_back()
            # They hold the tensors.
            del work, task

    def run(self, work: Work, task: Callable[[], None]) -> None:
        try:
            task()
        except Exception as error:
            failed = [work]
            if isinstance(error, HcomdError) and error.code in ("TIMEOUT", "RANK_UNAVAILABLE", "CANCELLED"):
                # Those behind it would each wait as long again for the same worker.
                with self._changed:
                    failed += [queued for queued, _ in self._queue]
                    self._queue.clear()
            for each in failed:
                each.ended.set_exception(error)
        else:
            work.ended.set_result(None)
