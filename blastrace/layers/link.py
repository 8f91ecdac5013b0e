"""The line from a Python program to the `blastrace run` that started it. It imports little, for the pytest plugin."""

import ctypes
import json
import os
from collections.abc import Mapping
from functools import cache
from typing import Any

RUN_VARIABLE = "_BLASTRACE_RUN"  # the server's private directory
RECORDER_NAME = "recorder.so"  # in that directory
_LONGEST_ANSWER = 2**14


def under_run() -> bool:
    """Whether this process was started, directly or not, by `blastrace run` or `blastrace golden`."""
    return _directory is not None


def ask(request: str, operands: Mapping[str, Any] | None = None, /, **fields: object) -> dict[str, Any]:
    """Calls a method of record.python_api.PythonApi, and waits for its answer. Raises OSError if none comes."""
    sizes = None if operands is None else {name: elements.nbytes for name, elements in operands.items()}
    heading = json.dumps([request, os.getpid(), sizes, fields], default=repr, skipkeys=True).encode()
    message = b"".join([heading, b"\n", *(elements.tobytes() for elements in (operands or {}).values())])
    answer = ctypes.create_string_buffer(_LONGEST_ANSWER)
    if not _recorder().blastrace_ask(message, ctypes.c_size_t(len(message)), answer, ctypes.c_size_t(len(answer))):
        raise ConnectionError("`blastrace run` has ended")
    return dict(json.loads(answer.value))


@cache
def _recorder() -> ctypes.CDLL:
    """A copy of our own, since the one that intercepts calls is out of the program's reach."""
    recorder = ctypes.CDLL(f"{_directory}/{RECORDER_NAME}")
    recorder.blastrace_attach(os.fsencode(str(_directory)))
    return recorder


_directory = os.environ.get(RUN_VARIABLE)
