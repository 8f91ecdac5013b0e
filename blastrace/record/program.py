"""Runs a program with the recorder preloaded."""

import ctypes
import os
import shutil
import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import IO, Any, NamedTuple

from blastrace.formats import Record
from blastrace.layers.link import RUN_VARIABLE
from blastrace.layers.settings import Numerics, Settings
from blastrace.record import build
from blastrace.record.blind_spots import blind_spots
from blastrace.record.server import Server
from blastrace.record.tally import Consumer
from blastrace.routines.errors import Error, SettingError

_POLL = 0.01  # seconds
_PATIENCE = 5.0  # seconds without a call, after which processes that the program has left behind are given up
_GIVEN_UP = "the program has left processes running; any calls that they make from now on are not logged"


class Result(NamedTuple):
    status: int  # 128 + N if signal N ended the program
    calls: int  # that were logged
    notes: list[str]  # for the user: which calls could not be seen, and why
    error: str | None  # why we aborted a process: an abnormal value, or a failure of the device
    capture: Path | None


def _discard(records: Iterable[Record]) -> None:
    deque(records, maxlen=0)


def run_program(
    argv: Sequence[str],
    settings: Settings,
    *,
    backend: str | None = None,
    env: Mapping[str, str] | None = None,
    stdout: int | IO[Any] | None = None,
    summarize: Consumer = _discard,
) -> Result:
    """Writes the logs that `settings` ask for. Where they have no layer, `summarize` gets counted and timed calls.

    With `backend` "opencl", our kernels do the work. The program gets `env`, or our environment, and any logging
    variables there act within it as they always do. Signals are passed on, so one program runs at a time.
    """
    env = os.environ if env is None else env
    if not shutil.which(argv[0], path=env.get("PATH", os.defpath)):  # found out now, before earlier logs are replaced
        raise SettingError(f"cannot run {argv[0]}: {'it is not executable' if Path(argv[0]).exists() else 'not found'}")
    library = build.recorder()
    recorder = ctypes.CDLL(str(library))  # its symbols stay local, so it intercepts nothing of ours
    device = None
    if backend:
        from blastrace.record.device import Device

        device = Device()
    with ExitStack() as caught, tempfile.TemporaryDirectory(prefix="blastrace-") as name:
        directory = Path(name)
        environment = _environment(env, library, directory, settings)
        with closing(Server(recorder, directory, settings, device, summarize)) as server:
            recorder.blastrace_catch_signals()
            caught.callback(recorder.blastrace_release_signals)  # once the logs are whole and the directory is gone
            status = _supervise(_start(argv, environment, stdout), server, recorder)
            notes = [] if _serve_stragglers(server, recorder) else [_GIVEN_UP]
    if server.failure and not isinstance(server.failure, Error):
        raise server.failure
    notes += blind_spots(server.calls, server.ring.was_attached, bool(settings.routines), server.reader.libraries)
    capture = getattr(server.logs.session.inspector, "path", None)
    error = str(server.failure) if server.failure else None
    return Result(128 - status if status < 0 else status, server.calls, notes, error, capture)


def _environment(given: Mapping[str, str], library: Path, directory: Path, settings: Settings) -> dict[str, str]:
    if {" ", ":"} & set(str(library)):  # LD_PRELOAD has no way to quote them
        (directory / library.name).symlink_to(library)
        library = directory / library.name
    preload = f"{library} {given.get('LD_PRELOAD', '')}".rstrip()
    # A Python program that we abort then shows where it was.
    defaults = {"PYTHONFAULTHANDLER": "1"} if Numerics.RAISE in settings.numerics else {}
    return {**defaults, **given, "LD_PRELOAD": preload, RUN_VARIABLE: str(directory)}


def _start(argv: Sequence[str], env: Mapping[str, str], stdout: int | IO[Any] | None) -> "subprocess.Popen[bytes]":
    try:
        return subprocess.Popen(argv, env=env, stdout=stdout, close_fds=False)  # MPI and make hand down descriptors
    except OSError as error:
        raise SettingError(f"cannot run {argv[0]}: {error.strerror}") from None


def _supervise(program: "subprocess.Popen[bytes]", server: Server, recorder: ctypes.CDLL) -> int:
    if early_signal := recorder.blastrace_pass_signals_to(program.pid):
        program.send_signal(early_signal)
    while program.poll() is None:
        server.serve(_POLL)
    recorder.blastrace_pass_signals_to(0)
    return program.returncode


def _serve_stragglers(server: Server, recorder: ctypes.CDLL) -> bool:
    """Serves the processes that outlive the program, until they fall silent or a signal comes. Whether all ended."""
    last_seen = last_active = time.monotonic()
    # One that is just starting has not yet shown itself.
    while (now := time.monotonic()) < last_seen + 5 * _POLL:
        if server.serve(_POLL):
            last_active = time.monotonic()
        if server.ring.in_use:
            if now > last_active + _PATIENCE or recorder.blastrace_pass_signals_to(0):
                return False
            last_seen = time.monotonic()
    return True
