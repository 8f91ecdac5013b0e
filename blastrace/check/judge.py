"""The auditor that judges each call. It holds a call's data only until that is judged."""

import time
from collections import Counter
from collections.abc import Hashable
from functools import partial
from typing import Literal, NamedTuple

from blastrace.backends.limits import COMPILER_SECONDS, time_limit
from blastrace.formats.entries import Operands
from blastrace.layers.diagnostics import warn
from blastrace.layers.observer import End, Ending, Need, Origin
from blastrace.record.auditing import RunningCall, Stop
from blastrace.replay.obstacles import obstacle
from blastrace.routines import Call
from blastrace.verify import assess

_LONGEST_TICK = 1.0  # seconds; a longer gap means that we were stopped, and most likely the program too
_WORTH_A_NOTE = 60  # seconds
_OBSTACLES_KEPT = 10_000


class Finding(NamedTuple):
    kind: Literal["wrong", "crashed", "hung"]
    call: Call
    origin: Origin
    reason: str
    inputs: Operands | None  # none for a call outside the sample
    outputs: Operands | None = None
    cause: str | None = None
    condition: float | None = None


class Judge:
    def __init__(self, timeout: float | None, sample: float) -> None:
        self._timeout, self.sample = timeout, sample
        self.finding: Finding | None = None
        self.right = self.weak = 0
        self.worst_posed = (0.0, "")  # the greatest condition of a solve, and that call
        self.why_weak: Counter[str] = Counter()
        self.lowered: Counter[str] = Counter()  # by how they were allowed to run below their types' precision
        self.not_judged: Counter[str] = Counter()  # by reason
        self.inputs: dict[int | None, Operands | None] = {}  # of the calls that are under way, by number
        self._obstacles: dict[Hashable, str | None] = {}
        self._seconds_running: dict[int | None, float] = {}
        self._last_look = time.monotonic()

    def need(self, name: str) -> Need:
        return Need.OPERANDS

    def begin(self, call: Call, origin: Origin, before: Operands | None) -> End:
        self.inputs[origin.number] = before
        return partial(self._end, call, origin)

    def _end(self, call: Call, origin: Origin, ending: Ending) -> None:
        start = time.monotonic()
        if ending.outcome is not None:
            self._judge(call, origin, ending.outcome, ending.outputs)
        self._last_look += time.monotonic() - start  # a call around this one has waited for us

    def _judge(self, call: Call, origin: Origin, outcome: str, outputs: Operands | None) -> None:
        before = self.inputs.pop(origin.number)
        if call.mode.terms and call.mode.terms.lowered:
            self.lowered[" and ".join(call.mode.terms.lowered)] += 1
        if before is None or outputs is None:
            self.not_judged[outcome.removeprefix("not judged: ")] += 1
        elif reason := self._obstacle(call):
            self.not_judged[f"{call.name}: {reason}"] += 1
        elif (verdict := assess(call, before, outputs)).mismatch:
            cause = verdict.mismatch.cause
            self._stop(Finding("wrong", call, origin, str(verdict.mismatch), before, outputs, cause, verdict.condition))
        elif verdict.unjudged:
            self.not_judged[f"{call.name} at {origin.site}: {verdict.unjudged}"] += 1
        else:
            self.right += 1
            self.weak += verdict.weak
            if verdict.why_weak:
                self.why_weak[f"{call.name} at {origin.site}: {verdict.why_weak}"] += 1
            if verdict.condition and verdict.condition > self.worst_posed[0]:
                self.worst_posed = (verdict.condition, f"call {origin.number:,}, {call.name} at {origin.site}")

    def look_at(self, running: list[RunningCall]) -> None:
        now = time.monotonic()
        tick, self._last_look = min(now - self._last_look, _LONGEST_TICK), now
        earlier, self._seconds_running = self._seconds_running, {}
        for each in reversed(running):  # an inner call comes before the one that waits for it
            call, origin, in_library = each
            if not in_library:
                continue
            seconds = self._seconds_running[origin.number] = earlier.get(origin.number, -tick) + tick
            if call.routine.opaque and not self._timeout:  # we do not know its size, so no time is too long
                if seconds - tick <= _WORTH_A_NOTE < seconds:
                    warn(f"{each} has run for {_WORTH_A_NOTE} s; with --timeout, such a call counts as hung")
            elif seconds > (limit := self._timeout or _usual_limit(call, origin)):
                reason = f"it did not return in {limit:.3g} s"
                self._stop(Finding("hung", call, origin, reason, self.inputs.get(origin.number)))

    def _obstacle(self, call: Call) -> str | None:
        key = (call.shape, call.routine, *[(call.args.get(name), call.reads(name)) for name in call.routine.operands])
        if key not in self._obstacles:
            if len(self._obstacles) == _OBSTACLES_KEPT:
                self._obstacles.clear()
            self._obstacles[key] = obstacle(call)
        return self._obstacles[key]

    def _stop(self, finding: Finding) -> None:
        self.finding = finding
        raise Stop


def _usual_limit(call: Call, origin: Origin) -> float:
    return time_limit(call, COMPILER_SECONDS) if "device" in origin.library else time_limit(call)
