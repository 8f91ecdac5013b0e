"""Runs a backend in a process of its own, so that a crash or a hang is a finding and not the end."""

import os
import signal
import subprocess
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, Self

from blastrace.backends import open_backend
from blastrace.backends.case import Case, Outcome, run_case
from blastrace.formats import call_from_json, call_to_json
from blastrace.layers.diagnostics import show_python_warnings
from blastrace.layers.session import Session
from blastrace.layers.settings import read_settings
from blastrace.routines.errors import Error, SettingError

_RUNNING, _RAN = "running", "ran"
# A call hangs if it takes longer than a start, for OpenCL's compilers, plus its work at a crawl.
_OPENCL_START_SECONDS, _START_SECONDS, _SLOWEST_RATE = 180, 20, 2e7


class Worker:
    """After a crash or a hang, the next case starts a new process."""

    def __init__(
        self, backend: str, device: str | None = None, *, timeout: float | None = None, internal: bool = False
    ) -> None:
        self._setup, self._timeout = (backend, device, internal), timeout
        self._process: subprocess.Popen[bytes] | None = None
        self.library: Mapping[str, str] = {}
        self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            self._connection.close()
            self._process = None

    def run(self, case: Case) -> Outcome:
        if self._process is None:
            self._start()
        start = _OPENCL_START_SECONDS if "device" in self.library else _START_SECONDS
        limit = self._timeout or start + (case.call.flops + case.call.traffic) / _SLOWEST_RATE
        try:
            self._connection.send((call_to_json(case.call), *case[1:]))
            while not isinstance(message := self._receive(), Outcome):
                if message == _RUNNING and not self._connection.poll(min(limit, 2**20)):
                    self.stop()
                    return Outcome("failed", f"the backend hung: it did not return in {limit:.3g} s")
        except (EOFError, ConnectionError):
            return Outcome("failed", f"the backend crashed: {self._ending()}")
        return message

    def _start(self) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve({theirs.fileno()})"]
            environment = os.environ | {"PYTHONPATH": os.pathsep.join(path or "." for path in sys.path)}
            # What a library prints must not mix with our results.
            self._process = subprocess.Popen(
                command, env=environment, pass_fds=[theirs.fileno()], stdin=subprocess.DEVNULL, stdout=2
            )
        try:
            self._connection.send(self._setup)
            self.library = self._receive()
        except (EOFError, ConnectionError):
            raise SettingError(f"the backend {self._setup[0]} crashed as it was loaded: {self._ending()}") from None

    def _receive(self) -> Any:
        message = self._connection.recv()
        if isinstance(message, Exception):
            self.stop()
            raise message
        return message

    def _ending(self) -> str:
        assert self._process
        status = self._process.wait()
        self.stop()
        return (
            f"{signal.Signals(-status).name}, {signal.strsignal(-status)}"
            if status < 0
            else f"it exited with status {status}"
        )


def serve(fd: int) -> None:
    """The worker's side."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    show_python_warnings()
    connection = Connection(fd)

    @contextmanager
    def running() -> Iterator[None]:
        connection.send(_RUNNING)
        try:
            yield
        finally:
            connection.send(_RAN)

    with suppress(EOFError, ConnectionError):
        name, device, internal = connection.recv()
        try:
            backend = open_backend(
                name, device, Session(read_settings({}, layers="internal")).note if internal else None
            )
            connection.send(dict(backend.library))
            while True:
                call, *rest = connection.recv()
                connection.send(run_case(backend, Case(call_from_json(call), *rest), running))
        except Error as error:
            connection.send(error)
        except Exception:
            connection.send(RuntimeError(f"in the backend's process:\n{traceback.format_exc()}"))
