"""The data in a capture, as arrays."""

import gzip
import io
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blastrace.formats.capture import CapturedCall, CaptureReader
from blastrace.routines import Call
from blastrace.routines.dtypes import DTYPES


class Capture(CaptureReader):
    """Loads the operands of calls that the iteration has passed. The calls must be valid."""

    def inputs(self, entry: CapturedCall) -> dict[str, NDArray[Any]] | None:
        """The operands before the call, or None unless all that it reads are there."""
        needed = filter(entry.call.reads, entry.call.routine.operands)
        whole = entry.inputs and all(name in entry.inputs for name in needed)
        return self._load(entry.call, entry.inputs) if whole else None

    def outputs(self, entry: CapturedCall) -> dict[str, NDArray[Any]] | None:
        whole = all(name in entry.outputs for name in entry.call.routine.outputs)
        return self._load(entry.call.afterwards, entry.outputs) if whole else None

    def _load(self, call: Call, positions: Mapping[str, int]) -> dict[str, NDArray[Any]]:
        loaded = {}
        for name, position in positions.items():
            dtype, stored = DTYPES[call.precision.of[name]], call.layout(name).stored
            data = self.data(position, call.batch_count * stored * dtype.itemsize)
            loaded[name] = np.frombuffer(data, dtype).reshape(call.batch_count, stored)
        return loaded


@contextmanager
def open_capture(stream: io.BufferedReader, name: str) -> Iterator[Capture]:
    """Data is found by position, so a pipe or a gzip stream is first copied to a file."""
    if stream.seekable() and not isinstance(stream.raw, gzip.GzipFile):
        yield Capture(stream, name)
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        yield Capture(copy, name)
