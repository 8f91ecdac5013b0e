"""What a run offers to an observer that judges its calls, and may stop it."""

from typing import NamedTuple, Protocol

from blastrace.layers.observer import Observer, Origin
from blastrace.routines import Call


class RunningCall(NamedTuple):
    call: Call
    origin: Origin
    in_library: bool  # or else the recorder is still reading its operands

    def __str__(self) -> str:
        call = self.call
        words = [call.name, *(f"{name}={call.args[name]}" for name in call.routine.shape_params)]
        return f"call {self.origin.number:,}, {' '.join(words)}, at {self.origin.site}"


class Stop(Exception):
    """Raised by an auditor, to have the program and its children killed."""


class Auditor(Observer, Protocol):
    """It is shown calls with their operands, while the program waits."""

    sample: float  # the share that it is shown of the calls that repeat a shape

    def look_at(self, running: list[RunningCall]) -> None:
        """Called several times a second."""
