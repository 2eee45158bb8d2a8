"""Memory that all workers of a process group have attached, on which they exchange a slot each, step by step."""

from __future__ import annotations

import ctypes
import time
from collections.abc import Callable

from .._attachment import Attachment
from .._http import Bytes
from ._arena import address_of

# It stays in a core's own cache between its writer's copy and the next.
SLOT_BYTES = 512 << 10
_NOTE_BYTES = 256
_SEMAPHORE_BYTES = 64
# About as long as it takes to sleep and be woken.
_SPINS = 200
_PAUSE_SECONDS = 0.25

# Semaphores order memory on every processor, which Python's own stores do not. Only a wait gives up the GIL.
_quick = ctypes.PyDLL(None)
_blocking = ctypes.CDLL(None)
_Timespec = ctypes.c_long * 2


class Board:
    """For one thread of each member. A member has two slots, so it can fill one while the others read its last."""

    @staticmethod
    def bytes_for(size: int) -> int:
        return size * (2 * (_NOTE_BYTES + SLOT_BYTES) + size * _SEMAPHORE_BYTES)

    def __init__(self, attachment: Attachment, size: int, own: int) -> None:
        self.own = own
        self._attachment = attachment
        memory = attachment.memory
        halves = memory[: 2 * size * (_NOTE_BYTES + SLOT_BYTES)].reshape(2, size, -1)
        self._notes = [[each[:_NOTE_BYTES].data for each in half] for half in halves]
        self._slots: list[list[Bytes]] = [[each[_NOTE_BYTES:] for each in half] for half in halves]

        def semaphore(source: int, to: int) -> ctypes.c_void_p:
            return ctypes.c_void_p(address_of(memory) + halves.size + (source * size + to) * _SEMAPHORE_BYTES)

        self._outgoing = [semaphore(own, to) for to in range(size) if to != own]
        self._incoming = {source: semaphore(source, own) for source in range(size) if source != own}
        for each in self._incoming.values():
            _quick.sem_init(each, 1, 0)
        self._step = 0
        self.is_abandoned = False

    @property
    def slot(self) -> Bytes:
        """This member's, for the next step."""
        return self._slots[self._step % 2][self.own]

    def exchange(self, note: str, keep_waiting: Callable[[int], None]) -> tuple[list[str], list[Bytes]] | None:
        """Gives all members' notes and slots, which stand until the next call; or None if one has abandoned the board.

        `keep_waiting` is told now and then who is awaited, and may raise.
        """
        notes, slots = self._notes[self._step % 2], self._slots[self._step % 2]
        self._step += 1
        stamp = f"{self._step} "
        notes[self.own][:] = (stamp + note).encode().ljust(_NOTE_BYTES)[:_NOTE_BYTES]
        self._post()
        for source, semaphore in self._incoming.items():
            while not _take(semaphore):
                keep_waiting(source)
        texts = [str(each, "utf-8", "replace") for each in notes]
        if all(text.startswith(stamp) for text in texts):
            return [text[len(stamp) :].rstrip() for text in texts], slots
        self.abandon()
        return None

    def abandon(self) -> None:
        """For good. The others finish the step that this member has posted, and find no note of the next."""
        if not self.is_abandoned:
            self.is_abandoned = True
            # Twice, as an interrupt may have come between a step's note and its posts.
            self._post()
            self._post()

    def close(self) -> None:
        self._attachment.close()

    def _post(self) -> None:
        for semaphore in self._outgoing:
            _quick.sem_post(semaphore)


def _take(semaphore: ctypes.c_void_p) -> bool:
    """False after a pause, or when a signal has come."""
    for _ in range(_SPINS):
        if _quick.sem_trywait(semaphore) == 0:
            return True
    until = _Timespec(*divmod(time.time_ns() + int(_PAUSE_SECONDS * 1e9), 10**9))
    return bool(_blocking.sem_timedwait(semaphore, until) == 0)
