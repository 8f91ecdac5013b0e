"""Reads a log or a capture as numbered steps to replay."""

import gzip
import os
import shutil
import tempfile
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from blastrace.formats import BadLine, Entry, Record, UnknownCall
from blastrace.formats.capture import CapturedCall, CaptureReader, is_capture
from blastrace.formats.reading import entries, opened
from blastrace.replay.memory import compacted, overlap
from blastrace.routines import Call, Role, validate
from blastrace.routines.defaults import completed
from blastrace.routines.dtypes import DTYPES
from blastrace.routines.errors import Error
from blastrace.verify import Snapshot
from blastrace.verify.elements import outputs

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
    reader: CaptureReader | None = None

    @property
    def routine(self) -> str:
        return self.call.routine.name if self.call else self.name

    def inputs(self) -> Snapshot | None:
        """The recorded operands before the call, if the capture has all that it reads."""
        if not (self.call and self.captured and self.captured.inputs):
            return None
        needed = filter(self.call.reads, self.call.routine.operands)
        return self._load(self.captured.inputs, needed)

    def outputs(self) -> Snapshot | None:
        return self._load(self.captured.outputs, outputs(self.call)) if self.call and self.captured else None

    def _load(self, positions: Mapping[str, int], needed: Iterable[str]) -> Snapshot | None:
        assert self.call
        assert self.reader
        if not all(name in positions for name in needed):
            return None
        loaded = {}
        for name, position in positions.items():
            dtype, shape = DTYPES[self.call.precision.of[name]], (self.call.batch_count, self.call.layout(name).stored)
            data = self.reader.data(position, shape[0] * shape[1] * dtype.itemsize)
            loaded[name] = np.frombuffer(data, dtype).reshape(shape)
        return loaded

    def obstacle(self, max_gflop: float | None = None, *, verify: bool = True) -> str | None:
        """Why it cannot be replayed, if so."""
        if self.call is None:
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
def open_steps(path: str | Path, warn: Warn) -> Iterator[Iterator[Step]]:
    """A step's operands can be loaded until the block ends."""
    with ExitStack() as stack:
        stream = stack.enter_context(opened(path))
        if not is_capture(stream):
            yield _logged_steps(entries(stream, path), path, warn)
            return
        seekable: IO[bytes] = stream
        if isinstance(stream.raw, gzip.GzipFile) or not stream.seekable():
            seekable = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stream, seekable)
            seekable.seek(0)
        yield _captured_steps(CaptureReader(seekable, str(path)), warn)


def _captured_steps(reader: CaptureReader, warn: Warn) -> Iterator[Step]:
    for number, entry in enumerate(reader, 1):
        notes: tuple[str, ...] = ()
        if entry.outcome is None:
            notes += (f"call {number}, {entry.call.name}, never returned in the recorded run",)
        elif entry.outcome == "ok" and not entry.inputs:
            notes += ("the capture lists some calls without their operands, so these are seeded",)
        call, _ = completed(entry.call)
        yield Step(number, call.name, call, notes=notes, captured=entry, reader=reader)
    if reader.cut:
        warn(reader.cut)


def _logged_steps(found: Iterable[Entry], path: str | Path, warn: Warn) -> Iterator[Step]:
    number = 0
    for entry in found:
        number += isinstance(entry, Record | UnknownCall)
        match entry:
            case Record():
                call, assumed = completed(entry.call)
                notes = [f"the log does not hold {name}, so {_assumption(call, name)} is assumed" for name in assumed]
                notes += [
                    f"a profile holds only the class of {name}: 0, 1, -1, or 2 for any other"
                    for name in entry.vague
                    if call.args[name] == 2
                ]
                yield Step(number, call.name, call, notes=(*entry.notes, *notes))
            case UnknownCall():
                yield Step(number, entry.name, None, unsupported=entry.reason)
            case BadLine():
                warn(f"{path}, line {entry.line}: {entry.reason}")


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
            shape = step.call.shape() if step.call else step.name
            if shape not in seen:
                yield step
            if unique:
                seen.add(shape)
        if step.number == last:
            return
