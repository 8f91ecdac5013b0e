"""Runs a backend in a process of its own, so that a crash or a hang is a finding and not the end."""

import math
import os
import pickle
import signal
import subprocess
import sys
import time
import traceback
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from multiprocessing.reduction import ForkingPickler
from typing import Any, Self, TypeVar

from blastrace.backends import Backend, Traits, through
from blastrace.backends.arena import IDLE, Arena, new_arena
from blastrace.backends.case import Case, Outcome, as_run, inputs_of, run_case, unknown_precision
from blastrace.backends.guard_pages import GuardedMemory
from blastrace.backends.limits import time_limit
from blastrace.backends.registry import Setup, open_backend
from blastrace.formats import call_from_json, call_to_json
from blastrace.interfaces.probes import VARIABLES
from blastrace.layers.diagnostics import show_python_warnings
from blastrace.operands.elements import has_non_finite
from blastrace.operands.memory import laid_out
from blastrace.routines import Call, Precision
from blastrace.routines.errors import Error, SettingError

Answer = TypeVar("Answer")

_LOOK_SECONDS = 0.1

ForkingPickler.register(Call, lambda call: (call_from_json, (call_to_json(call),)))


class BackendLost(Error):
    """The worker crashed, or hung and was ended."""

    def __init__(self, reason: str, status: int | None = None) -> None:
        super().__init__(reason)
        self.status = status  # as subprocess gives it; None for a hang


class LoadingCrashed(SettingError):
    pass


class Worker:
    """After a crash or a hang, the next request starts a new process.

    `variables`, if given, take the place of all those here that choose a library's kernels and threads.
    """

    def __init__(
        self, setup: Setup, *, timeout: float | None = None, variables: Mapping[str, str] | None = None
    ) -> None:
        self.setup, self._timeout, self._variables = setup, timeout, variables
        self._process: subprocess.Popen[bytes] | None = None
        self._lacking: dict[Precision, str | None] = {}
        self._twin: Worker | None = None
        self.losses: Counter[str] = Counter()  # how often a "crash" or a "hang" has ended its process
        self.most_seconds = math.inf  # for a caller that expects hangs, and cannot wait long for each
        self.arena = new_arena()
        self.library: Mapping[str, str] = {}
        self.traits = Traits()
        self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def title(self) -> str:
        """What the calls run on: a device, or else a library."""
        return self.library.get("device", self.library["library"])

    @property
    def twin(self) -> "Worker":
        """The same backend in another process, for extra runs of which this one's library should know nothing."""
        if self._twin is None:
            self._twin = self.like(self.setup)
        return self._twin

    def like(self, setup: Setup) -> "Worker":
        """Another worker, under the same variables and time limit."""
        return Worker(setup, timeout=self._timeout, variables=self._variables)

    def stop(self) -> None:
        if self._twin:
            self._twin.stop()
        self._end_process()

    def _end_process(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            self._connection.close()
            self._process = None

    def lacks(self, call: Call) -> str | None:
        if call.precision not in self._lacking:
            self._lacking[call.precision] = self.ask(_lacks, call)
        return self._lacking[call.precision]

    def run(self, case: Case) -> Outcome:
        try:
            outcome = self.ask(run_case, case, self.arena.backend_at_work, limit=lambda _: self.time_limit(case.call))
        except BackendLost as loss:
            return outcome_after(loss, case)
        return self.guarded(case, outcome)

    def guarded(self, case: Case, outcome: Outcome) -> Outcome:
        """The outcome of a case's usual run, unless that passed and a run against guard pages fails."""
        if outcome.status != "passed" or not self.traits.on_cpu or not case.guards:
            return outcome
        progress = self.arena.progress
        progress[1] = 0
        try:
            fault = self.ask(_guard_fault, case, self.arena, limit=lambda _: self.time_limit(case.call))
        except BackendLost as loss:
            fault = f"{loss}, with the {case.guards[progress[1]]} of each operand against a guard page"
        return outcome._replace(status="failed", reason=fault, guard=case.guards[progress[1]]) if fault else outcome

    def time_limit(self, call: Call, runs: int = 1) -> float:
        inner_calls = runs * call.traffic if self.traits.inner_seconds else 0  # a few for each element, at the most
        start_seconds = self.traits.start_seconds + inner_calls * self.traits.inner_seconds
        return min(self._timeout or time_limit(call, start_seconds, runs), self.most_seconds)

    def ask(
        self,
        function: Callable[..., Answer],
        *args: object,
        limit: Callable[[int], float] = lambda progress: math.inf,
        waiting: Callable[[], None] = lambda: None,
    ) -> Answer:
        """Calls `function(backend, *args)` in the worker. `limit` is how long the arena's progress may stand still."""
        if self._process is None:
            self._start()
        seen = self.arena.progress[0] = IDLE
        since = time.monotonic()
        try:
            with open(self._connection.fileno(), "wb", closefd=False) as requests:
                ForkingPickler(requests, pickle.HIGHEST_PROTOCOL).dump((function, args))  # send would copy the operands
            while not self._connection.poll(_LOOK_SECONDS):
                waiting()
                if (progress := self.arena.progress[0]) != seen:
                    seen, since = progress, time.monotonic()
                elif progress != IDLE and time.monotonic() - since > limit(progress):
                    self._end_process()
                    self.losses["hang"] += 1
                    raise BackendLost(f"the backend hung: it did not return in {limit(progress):.3g} s")
            answer: Answer = self._receive()
        except (EOFError, ConnectionError):
            status = self._ended()
            self.losses["crash"] += 1
            raise BackendLost(f"the backend crashed: {_ending(status)}", status) from None
        return answer

    def _start(self) -> None:
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(path or "." for path in sys.path)}
        if self._variables is not None:
            environment = {name: value for name, value in environment.items() if name not in VARIABLES}
            environment |= self._variables
        self._connection, theirs = Pipe()
        with theirs:
            command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve({theirs.fileno()})"]
            shared = [theirs.fileno(), self.arena.fd]
            # What a library prints must not mix with our results.
            self._process = subprocess.Popen(
                command, env=environment, pass_fds=shared, stdin=subprocess.DEVNULL, stdout=2
            )
        try:
            self._connection.send(self.setup)
            self.library, self.traits = self._receive()
        except (EOFError, ConnectionError):
            ending = _ending(self._ended())
            raise LoadingCrashed(f"the backend {self.setup.name} crashed as it was loaded: {ending}") from None

    def _receive(self) -> Any:
        message = self._connection.recv()
        if isinstance(message, Exception):
            self._end_process()
            raise message
        return message

    def _ended(self) -> int:
        assert self._process
        status = self._process.wait()
        self._end_process()
        return status


def outcome_after(loss: BackendLost, case: Case) -> Outcome:
    """Netlib's xerbla ends the process with status 0. That is how LAPACK refuses a NaN, but it must take other data."""
    if loss.status != 0 or not case.call.routine.lapack:
        return Outcome("failed", str(loss))
    stop = "the library stopped the program, as its xerbla does"
    if case.inputs and has_non_finite(case.call, case.inputs):
        return Outcome("skipped", f"it was handed a NaN or an infinity, and {stop}")
    return Outcome("failed", f"{stop}, though the arguments are valid and the data is finite")


def _ending(status: int) -> str:
    if status >= 0:
        return f"it exited with status {status}"
    return f"{signal.Signals(-status).name}, {signal.strsignal(-status)}"


def _guard_fault(backend: Backend, case: Case, arena: Arena) -> str | None:
    """What a call that has run already touches beyond its operands, if anything. Each edge is a stage."""
    case = as_run(case, backend.traits)
    call, memory = laid_out(case.call, inputs_of(case, backend.traits))
    for stage, edge in enumerate(case.guards):
        arena.progress[1] = stage
        guarded = GuardedMemory(call, memory, edge)
        with arena.backend_at_work():
            job = through(backend, case.interface).load(call, guarded.memory)
            with guarded.watched():
                job.run()
        if guarded.fault:
            return guarded.fault
        del guarded, job
    return None


def _lacks(backend: Backend, call: Call) -> str | None:
    call = backend.traits.as_run(call)
    return unknown_precision(call) or backend.lacks(call)


def serve(fd: int) -> None:
    """The worker's side."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    show_python_warnings()
    connection = Connection(fd)
    with suppress(EOFError, ConnectionError), open(fd, "rb", closefd=False) as requests:
        try:
            backend = open_backend(connection.recv())
            connection.send((dict(backend.library), backend.traits))
            while True:
                function, args = pickle.load(requests)
                connection.send(function(backend, *args))
        except Error as error:
            connection.send(error)
        except Exception:
            connection.send(RuntimeError(f"in the backend's process:\n{traceback.format_exc()}"))
