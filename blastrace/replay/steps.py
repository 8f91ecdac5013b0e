"""Reads a log or a capture as numbered steps to replay."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from blastrace.formats import BadLine, Entry, Record, UnknownCall
from blastrace.formats.capture import CapturedCall, is_capture
from blastrace.formats.capture_operands import Capture, open_capture
from blastrace.formats.reading import entries, opened
from blastrace.operands import Snapshot
from blastrace.operands.memory import compacted, overlap
from blastrace.routines import Call, Role, validate
from blastrace.routines.defaults import completed
from blastrace.routines.errors import Error

Warn = Callable[[str], None]

# Replay holds each buffer three times, and the reference takes several fp64 copies of each element.
_BUFFER_COPIES, _REFERENCE_BYTES = 3, 48


class Step(NamedTuple):
    number: int  # from 1
    name: str
    call: Call | None  # complete; None if there is no such routine here
    unsupported: str = ""
    notes: tuple[str, ...] = ()  # what was assumed or ignored
    captured: CapturedCall | None = None
    capture: Capture | None = None

    @property
    def routine(self) -> str:
        return self.call.routine.name if self.call else self.name

    def inputs(self) -> Snapshot | None:
        return self.capture.inputs(self.captured) if self.capture and self.captured else None

    def outputs(self) -> Snapshot | None:
        return self.capture.outputs(self.captured) if self.capture and self.captured else None

    def obstacle(self, max_gflop: float | None = None, *, verify: bool = True) -> str | None:
        """Why it cannot be replayed, if so."""
        if self.call is None or self.unsupported:
            return self.unsupported
        try:
            validate(self.call)
        except Error as error:
            return f"invalid or unsupported: {error}"
        if max_gflop is not None and self.call.flops > max_gflop * 1e9:
            return f"its {self.call.flops / 1e9:.4g} GFLOP are over the limit of {max_gflop:g}"
        needed, there = _memory_needed(self.call, verify), os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        if needed > there:
            return f"it is too large: replay would need {needed / 2**30:.3g} GiB, and there are {there / 2**30:.3g}"
        return overlap(self.call)


def _memory_needed(call: Call, verify: bool) -> int:
    elements = call.batch_count * sum(call.layout(name).stored for name in call.routine.operands)
    return _BUFFER_COPIES * sum(compacted(call)[1]) + elements * (_REFERENCE_BYTES if verify else 8)


@contextmanager
def open_steps(
    path: str | Path, warn: Warn, on_bad_line: Callable[[BadLine], None] = lambda bad: None
) -> Iterator[Iterator[Step]]:
    """A step's operands can be loaded until the block ends."""
    with opened(path) as stream:
        if is_capture(stream):
            with open_capture(stream, str(path)) as capture:
                yield _captured_steps(capture, warn)
        else:
            yield _logged_steps(entries(stream, path), on_bad_line)


def _captured_steps(capture: Capture, warn: Warn) -> Iterator[Step]:
    for number, entry in enumerate(capture, 1):
        step = Step(number, entry.call.name, entry.call, captured=entry, capture=capture)
        if entry.outcome is None:
            yield step._replace(notes=(f"call {number}, {step.name}, never returned in the recorded run",))
        elif entry.inputs:
            yield step
        elif entry.outcome == "ok":
            yield step._replace(notes=("the capture lists some calls without their operands, so these are seeded",))
        else:
            yield step._replace(unsupported=f"it was refused in the recorded run: {entry.outcome}")
    if capture.cut:
        warn(capture.cut)


def _logged_steps(found: Iterable[Entry], on_bad_line: Callable[[BadLine], None]) -> Iterator[Step]:
    number = 0
    for entry in found:
        number += isinstance(entry, Record | UnknownCall)
        match entry:
            case Record():
                call, assumed = completed(entry.call)
                notes = [f"the log does not hold {name}, so {_assumption(call, name)} is assumed" for name in assumed]
                yield Step(number, call.name, call, notes=(*entry.notes, *notes))
            case UnknownCall():
                yield Step(number, entry.name, None, unsupported=entry.reason)
            case BadLine():
                on_bad_line(entry)


def _assumption(call: Call, name: str) -> str:
    if call.routine.roles[name] in (Role.LEADING, Role.STRIDE):
        return "the smallest"
    return f"{call.args[name].real:.6g}" if name in call.routine.scalars else str(call.args[name])


def selected(
    steps: Iterable[Step], numbers: Sequence[range] = (), names: frozenset[str] | None = None, unique: bool = False
) -> Iterator[Step]:
    seen: set[Hashable] = set()
    last = max((span.stop - 1 for span in numbers), default=None)
    for step in steps:
        if (not numbers or any(step.number in span for span in numbers)) and (names is None or step.name in names):
            shape = step.call.shape_and_scalars if step.call else step.name
            if shape not in seen:
                yield step
            if unique:
                seen.add(shape)
        if step.number == last:
            return
