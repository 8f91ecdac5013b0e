"""The line from a Python program to the `blastrace run` that started it. It imports little, for the pytest plugin."""

import json
import os
import threading
from collections.abc import Mapping
from typing import Any

RUN_VARIABLE = "_BLASTRACE_RUN"  # the server's private directory
SOCKET_NAME = "python"

_directory = os.environ.get(RUN_VARIABLE)
_idle = threading.local()


def under_run() -> bool:
    """Whether this process was started, directly or not, by `blastrace run` or `blastrace golden`."""
    return _directory is not None


def ask(request: str, operands: Mapping[str, Any] | None = None, /, **fields: object) -> dict[str, Any]:
    """Calls a method of record.guest.Guest, and waits for its answer. Raises EOFError or OSError if none comes."""
    from multiprocessing.connection import Client

    # The thread's connection is put back only at the end, so that one left in mid-sentence is not used again.
    owner, connection = vars(_idle).pop("connection", (None, None))
    if owner != os.getpid():
        connection = Client(f"{_directory}/{SOCKET_NAME}")
    message = [request, os.getpid(), None if operands is None else list(operands), fields]
    connection.send_bytes(json.dumps(message, default=repr, skipkeys=True).encode())
    for elements in (operands or {}).values():
        connection.send_bytes(elements.tobytes())
    answer = dict(json.loads(connection.recv_bytes()))
    _idle.connection = os.getpid(), connection
    return answer
