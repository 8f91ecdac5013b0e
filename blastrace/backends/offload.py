"""Runs a recorded program's calls on our kernels, in place of its own library."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from blastrace.blas.handle import new_queue
from blastrace.blas.invocation import library_of, seconds_of
from blastrace.kernels.runtime.engine import Engine, Note, Recipe
from blastrace.operands import Snapshot, scatter, snapshot
from blastrace.routines import Call, Precision, Ref, Routine
from blastrace.routines.defaults import tightened

_ALIGNMENT = 256  # bytes


class _Staging(NamedTuple):
    """A call whose operands lie in one buffer, the outputs last."""

    call: Call
    recipe: Recipe
    outputs_start: int
    size: int


class Offload:
    def __init__(self) -> None:
        self._engine = Engine(new_queue())
        self._buffer = self._engine.allocate(2**20, "the program's operands")
        self._staging = lru_cache(1024)(self._stage)
        self.library = library_of(self._engine)

    def run(self, call: Call, before: Snapshot, note: Note | None) -> tuple[Snapshot, float | None]:
        """The outputs, and the time on the device."""
        engine, routine = self._engine, call.routine
        fixed = tuple((name, call.args[name]) for name in routine.shape_params)
        staged, recipe, outputs_start, size = self._staging(routine, call.precision, fixed, note)
        if size > self._buffer.size:
            self._buffer = engine.allocate(size, f"{call.name}, for its operands,")
        data = np.full(size, 0xFF, np.uint8)  # NaN, wherever the program has given us nothing
        for name, elements in before.items():
            scatter(staged, name, {0: data}, elements)
        try:
            upload = cl.enqueue_copy(engine.queue, self._buffer, data, is_blocking=False)
            events = engine.run(recipe, [self._buffer], call.args, [upload], note)
            cl.enqueue_copy(engine.queue, data[outputs_start:], self._buffer, src_offset=outputs_start)
        except cl.Error as error:
            raise engine.failure(call.name, error, size) from None
        return snapshot(staged, {0: data}, routine.outputs), seconds_of(events)

    def _stage(
        self, routine: Routine, precision: Precision, fixed: tuple[tuple[str, Any], ...], note: Note | None
    ) -> _Staging:
        call = tightened(Call(routine, precision, dict(fixed) | dict.fromkeys(routine.scalars)))
        overwritten = {source: output for output, source in routine.in_place.items()}
        starts, size = {}, 0
        for name in sorted(
            routine.operands.keys() - overwritten, key=lambda name: (routine.operands[name].writes, name)
        ):
            starts[name] = size
            size += (call.span(name).stop * call.element_size(name) // _ALIGNMENT + 1) * _ALIGNMENT
        starts |= {name: starts[output] for name, output in overwritten.items()}
        call = call.changed(**{name: Ref(0, start // call.element_size(name)) for name, start in starts.items()})
        return _Staging(call, self._engine.prepare(call, note), min(starts[name] for name in routine.outputs), size)
