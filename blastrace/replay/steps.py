"""Reads a log or a capture as numbered steps to replay."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from blastrace.formats import BadLine, Log, Record, UnknownCall, open_log
from blastrace.operands.memory import compacted, overlap
from blastrace.routines import Call, Role, validate
from blastrace.routines.defaults import completed
from blastrace.routines.errors import Error

Warn = Callable[[str], None]

# Replay holds each buffer three times, and the reference takes several fp64 copies of each element.
_BUFFER_COPIES, _REFERENCE_BYTES = 3, 48


def obstacle(call: Call, max_gflop: float | None = None, *, verify: bool = True) -> str | None:
    """Why it cannot be run, if so."""
    try:
        validate(call)
    except Error as error:
        return f"invalid or unsupported: {error}"
    if max_gflop is not None and call.flops > max_gflop * 1e9:
        return f"its {call.flops / 1e9:.4g} GFLOP are over the limit of {max_gflop:g}"
    needed, there = _memory_needed(call, verify), os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if needed > there:
        return f"it is too large: replay would need {needed / 2**30:.3g} GiB, and there are {there / 2**30:.3g}"
    return overlap(call)


def refusal(record: Record) -> str | None:
    if record.outcome in ("ok", None) or record.load_inputs:
        return None
    return f"it was refused in the recorded run: {record.outcome}"


def _memory_needed(call: Call, verify: bool) -> int:
    elements = call.batch_count * sum(call.layout(name).stored for name in call.routine.operands)
    return _BUFFER_COPIES * sum(compacted(call)[1]) + elements * (_REFERENCE_BYTES if verify else 8)


@contextmanager
def open_steps(
    path: str | Path, warn: Warn, on_bad_line: Callable[[BadLine], None] = lambda bad: None
) -> Iterator[Iterator[Record | UnknownCall]]:
    """The calls, complete and numbered from 1 by their place in the log. Operands load until the block ends."""
    with open_log(path) as log:
        yield _numbered(log, (lambda cut: warn(cut.reason)) if log.capture_version else on_bad_line)


def _numbered(log: Log, on_bad_line: Callable[[BadLine], None]) -> Iterator[Record | UnknownCall]:
    number = 0
    for entry in log:
        number += isinstance(entry, Record | UnknownCall)
        match entry:
            case Record():
                call, assumed = completed(entry.call)
                notes = [f"the log does not hold {name}, so {_assumption(call, name)} is assumed" for name in assumed]
                if entry.outcome is None:
                    notes.append(f"call {number}, {call.name}, never returned in the recorded run")
                elif log.capture_version and not entry.load_inputs:
                    notes.append("the capture lists some calls without their operands, so these are seeded")
                yield entry._replace(call=call, number=number, notes=(*entry.notes, *notes))
            case UnknownCall():
                yield entry._replace(number=number)
            case BadLine():
                on_bad_line(entry)


def _assumption(call: Call, name: str) -> str:
    if call.routine.roles[name] in (Role.LEADING, Role.STRIDE):
        return "the smallest"
    return f"{call.args[name].real:.6g}" if name in call.routine.scalars else str(call.args[name])


def selected(
    steps: Iterable[Record | UnknownCall],
    numbers: Sequence[range] = (),
    names: frozenset[str] | None = None,
    unique: bool = False,
) -> Iterator[Record | UnknownCall]:
    seen: set[Hashable] = set()
    last = max((span.stop - 1 for span in numbers), default=None)
    for step in steps:
        if (not numbers or any(step.number in span for span in numbers)) and (names is None or step.name in names):
            shape = step.call.shape_and_scalars if isinstance(step, Record) else step.name
            if shape not in seen:
                yield step
            if unique:
                seen.add(shape)
        if step.number == last:
            return
