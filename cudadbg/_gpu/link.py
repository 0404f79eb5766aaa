"""The socket on which a job's processes ask for a journal, or for a module with probes. It mirrors observer/link.h."""

from __future__ import annotations

import contextlib
import os
import socket
import struct
import threading
from collections.abc import Callable
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

_PETITION = struct.Struct("III4xQ4072s")


class Wish(IntEnum):
    JOURNAL, IMAGE, IMAGE_FILE = range(3)


class Petition(NamedTuple):
    wish: int
    pid: int
    capability: int  # of all its cards; 0 if they differ
    image: int
    path: str


class Grant(NamedTuple):
    file: int  # a descriptor, which the link closes
    when_used: Callable[[], None] = lambda: None


class Link:
    def __init__(self, folder: Path, answer: Callable[[Petition], Grant | None]) -> None:
        """`answer` is called on a thread of its own for each petition."""
        self._answer = answer
        self._folder = os.open(folder, os.O_PATH)
        path = f"/proc/{os.getpid()}/fd/{self._folder}/link"  # a socket's path has at most 107 bytes
        self.environment = {"CUDADBG_LINK": path}
        self._listener = socket.create_server(path, family=socket.AF_UNIX)  # type: ignore[arg-type]
        self._accepting = threading.Thread(target=self._accept, name="cudadbg-link", daemon=True)
        self._accepting.start()

    def close(self) -> None:
        with self._listener, contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
            self._accepting.join(1)
        os.close(self._folder)

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=self._listener.accept()[:1], daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        with connection, contextlib.suppress(OSError, struct.error):  # the process may be killed at any time
            wish, pid, capability, image, path = _PETITION.unpack(connection.recv(_PETITION.size, socket.MSG_WAITALL))
            if grant := self._answer(Petition(wish, pid, capability, image, os.fsdecode(path.rstrip(b"\0")))):
                with open(grant.file, "rb"):
                    socket.send_fds(connection, [b"\1"], [grant.file], socket.MSG_NOSIGNAL)
                if connection.recv(1):
                    grant.when_used()
