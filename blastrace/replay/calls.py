"""Reads a log or a capture as numbered calls to replay."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from blastrace.formats import BadLine, Log, Record, UnknownCall, Unseen, open_log
from blastrace.routines import Call, Role
from blastrace.routines.defaults import completed

Warn = Callable[[str], None]
LoggedCall = Record | UnknownCall


@contextmanager
def open_calls(
    path: str | Path,
    warn: Warn,
    on_bad_line: Callable[[BadLine], None] = lambda bad: None,
    on_unseen: Callable[[Unseen], None] = lambda unseen: None,
) -> Iterator[Iterator[LoggedCall]]:
    """The calls, complete and numbered from 1 by their place in the log. Operands load until the block ends."""
    with open_log(path) as log:
        yield _numbered(log, (lambda cut: warn(cut.reason)) if log.capture_version else on_bad_line, on_unseen)


def _numbered(
    log: Log, on_bad_line: Callable[[BadLine], None], on_unseen: Callable[[Unseen], None]
) -> Iterator[LoggedCall]:
    number = 0
    for entry in log:
        if isinstance(entry, Record | UnknownCall):
            number += 1
            if isinstance(entry, Record):
                entry = _captured(entry, number) if log.capture_version else _completed(entry)
            yield entry if entry.number == number else entry._replace(number=number)
        elif isinstance(entry, BadLine):
            on_bad_line(entry)
        elif isinstance(entry, Unseen):
            on_unseen(entry)


def _captured(record: Record, number: int) -> Record:
    if record.outcome is None and not record.interruption:
        note = f"call {number}, {record.name}, never returned in the recorded run"
    elif not record.load_inputs:
        note = "the capture lists some calls without their operands, so these are seeded"
    else:
        return record
    return record._replace(notes=(*record.notes, note))


def _completed(record: Record) -> Record:
    call, assumed = completed(record.call)
    notes = [f"the log does not hold {name}, so {_assumption(call, name)} is assumed" for name in assumed]
    return record._replace(call=call, notes=(*record.notes, *notes), assumed=tuple(assumed))


def left_out(record: Record, as_run: Call) -> list[str]:
    """What the logged call computed and a replay of it does not, so that a pass says nothing of it."""
    logged, kept = (call.mode.terms.fused if call.mode.terms else [] for call in (record.call, as_run))
    unknown = [f"the true {name}" for name in record.assumed if name in record.call.routine.scalars]
    unjudged = ["the recorded output"] if record.load_outputs and record.call.unmodelled else []
    return [*(step for step in logged if step not in kept), *unknown, *unjudged]


def _assumption(call: Call, name: str) -> str:
    if call.routine.roles[name] in (Role.LEADING, Role.STRIDE):
        return "the smallest"
    return f"{call.args[name].real:.6g}" if name in call.routine.scalars else str(call.args[name])


def selected(
    calls: Iterable[LoggedCall],
    numbers: Sequence[range] = (),
    names: frozenset[str] | None = None,
    unique: bool = False,
) -> Iterator[LoggedCall]:
    """Reading stops after the last of `numbers`."""
    seen: set[Hashable] = set()

    def is_new(logged: LoggedCall) -> bool:
        key = logged.call.shape_and_scalars if isinstance(logged, Record) else logged.name
        known = key in seen
        seen.add(key)
        return not known or logged.outcome is None

    last = max((span.stop - 1 for span in numbers), default=None)
    for logged in calls:
        in_range = not numbers or any(logged.number in span for span in numbers)
        if in_range and (names is None or logged.name in names) and (not unique or is_new(logged)):
            yield logged
        if logged.number == last:
            return
