"""Moves the stored elements of a call's operands, and nothing between them, out of the program and into it."""

import socket
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from blastrace.operands import Snapshot
from blastrace.record.shape import Shape
from blastrace.record.wire import Action, command
from blastrace.routines import Call, Layout
from blastrace.routines.dtypes import DTYPES

# Commands go out a few at a time: the program stops reading them while we are not reading its answers.
_COMMANDS_AT_ONCE = 256


class _Plan(NamedTuple):
    """For operands whose elements follow one another on the socket."""

    commands: list[bytes]
    bounds: list[int]  # in bytes: where each command's data starts, and where the last ends
    parts: dict[str, tuple[int, np.dtype[Any], int]]  # each operand's count of elements, type and first byte


def read_into(connection: socket.socket, buffer: memoryview) -> None:
    while buffer:
        if not (received := connection.recv_into(buffer)):
            raise EOFError
        buffer = buffer[received:]


def inputs(call: Call) -> tuple[str, ...]:
    """With what the outputs hold beforehand. An input that a zero alpha leaves unread need not even exist."""
    operands = call.routine.operands
    return tuple(name for name in operands if name != "result" and (operands[name].writes or call.reads(name)))


def fetch(connection: socket.socket, shape: Shape, names: tuple[str, ...]) -> Snapshot:
    """With the values of the column-major Fortran call."""
    commands, bounds, parts = _plan(shape, Action.SEND, names)
    data = np.empty(bounds[-1], np.uint8)
    for first in range(0, len(commands), _COMMANDS_AT_ONCE):
        last = min(first + _COMMANDS_AT_ONCE, len(commands))
        connection.sendall(b"".join(commands[first:last]))
        read_into(connection, data[bounds[first] : bounds[last]].data)
    elements = {name: np.ndarray((1, count), dtype, data, start) for name, (count, dtype, start) in parts.items()}
    for name in elements.keys() & shape.conjugated:
        np.conjugate(elements[name], out=elements[name])
    if "result" in elements and elements["result"].dtype == np.int64:
        index = elements["result"]
        index[:] = (index if shape.wide else index.astype(np.int32)) + _index_shift(shape)
    return elements


def results(shape: Shape, after: Snapshot) -> bytes:
    """The commands, each with its data, that write these outputs."""
    commands, bounds, parts = _plan(shape, Action.RECEIVE, shape.call.routine.outputs)
    outputs = [after[name] - _index_shift(shape) if after[name].dtype == np.int64 else after[name] for name in parts]
    data = memoryview(b"".join(output.tobytes() for output in outputs))
    return b"".join(piece for i, each in enumerate(commands) for piece in (each, data[bounds[i] : bounds[i + 1]]))


def _index_shift(shape: Shape) -> int:
    """CBLAS counts from 0. For an empty vector, both interfaces give 0."""
    return int(shape.cblas and not shape.call.layout("x").empty)


@lru_cache(256)
def _plan(shape: Shape, action: Action, names: tuple[str, ...]) -> _Plan:
    call, plan = shape.call, _Plan([], [0], {})
    for name in names:
        layout, size = call.layout(name), call.element_size(name)
        plan.parts[name] = (layout.stored, DTYPES[call.precision.of[name]], plan.bounds[-1])
        for start, length, count, stride in _runs(layout):
            plan.commands.append(command(action, shape.slots[name], start * size, length * size, count, stride * size))
            plan.bounds.append(plan.bounds[-1] + length * size * count)
    return plan


def _runs(layout: Layout) -> list[tuple[int, int, int, int]]:
    """In the order of a snapshot: the start, length, count and stride of evenly spaced runs of elements."""
    if layout.empty:
        return []
    if layout.row_stride != 1 and layout.rows > 1:
        return [(layout.start, 1, layout.rows, layout.row_stride)]
    if layout.extent - layout.start == layout.stored:
        return [(layout.start, layout.stored, 1, 0)]
    if layout.full:
        return [(layout.start, layout.rows, layout.cols, layout.col_stride)]

    def column(index: int, count: int = 1) -> tuple[int, int, int, int]:
        first, end = max(index - layout.above, 0), min(index + layout.below + 1, layout.rows)
        return layout.position(first, index), end - first, count, layout.col_stride + 1

    last = min(layout.cols, layout.rows + layout.above)
    alike = range(layout.above, min(layout.rows - layout.below, last))  # the columns in the middle of a band
    if not alike:
        return [column(index) for index in range(last)]
    return [*map(column, range(alike.start)), column(alike.start, len(alike)), *map(column, range(alike.stop, last))]
