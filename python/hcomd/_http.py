"""HTTP/1.1 on one socket. `http.client` costs as much again as a whole lookup, and cannot leave a reply for later."""

from __future__ import annotations

import contextlib
import select
import socket
import ssl
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import urlsplit

import numpy as np
from numpy.typing import NDArray

from ._errors import invalid, quote

Bytes = NDArray[np.uint8]
Chunk = bytes | memoryview

_CONNECT_SECONDS = 5
_LONGEST_HEAD_BYTES = 1 << 17
_RECEIVE_BYTES = 1 << 12
# Shorter chunks are copied together, which costs less than a system call each.
_GATHERED_BYTES = 1 << 16


@dataclass(frozen=True)
class Address:
    origin: str
    host: str
    port: int
    authority: str
    prefix: str
    """The path under which a proxy has the rank."""
    secure: bool

    @staticmethod
    def parse(text: str) -> Address:
        with contextlib.suppress(ValueError):
            url = urlsplit(text.strip())
            if url.scheme in ("http", "https") and url.hostname and " " not in url.netloc + url.path:
                secure = url.scheme == "https"
                authority = url.netloc.rpartition("@")[2]
                port = url.port or (443 if secure else 80)
                return Address(
                    f"{url.scheme}://{authority}", url.hostname, port, authority, url.path.rstrip("/"), secure
                )
        raise invalid(f"{quote(text)} is not a rank's URL; write it like http://127.0.0.1:7700")

    @property
    def url(self) -> str:
        return self.origin + self.prefix


@dataclass
class Reply:
    status: int
    headers: dict[str, str]
    body: Bytes
    """Writable memory of its own."""


class Connection:
    """For one thread at a time. Every failure is an OSError."""

    def __init__(self, address: Address, tls: ssl.SSLContext | None, timeout: float) -> None:
        self.socket = socket.create_connection((address.host, address.port), min(timeout, _CONNECT_SECONDS))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if tls and address.secure:
            self.socket = tls.wrap_socket(self.socket, server_hostname=address.host)
        self.socket.settimeout(timeout)
        self.reusable = True
        self._unread = b""
        self._poll = select.poll()
        self._poll.register(self.socket, select.POLLIN)

    def close(self) -> None:
        self.socket.close()

    def interrupt(self) -> None:
        """Any thread. It wakes the one that is using this."""
        with contextlib.suppress(OSError):
            socket.socket.shutdown(self.socket, socket.SHUT_RDWR)

    def has_input(self, within: float) -> bool:
        """The end of the stream is input too."""
        if self._unread:
            return True
        if not isinstance(self.socket, ssl.SSLSocket):
            return bool(self._poll.poll(within * 1000))
        # What arrives may be only a session ticket, so it has to be decrypted.
        timeout = self.socket.gettimeout()
        self.socket.settimeout(within)
        try:
            self._unread = self.socket.recv(_RECEIVE_BYTES)
        except (TimeoutError, ssl.SSLWantReadError):
            return False
        except OSError:
            return True
        finally:
            self.socket.settimeout(timeout)
        return True

    def send(self, head: bytes, chunks: Iterable[Chunk] = ()) -> None:
        gathered: list[Chunk] = [head]
        size = len(head)
        for chunk in chunks:
            if size + len(chunk) > _GATHERED_BYTES:
                self._send_whole(gathered)
                gathered, size = [], 0
            gathered.append(chunk)
            size += len(chunk)
        self._send_whole(gathered)

    def _send_whole(self, chunks: list[Chunk]) -> None:
        # Not `sendall`, whose timeout is for all of it and not for a silence.
        rest = memoryview(chunks[0] if len(chunks) == 1 else b"".join(chunks))
        while rest:
            rest = rest[self.socket.send(rest) :]

    def receive(self, wait: float = 0) -> Reply:
        """The head may take `wait` seconds longer than the timeout."""
        try:
            if wait:
                self.has_input(wait)
            status, headers = self._read_head()
            while status < 200 and status != 101:
                status, headers = self._read_head()
            return Reply(status, headers, self._read_body(status, headers))
        except (ValueError, IndexError) as error:
            raise ConnectionError("the reply is not HTTP") from error

    def read(self, count: int) -> Bytes:
        try:
            data = np.empty(count, np.uint8)
        except MemoryError:
            raise ConnectionError(f"the reply says that it has {count} bytes, which do not fit in memory") from None
        view = data.data
        filled = min(count, len(self._unread))
        view[:filled] = self._unread[:filled]
        self._unread = self._unread[filled:]
        while filled < count:
            received = self.socket.recv_into(view[filled:])
            if not received:
                raise ConnectionError("the connection closed in the middle of the reply")
            filled += received
        return data

    def _read_until(self, mark: bytes) -> bytes:
        while (end := self._unread.find(mark)) < 0:
            more = self.socket.recv(_RECEIVE_BYTES)
            if not more:
                raise ConnectionError("the connection closed")
            if len(self._unread) > _LONGEST_HEAD_BYTES:
                raise ValueError("the head has no end")
            self._unread += more
        text, self._unread = self._unread[:end], self._unread[end + len(mark) :]
        return text

    def _read_head(self) -> tuple[int, dict[str, str]]:
        first, *lines = self._read_until(b"\r\n\r\n").decode("latin-1").split("\r\n")
        headers = {}
        for line in lines:
            name, _, value = line.partition(":")
            headers[name.lower()] = value.strip()
        self.reusable = first.startswith("HTTP/1.1 ") and headers.get("connection", "").lower() != "close"
        return int(first.split(" ")[1]), headers

    def _read_body(self, status: int, headers: dict[str, str]) -> Bytes:
        if status in (101, 204, 304):
            return self.read(0)
        body = bytearray()
        if "transfer-encoding" in headers:
            while size := int(self._read_until(b"\r\n").partition(b";")[0], 16):
                body += self.read(size + 2)[:size].data
            while self._read_until(b"\r\n"):
                pass
        elif "content-length" in headers:
            return self.read(int(headers["content-length"]))
        else:
            self.reusable = False
            body += self._unread
            while more := self.socket.recv(_GATHERED_BYTES):
                body += more
        return np.frombuffer(body, np.uint8)
