"""Moves an operand's stored elements between buffers and compact arrays."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blastrace.routines import Call, Layout, Ref
from blastrace.routines.dtypes import DTYPES

Array = NDArray[Any]
Memory = Mapping[int, Array]  # the bytes of each buffer that a call's Refs name; in a stack, a row for each call
Snapshot = Mapping[str, Array]  # for each operand, a row for each member of the batch: its stored elements, by column


def coordinates(layout: Layout) -> tuple[Array, Array]:
    """The row and the column of each stored element."""
    columns = np.arange(0 if layout.empty else layout.cols)
    first = np.maximum(columns - layout.above, 0)
    heights = np.maximum(np.minimum(columns + layout.below + 1, layout.rows) - first, 0)
    rows = np.arange(heights.sum()) + np.repeat(first - (np.cumsum(heights) - heights), heights)
    return rows, np.repeat(columns, heights)


def gather(call: Call, name: str, memory: Memory) -> Array:
    """The operand's part of a snapshot, which may share memory with the buffer. A stack's calls follow one another."""
    stored = call.layout(name).stored
    parts = [view[key] for view, key in _views(call, name, memory)]
    if not parts:
        return np.empty((call.batch_count, stored), DTYPES[call.precision.of[name]])
    return (parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)).reshape(-1, stored)


def scatter(call: Call, name: str, memory: Memory, elements: Array) -> None:
    done = 0
    for view, key in _views(call, name, memory):
        members = view.shape[1]
        part = elements.reshape(-1, call.batch_count, elements.shape[-1])[:, done : done + members]
        view[key] = part.reshape(-1, *view.shape[1:]) if key is ... else part
        done += members


def snapshot(call: Call, memory: Memory, names: Iterable[str] | None = None) -> Snapshot:
    return {name: gather(call, name, memory) for name in (call.routine.operands if names is None else names)}


def _views(call: Call, name: str, memory: Memory) -> Iterator[tuple[Array, Any]]:
    """Views of runs of members, by call and then member, each with the index that picks the stored elements."""
    layout, place = call.layout(name), call.args[name]
    if layout.empty or call.batch_count == 0:
        return
    dtype = DTYPES[call.precision.of[name]]
    if layout.full and not layout.col_growth:
        start, shape, steps = layout.start, [layout.cols, layout.rows], [layout.col_stride, layout.row_stride]
        key: Any = ...
    else:
        start, shape, steps = 0, [layout.extent], [1]
        key = (..., layout.position(*coordinates(layout)))  # type: ignore[arg-type]
    runs = [(place, call.batch_count)] if isinstance(place, Ref) else [(ref, 1) for ref in place[: call.batch_count]]
    for ref, members in runs:
        lengths = (members, *shape)
        # The step along an axis of length 1 may be huge, and is never taken.
        strides = [
            step * dtype.itemsize if length > 1 else 0
            for step, length in zip((call.stride(name), *steps), lengths, strict=True)
        ]
        buffer, offset = memory[ref.buffer], (ref.offset + start) * dtype.itemsize
        calls, row_bytes = buffer.shape if buffer.ndim == 2 else (1, 0)
        yield np.ndarray((calls, *lengths), dtype, buffer, offset, (row_bytes, *strides)), key


def in_use(call: Call, name: str, elements: Array, filler: float = 0.0, *, written: bool = False) -> Array:
    """The elements, with `filler` for those that are stored but mean nothing.

    These are a unit diagonal, the imaginary part of a Hermitian diagonal that is not `written`, and the entries of
    rotm's matrix that its flag implies.
    """
    layout = call.layout(name)
    if layout.structure == "givens" and not layout.empty:
        flag = elements[:, :1]
        implied = (flag == -2) | ((flag == 0) & _DIAGONAL_OF_H) | ((flag == 1) & ~_DIAGONAL_OF_H)
        return np.where(implied & (np.arange(5) > 0), elements.dtype.type(filler), elements)
    if layout.unit_diagonal or (layout.structure == "hermitian" and not written and np.iscomplexobj(elements)):
        elements = elements.copy()
        (elements if layout.unit_diagonal else elements.imag)[:, np.equal(*coordinates(layout))] = filler
    return elements


def has_non_finite(call: Call, inputs: Snapshot) -> bool:
    return not all(np.isfinite(in_use(call, name, inputs[name])).all() for name in inputs if call.reads(name))


_DIAGONAL_OF_H = np.array([False, True, False, False, True])  # of flag, h11, h21, h12, h22


def element_name(call: Call, name: str, member: int, row: int, col: int) -> str:
    """Such as "C[3, 0] of member 2", counted from 0."""
    storage = call.routine.operands[name].storage
    text = f"{name}[{row}]" if storage in ("vector", "cells") else f"{name.upper()}[{row}, {col}]"
    text = name if storage == "cells" and call.layout(name).rows == 1 else text
    return text if call.routine.batching == "single" else f"{text} of member {member}"


def stored_element_name(call: Call, name: str, index: int) -> str:
    """The name of an element by its flat index in the snapshot."""
    layout = call.layout(name)
    member, index = divmod(index, layout.stored)
    if layout.full:
        return element_name(call, name, member, index % layout.rows, index // layout.rows)
    rows, cols = coordinates(layout)
    return element_name(call, name, member, rows[index], cols[index])
