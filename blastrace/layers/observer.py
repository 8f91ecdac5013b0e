"""A call's life as the logs see it: it begins, and it ends. Our functions, the recorder and replay all tell it so."""

from collections.abc import Callable, Iterable, Mapping
from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple, Protocol

from blastrace.formats.entries import Novelty, Operands
from blastrace.routines import Call
from blastrace.routines.errors import Error


class Need(IntEnum):
    """What an observer must be told. Each costs more than the one before it, and includes it."""

    NOTHING = 0
    CALL = 1
    ENDING = 2  # and the origin
    OPERANDS = 3


class Origin(NamedTuple):
    """Where a call comes from, and what runs it."""

    site: str | None = None
    library: Mapping[str, str] = {}
    thread: str | None = None
    process: int | None = None  # known where several processes share the logs
    number: int | None = None  # its place in the run, unless the observer is to count
    novelty: Novelty = Novelty.KNOWN
    interface: str = ""  # these two as in a Record
    alignments: Mapping[str, int] = {}
    context: Mapping[str, Any] | None = None  # structlog's context variables, unless they are this thread's
    via_package: bool = False  # as in a Record


class Ending(NamedTuple):
    outcome: str | None = "ok"  # or an error's text, or None if the call never returned
    host_seconds: float | None = None
    device_seconds: float | None = None
    outputs: Operands | None = None
    wait: Callable[[], float | None] | None = None  # for a device's time that is not known yet

    @property
    def seconds(self) -> float | None:
        """How long the work took."""
        return None if self.wait or self.outcome != "ok" else self.device_seconds or self.host_seconds


End = Callable[[Ending], None]


class Observer(Protocol):
    def need(self, name: str) -> Need:
        """For the calls with this logged name."""

    def begin(self, call: Call, origin: Origin, before: Operands | None) -> End | None:
        """Gives the function to call once it has ended, if that matters. Either may raise, to stop the program."""


def begin_all(observed: Iterable[tuple[Observer, Call]], origin: Origin, before: Operands | None) -> End | None:
    """If one observer raises, that is the call's outcome for those before it."""
    ends: list[End] = []
    try:
        for observer, call in observed:
            if end := observer.begin(call, origin, before):
                ends.append(end)
    except Error as error:
        _end_all(ends, Ending(str(error)))
        raise
    return partial(_end_all, ends) if ends else None


def _end_all(ends: list[End], ending: Ending) -> None:
    while ends:
        try:
            ends.pop()(ending)
        except Error as error:
            _end_all(ends, ending._replace(outcome=str(error)))
            raise
