"""Runs a program under the recorder."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from blastrace.formats import Record, Unseen
from blastrace.layers.link import RUN_VARIABLE
from blastrace.layers.observer import Origin
from blastrace.layers.settings import Numerics, Settings
from blastrace.record import build
from blastrace.record.auditing import Auditor, RunningCall, Stop
from blastrace.record.server import Server
from blastrace.record.signals import Signals
from blastrace.record.tally import Consumer
from blastrace.routines.errors import SettingError

_POLL = 10  # milliseconds
_LOOK = 0.1  # seconds
_STARTING = 0.05  # seconds in which a new process may not yet have loaded the recorder
_PATIENCE = 5.0  # seconds without a call, after which processes that the program has left behind are given up
_SENT_FROM_OUTSIDE = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGKILL, signal.SIGTERM, signal.SIGXCPU)
_GIVEN_UP = Unseen("incomplete", "the program has left processes running, whose later calls are not logged")
_KILLED = Unseen("incomplete", "`blastrace run` was killed, so later calls are not logged")


class Recording(NamedTuple):
    status: int  # 128 + N if signal N ended the program
    calls: int  # that were logged
    opaque_calls: int  # those of them that are known only by name
    unseen: list[Unseen]
    unreturned: list[RunningCall]  # the calls inside which a process ended
    error: str | None  # why we aborted a process: an abnormal value, or a failure of the device
    capture: Path | None
    seconds: float  # that the program ran


def _discard(records: Iterable[Record]) -> None:
    deque(records, maxlen=0)


def given_environment() -> dict[str, str]:
    """As our process got it. Python and pyopencl have added to os.environ since."""
    items = Path("/proc/self/environ").read_bytes().split(b"\0")
    return dict(os.fsdecode(item).split("=", 1) for item in items if b"=" in item[1:])


def run_program(
    argv: Sequence[str],
    settings: Settings,
    env: Mapping[str, str],
    *,
    offloads: bool = False,
    summarize: Consumer = _discard,
    auditor: Auditor | None = None,
) -> Recording:
    """Writes the logs that `settings` ask for. Where they have no layer, `summarize` gets counted and timed calls.

    If `offloads`, our kernels do the work. Any logging variables in `env` act within the program as they always do.
    Signals are passed on, so one program runs at a time.
    """
    if not shutil.which(argv[0], path=env.get("PATH", os.defpath)):  # found out now, before earlier logs are replaced
        raise SettingError(f"cannot run {argv[0]}: {'it is not executable' if Path(argv[0]).exists() else 'not found'}")
    with Signals() as signals, _private_directory() as name:
        directory = Path(name).absolute()
        library, recorder = build.recorder_for(directory)
        offload = None
        if offloads:
            from blastrace.backends.offload import Offload

            offload = Offload()
        with closing(Server(recorder, directory, settings, offload, summarize, auditor)) as server:
            program = _start(argv, _environment(env, library, directory, settings), signals)
            started = time.monotonic()
            last_lines = server.logs.text.lines_for(_KILLED).items()
            signals.pass_on_to(program, {sink.fd: line for sink, line in last_lines if sink.is_own_file})
            serve = _serving(server, auditor)
            try:
                while program.poll() is None:
                    serve()
                seconds = time.monotonic() - started
                all_ended = _serve_stragglers(server, serve, signals)
                interruptions = _interruptions(program.returncode)
            except Stop:
                if program.poll() is None:
                    _kill_family(program.pid)
                program.wait()
                all_ended, interruptions, seconds = True, [], time.monotonic() - started
            unreturned = [each for each in server.running_calls() if not _is_alive(each.origin)]
            endings = [] if all_ended else [_GIVEN_UP]
            unseen = server.finish(endings + interruptions if unreturned else endings, seconds)
    status = 128 - program.returncode if program.returncode < 0 else program.returncode
    capture = getattr(server.logs.capture or server.logs.checks.inspector, "path", None)
    error = str(server.failure) if server.failure else None
    control = server.channel.control
    return Recording(status, control.calls, control.opaque_calls, unseen, unreturned, error, capture, seconds)


def _interruptions(returncode: int) -> list[Unseen]:
    """An ending that says nothing against the calls that were under way."""
    if returncode == 0:
        return [Unseen("interrupted", "the program exited with status 0 while a call was under way")]
    names = [each.name for each in _SENT_FROM_OUTSIDE if returncode in (-each, 128 + each)]
    return [Unseen("interrupted", f"{name} ended the program while a call was under way") for name in names]


def _private_directory() -> tempfile.TemporaryDirectory[str]:
    try:
        return tempfile.TemporaryDirectory(prefix="blastrace-")
    except OSError as error:
        raise SettingError(f"no temporary folder can be made ({error}); set TMPDIR to one that has room") from None


def _environment(given: Mapping[str, str], library: Path, directory: Path, settings: Settings) -> dict[str, str]:
    others = given.get("LD_AUDIT", "").split(":")
    if RUN_VARIABLE in given:  # we are a program of another run, whose recorder must give way
        del others[0]
    # A Python program that we abort then shows where it was.
    defaults = {"PYTHONFAULTHANDLER": "1"} if Numerics.RAISE in settings.numerics else {}
    return {
        **defaults,
        **given,
        "LD_AUDIT": ":".join(filter(None, [str(library), *others])),
        RUN_VARIABLE: str(directory),
    }


def _start(argv: Sequence[str], env: Mapping[str, str], signals: Signals) -> "subprocess.Popen[bytes]":
    try:
        # MPI and make hand down descriptors.
        return subprocess.Popen(argv, env=env, close_fds=False, preexec_fn=signals.unblock)
    except OSError as error:
        raise SettingError(f"cannot run {argv[0]}: {error.strerror}") from None


def _serving(server: Server, auditor: Auditor | None) -> Callable[[], None]:
    next_look = 0.0

    def serve() -> None:
        nonlocal next_look
        server.serve(_POLL)
        if auditor and time.monotonic() > next_look:
            auditor.look_at([each for each in server.running_calls() if _is_alive(each.origin)])
            next_look = time.monotonic() + _LOOK

    return serve


def _is_alive(origin: Origin) -> bool:
    return Path(f"/proc/{origin.process}/task/{origin.thread}/exe").exists()


def _kill_family(process: int) -> None:
    with suppress(OSError):
        os.kill(process, signal.SIGSTOP)  # so that it starts no more
        for children in Path(f"/proc/{process}/task").glob("*/children"):
            for child in children.read_text().split():
                _kill_family(int(child))
    with suppress(OSError):
        os.kill(process, signal.SIGKILL)


def _serve_stragglers(server: Server, serve: Callable[[], None], signals: Signals) -> bool:
    """Serves the processes that outlive the program, until they fall silent or a signal comes. Whether all ended."""
    last_seen = last_active = time.monotonic()
    calls = server.channel.control.calls
    while (now := time.monotonic()) < last_seen + _STARTING:
        serve()
        if server.channel.in_use:
            if server.channel.control.calls != calls:
                calls, last_active = server.channel.control.calls, time.monotonic()
            if now > last_active + _PATIENCE or signals.came_after_the_end:
                return False
            last_seen = time.monotonic()
    return True
