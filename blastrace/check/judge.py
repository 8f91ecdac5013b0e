"""The auditor that judges each call. It holds a call's data only until that is judged."""

import time
from collections import Counter
from collections.abc import Hashable
from functools import partial
from typing import Literal, NamedTuple

from blastrace.backends.limits import time_limit
from blastrace.formats.entries import Operands
from blastrace.layers.observer import End, Ending, Need, Origin
from blastrace.record.auditing import RunningCall, Stop
from blastrace.replay.obstacles import obstacle
from blastrace.routines import Call
from blastrace.verify import assess

_LONGEST_TICK = 1.0  # seconds; a longer gap means that we were stopped, and most likely the program too
_OBSTACLES_KEPT = 10_000


class Finding(NamedTuple):
    kind: Literal["wrong", "crashed", "hung"]
    call: Call
    origin: Origin
    reason: str
    inputs: Operands | None  # none for a call outside the sample
    outputs: Operands | None = None
    cause: str | None = None


class Judge:
    def __init__(self, timeout: float | None, sample: float) -> None:
        self._timeout, self.sample = timeout, sample
        self.finding: Finding | None = None
        self.right = self.weak = 0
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
        if ending.outcome is None:
            return
        before = self.inputs.pop(origin.number)
        if before is None or ending.outputs is None:
            self.not_judged[ending.outcome.removeprefix("not judged: ")] += 1
        elif reason := self._obstacle(call):
            self.not_judged[f"{call.name}: {reason}"] += 1
        elif (verdict := assess(call, before, ending.outputs)).mismatch:
            cause = verdict.mismatch.cause
            self._stop(Finding("wrong", call, origin, str(verdict.mismatch), before, ending.outputs, cause))
        else:
            self.right += 1
            self.weak += verdict.weak

    def look_at(self, running: list[RunningCall]) -> None:
        now = time.monotonic()
        tick, self._last_look = min(now - self._last_look, _LONGEST_TICK), now
        earlier, self._seconds_running = self._seconds_running, {}
        for call, origin, in_library in running:
            if in_library:
                seconds = self._seconds_running[origin.number] = earlier.get(origin.number, -tick) + tick
                if seconds > (limit := self._timeout or time_limit(call)):
                    reason = f"it did not return in {limit:.3g} s"
                    self._stop(Finding("hung", call, origin, reason, self.inputs.get(origin.number)))

    def _obstacle(self, call: Call) -> str | None:
        key = (call.shape, *[(call.args.get(name), call.reads(name)) for name in call.routine.operands])
        if key not in self._obstacles:
            if len(self._obstacles) == _OBSTACLES_KEPT:
                self._obstacles.clear()
            self._obstacles[key] = obstacle(call)
        return self._obstacles[key]

    def _stop(self, finding: Finding) -> None:
        self.finding = finding
        raise Stop
