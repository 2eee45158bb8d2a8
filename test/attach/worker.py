"""A client of the attach socket, written from docs/attach.md. It runs one JSON command a line, and answers each."""

import ctypes
import fcntl
import hashlib
import json
import mmap
import os
import socket
import sys
import threading
from collections.abc import Callable
from typing import Any

F_ADD_SEALS, F_SEAL_FUTURE_WRITE = 1033, 0x10
FALLOC_FL_KEEP_SIZE, FALLOC_FL_PUNCH_HOLE = 1, 2
MADV_REMOVE = 9

libc = ctypes.CDLL(None, use_errno=True)
libc.mmap.restype = ctypes.c_void_p


def checked(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), "refused")


class Attachment:
    def __init__(self, path: str, line: str, private: bool) -> None:
        self.connection = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        try:
            self.connection.connect(path)
            self.connection.sendall(line.encode())
            reply, descriptors, _, _ = socket.recv_fds(self.connection, 4096, 1)
        except ConnectionError:
            reply = b""
        self.reply = json.loads(reply) if reply else {"error": "the rank has gone"}
        if "error" in self.reply:
            return
        self.file = descriptors[0]
        access = mmap.ACCESS_COPY if private else mmap.ACCESS_WRITE
        self.memory = mmap.mmap(self.file, self.reply["bytes"], access=access)

    def write(self, offset: int, data: str) -> None:
        self.memory[offset : offset + len(data) // 2] = bytes.fromhex(data)

    def read(self, offset: int, length: int) -> str:
        return self.memory[offset : offset + length].hex()

    def digest(self) -> str:
        return hashlib.sha256(self.memory).hexdigest()

    def inode(self) -> int:
        return os.fstat(self.file).st_ino

    def scribble(self) -> None:
        def forever() -> None:
            while True:
                self.memory[:] = os.urandom(4096) * (len(self.memory) // 4096)
                self.punch(self.file)

        threading.Thread(target=forever, daemon=True).start()

    def is_cut_off(self) -> bool:
        return self.connection.recv(1) == b""

    def close(self) -> None:
        self.memory.close()
        os.close(self.file)
        self.connection.close()

    def punch(self, file: int) -> None:
        mode = FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE
        checked(libc.fallocate(file, mode, ctypes.c_long(0), ctypes.c_long(4096)))

    def map_then(self, file: int, change: Callable[[ctypes.c_void_p], int]) -> None:
        address = libc.mmap(None, ctypes.c_size_t(4096), mmap.PROT_READ, mmap.MAP_SHARED, file, ctypes.c_long(0))
        checked(change(ctypes.c_void_p(address)))

    def allowed_changes(self) -> list[str]:
        """Tries each way to change the file, on the descriptor and on one opened anew. Gives those that work."""
        size = len(self.memory)
        ways: dict[str, Callable[[int], object]] = {
            "write": lambda file: os.pwrite(file, b"x", 0),
            "map": lambda file: mmap.mmap(file, size),
            "mprotect": lambda file: self.map_then(file, lambda at: libc.mprotect(at, 4096, mmap.PROT_WRITE)),
            "madvise": lambda file: self.map_then(file, lambda at: libc.madvise(at, 4096, MADV_REMOVE)),
            "punch": self.punch,
            "shrink": lambda file: os.ftruncate(file, size - 1),
            "grow": lambda file: os.ftruncate(file, size + 1),
            "seal": lambda file: fcntl.fcntl(file, F_ADD_SEALS, F_SEAL_FUTURE_WRITE),
        }
        allowed = set()
        for file in (self.file, os.open(f"/proc/self/fd/{self.file}", os.O_RDWR)):
            for name, way in ways.items():
                try:
                    way(file)
                    allowed.add(name)
                except OSError:
                    pass
        return sorted(allowed)


def main() -> None:
    attachments: list[Attachment] = []
    print("started", flush=True)
    for line in sys.stdin:
        number, command, *arguments = json.loads(line)
        result: Any
        if command == "attach":
            attachments.append(Attachment(*arguments))
            result = {"number": len(attachments) - 1, **attachments[-1].reply}
        else:
            result = getattr(attachments[number], command)(*arguments)
        print(json.dumps(result), flush=True)


main()
