"""The line from a Python program to the `blastrace run` that started it. It imports little, for the pytest plugin."""

import json
import os
import threading
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

RUN_VARIABLE = "_BLASTRACE_RUN"  # the server's private directory
SOCKET_NAME = "python"

_directory = os.environ.get(RUN_VARIABLE)
_threads = threading.local()


def under_run() -> bool:
    """Whether this process was started, directly or not, by `blastrace run` or `blastrace golden`."""
    return _directory is not None


class Link:
    """Carries JSON messages and blocks of bytes. When the other end is gone, it raises EOFError or OSError."""

    def __init__(self, connection: "Connection") -> None:
        self.send_bytes, self.receive_bytes = connection.send_bytes, connection.recv_bytes
        self.process = os.getpid()

    def send(self, **message: object) -> None:
        self.send_bytes(json.dumps(message, default=repr, skipkeys=True).encode())

    def receive(self) -> Any:
        return json.loads(self.receive_bytes())


class Exchange:
    """Lends this thread's link to the server. One that an exception leaves in mid-sentence is not used again."""

    def __enter__(self) -> Link:
        from multiprocessing.connection import Client

        link: Link | None = vars(_threads).pop("link", None)
        self._link = link if link and link.process == os.getpid() else Link(Client(f"{_directory}/{SOCKET_NAME}"))
        return self._link

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            _threads.link = self._link
