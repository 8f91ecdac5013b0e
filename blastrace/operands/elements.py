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

_PIECE = 2**20  # elements, so that their indices take little memory


def coordinates(layout: Layout, columns: slice = slice(None)) -> tuple[Array, Array]:
    """The row and the column of each stored element."""
    cols, first, heights = _columns(layout, columns)
    rows = np.arange(heights.sum()) + np.repeat(first - (np.cumsum(heights) - heights), heights)
    return rows, np.repeat(cols, heights)


def pieces(layout: Layout) -> Iterator[tuple[slice, Array, Array]]:
    """The stored elements, some columns at a time: their indices, and their rows and columns."""
    done, step = 0, _PIECE // max(min(layout.rows, layout.below + layout.above + 1), 1) + 1
    for start in range(0, layout.cols, step):
        rows, cols = coordinates(layout, slice(start, start + step))
        yield slice(done, done + len(rows)), rows, cols
        done += len(rows)


def column_starts(layout: Layout) -> Array:
    """Where row 0 of each column would lie among the stored elements."""
    _, first, heights = _columns(layout, slice(None))
    return np.asarray(np.cumsum(heights) - heights - first)


def diagonal(layout: Layout) -> Array:
    """Where it lies among the stored elements."""
    starts = column_starts(layout)[: layout.rows]
    return starts + np.arange(len(starts))


def _columns(layout: Layout, columns: slice) -> tuple[Array, Array, Array]:
    """Their numbers, the first row that each stores, and how many."""
    cols = np.arange(*columns.indices(0 if layout.empty else layout.cols))
    first = np.maximum(cols - layout.above, 0)
    return cols, first, np.maximum(np.minimum(cols + layout.below + 1, layout.rows) - first, 0)


def gather(call: Call, name: str, memory: Memory) -> Array:
    """The operand's part of a snapshot, which may share memory with the buffer. A stack's calls follow one another."""
    stored = call.layout(name).stored
    parts = [_picked(view, call.layout(name)) for view in _views(call, name, memory)]
    if not parts:
        return np.empty((call.batch_count, stored), DTYPES[call.precision.of[name]])
    return (parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)).reshape(-1, stored)


def scatter(call: Call, name: str, memory: Memory, elements: Array) -> None:
    done, layout = 0, call.layout(name)
    for view in _views(call, name, memory):
        members = view.shape[1]
        part = elements.reshape(-1, call.batch_count, elements.shape[-1])[:, done : done + members]
        if _is_grid(layout):
            view[...] = part.reshape(-1, *view.shape[1:])
        else:
            for piece, positions in _positions(layout):
                view[..., positions] = part[..., piece]
        done += members


def snapshot(call: Call, memory: Memory, names: Iterable[str] | None = None) -> Snapshot:
    return {name: gather(call, name, memory) for name in (call.routine.operands if names is None else names)}


def _is_grid(layout: Layout) -> bool:
    return layout.full and not layout.col_growth


def _positions(layout: Layout) -> Iterator[tuple[slice, Any]]:
    return ((piece, layout.position(rows, cols)) for piece, rows, cols in pieces(layout))  # type: ignore[arg-type]


def _picked(view: Array, layout: Layout) -> Array:
    if _is_grid(layout):
        return view
    elements = np.empty((*view.shape[:-1], layout.stored), view.dtype)
    for piece, positions in _positions(layout):
        elements[..., piece] = view[..., positions]
    return elements


def _views(call: Call, name: str, memory: Memory) -> Iterator[Array]:
    """Of runs of members: by call, by member, and then by column and row for a grid, or else by position."""
    layout, place = call.layout(name), call.args[name]
    if layout.empty or call.batch_count == 0:
        return
    dtype = DTYPES[call.precision.of[name]]
    if _is_grid(layout):
        start, shape, steps = layout.start, [layout.cols, layout.rows], [layout.col_stride, layout.row_stride]
    else:
        start, shape, steps = 0, [layout.extent], [1]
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
        yield np.ndarray((calls, *lengths), dtype, buffer, offset, (row_bytes, *strides))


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
        (elements if layout.unit_diagonal else elements.imag)[:, diagonal(layout)] = filler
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
