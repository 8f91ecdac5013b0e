"""A call together with its arrays: runs it, and shows it to the layers."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyopencl as cl

from blastrace.blas.checking import CheckedCall
from blastrace.blas.handle import Handle
from blastrace.blas.operands import (
    DeviceArray,
    events_of,
    leading_bytes,
    logged_ref,
    members_of,
    stored_elements,
    write_elements,
)
from blastrace.kernels.runtime.engine import Engine, Note
from blastrace.layers.naming import BufferNames
from blastrace.operands import Snapshot, gather
from blastrace.routines import Call, Ref
from blastrace.routines.dtypes import DTYPES
from blastrace.routines.types import cast


class Invocation:
    __slots__ = ("_arrays", "_buffers", "_checked", "_engine", "_events", "_operands", "_scalars", "name", "sessions")

    def __init__(
        self,
        handle: Handle,
        checked: CheckedCall,
        operands: tuple[Any, ...],
        scalars: dict[str, Any],
        buffers: list[Any],
        device_arrays: list[DeviceArray],
    ) -> None:
        self._engine, self.sessions, self.name = handle._engine, handle._sessions, checked.name
        self._checked, self._operands = checked, operands
        self._scalars, self._buffers, self._arrays = scalars, buffers, device_arrays
        self._events: list[cl.Event] = []

    @property
    def library(self) -> Mapping[str, str]:
        return library_of(self._engine)

    def run(self, note: Note | None = None) -> Any:
        checked = self._checked
        if checked.refusal:
            raise copy.copy(checked.refusal)
        if checked.staged:
            return self._run_staged(note)
        if checked.recipe is None:
            checked.recipe = self._engine.prepare(checked.call.changed(**checked.device_scalars), note)
        self._enqueue(note)
        return None

    def _enqueue(self, note: Note | None) -> None:
        assert self._checked.recipe
        wait_for: list[cl.Event] = []
        queue, implied = self._engine.queue, self._engine.implied
        for array in self._arrays:
            if array.events != implied:
                wait_for += events_of(array, queue)
        self._events = events = self._engine.run(self._checked.recipe, self._buffers, self._scalars, wait_for, note)
        if events:
            # Our last event follows all the earlier ones. Inputs get it too, so that later writes wait for our reads.
            last = events[-1:]
            for array in self._arrays:
                array.events[:] = last
            queue.flush()  # or a command that waits for that event on another queue might wait for ever

    def _run_staged(self, note: Note | None) -> Any:
        engine, checked = self._engine, self._checked
        first = len(self._buffers)
        call = checked.call.changed(**{name: Ref(first + i) for i, name in enumerate(checked.staged)})
        if checked.recipe is None:
            checked.recipe = engine.prepare(call.changed(**checked.device_scalars), note)
        operands = dict(zip(call.routine.operands, self._operands, strict=True))
        sizes = {name: call.span(name).stop * call.element_size(name) for name in checked.staged}
        try:
            self._buffers += [self._upload(call, name, operands[name], size) for name, size in sizes.items()]
            self._enqueue(note)
            written = {
                name: self._download(call, name, size)
                for name, size in sizes.items()
                if call.routine.operands[name].writes
            }
        except cl.Error as error:
            raise engine.failure(call.name, error, sum(sizes.values())) from None
        for name, elements in written.items():
            if operands[name] is None:
                values = elements.ravel()
                self._operands = (*self._operands[:-1], values)
                return values.item() if call.routine.batching == "single" else values
            write_elements(call, name, operands[name], engine.queue, elements)
        return None

    def _upload(self, call: Call, name: str, operand: Any, size: int) -> cl.Buffer:
        queue = self._engine.queue
        buffer = self._engine.allocate(size, f"{call.name}'s operand {name}")
        if operand is not None and size:
            members = members_of(operand)[: call.batch_count]
            share = size // len(members)
            for index, member in enumerate(members):
                data = leading_bytes(member, share // member.itemsize, queue)
                cl.enqueue_copy(queue, buffer, data, dst_offset=index * share)
        return buffer

    def _download(self, call: Call, name: str, size: int) -> Any:
        data, number = np.empty(size, np.uint8), call.args[name].buffer
        if size:
            cl.enqueue_copy(self._engine.queue, data, self._buffers[number], wait_for=self._events[-1:])
        return gather(call, name, {number: data})

    def logged_call(self, names: BufferNames) -> Call:
        call = self._checked.call
        args = self._checked.logged_args | self._scalars
        for name, operand in zip(self._checked.logged_operands, self._operands):  # noqa: B905 (a result is left over)
            if type(operand) is DeviceArray or not isinstance(operand, list | tuple):
                args[name] = logged_ref(operand, names)
            else:
                args[name] = tuple(logged_ref(member, names) for member in operand[: call.batch_count])
        for name, place in self._checked.device_scalars.items():
            value = leading_bytes(self._scalars[name], 1, self._engine.queue).view(DTYPES[place.type])
            args[name] = cast(call.precision.of[name], value.item())
        return Call(call.routine, call.precision, args, call.mode)

    def snapshot(self, *, outputs: bool) -> Snapshot | None:
        if self._checked.refusal:
            return None
        call = self._checked.call.afterwards if outputs else self._checked.call
        return {
            name: stored_elements(call, name, operand, self._engine.queue)
            for (name, described), operand in zip(call.routine.operands.items(), self._operands, strict=True)
            if operand is not None and (described.writes or not outputs)
        }

    @property
    def ended(self) -> bool:
        return not self._events or self._events[-1].command_execution_status <= cl.command_execution_status.COMPLETE

    def device_seconds(self) -> float | None:
        return seconds_of(self._events)


def seconds_of(events: list[cl.Event]) -> float | None:
    """Waits for the events. Their time on the device, or None where the queue keeps no times."""
    try:
        if events:
            events[-1].wait()
        return sum(event.profile.end - event.profile.start for event in events) / 1e9
    except cl.Error:
        return None


def library_of(engine: Engine) -> dict[str, str]:
    return {"library": "blastrace", "device": engine.device.name, "driver": engine.device.driver}
