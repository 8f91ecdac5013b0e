"""Presents arrays of either kind, with any strides, as BLAS operands."""

import math
from typing import Any, NamedTuple

import numpy as np

from blastrace.blas.handle import Handle
from blastrace.blas.operands import DeviceArray, Operand, events_of
from blastrace.kernels.mappings.conversion import convert
from blastrace.kernels.mappings.elementwise import copy_matrix
from blastrace.kernels.runtime.plan import ONE, Plan, View
from blastrace.routines.dtypes import type_name_of
from blastrace.routines.layout import dense
from blastrace.routines.types import TYPES


class Strided(NamedTuple):
    """Some elements of an array's memory. Numbers count elements, from the array's first one."""

    array: Operand
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0

    @classmethod
    def of(cls, array: Operand) -> "Strided":
        """A NumPy array is copied to the device anyway, so one with gaps or an odd order is first closed up."""
        if isinstance(array, np.ndarray):
            array = np.asarray(array, order=None if array.flags.forc else "C")
        return cls(array, array.shape, tuple(stride // array.dtype.itemsize for stride in array.strides))

    def flat(self) -> Operand:
        """A contiguous view from the lowest element to the highest."""
        reaches = [(length - 1) * stride for length, stride in zip(self.shape, self.strides, strict=True)]
        lowest = self.offset + sum(reach for reach in reaches if reach < 0)
        count = sum(map(abs, reaches)) + 1 if all(self.shape) else 0
        array = self.array
        if isinstance(array, np.ndarray):
            return array.ravel("K")[lowest : lowest + count]
        offset = array.offset + lowest * array.dtype.itemsize if count else 0
        place = array.queue or array.context
        return DeviceArray(place, (count,), array.dtype, data=array.base_data, offset=offset, events=array.events)

    def transposed(self) -> "Strided":
        *outer, rows, cols = self.shape
        *steps, row_stride, col_stride = self.strides
        return self._replace(shape=(*outer, cols, rows), strides=(*steps, col_stride, row_stride))

    def broadcast(self, shape: tuple[int, ...]) -> "Strided":
        kept = (0 if length == 1 else stride for length, stride in zip(self.shape, self.strides, strict=True))
        return self._replace(shape=shape, strides=(*[0] * (len(shape) - len(self.shape)), *kept))

    def at(self, index: tuple[int, ...]) -> "Strided":
        """With the first axes fixed."""
        offset = self.offset + sum(map(math.prod, zip(index, self.strides, strict=False)))
        return Strided(self.array, self.shape[len(index) :], self.strides[len(index) :], offset)

    def storage(self) -> tuple[str, int] | None:
        """The transpose flag and leading dimension of the last two axes, if BLAS has a way to say them."""
        for flag, matrix in ("N", self), ("T", self.transposed()):
            (rows, cols), (row_stride, col_stride) = matrix.shape[-2:], matrix.strides[-2:]
            if rows == 0 or cols == 0 or (cols == 1 and (rows == 1 or row_stride == 1)):
                return flag, max(rows, 1)
            if (rows == 1 or row_stride == 1) and col_stride >= rows:
                return flag, col_stride
        return None


def empty(handle: Handle, like: Operand, shape: tuple[int, ...], dtype: Any = None) -> Operand:
    """A new row-major array of the same kind."""
    dtype = like.dtype if dtype is None else dtype
    if isinstance(like, np.ndarray):
        return np.empty(shape, dtype)
    buffer = handle._engine.allocate(math.prod(shape) * dtype.itemsize, f"an array of shape {shape}")
    return DeviceArray(handle.queue, shape, dtype, data=buffer)


def row_major(handle: Handle, array: Operand, dtype: Any = None) -> Operand:
    """A new row-major copy."""
    copied = empty(handle, array, array.shape, dtype)
    assign(handle, copied, array)
    return copied


def assign(handle: Handle, target: Operand, source: Operand) -> None:
    """target[...] = source, for one kind and shape. It only moves or converts elements, so it is no BLAS call."""
    if not isinstance(target, DeviceArray) or not isinstance(source, DeviceArray):
        target[...] = source
        return
    engine, type_name = handle._engine, type_name_of(target.dtype)
    shape = (1, 1, 1, *source.shape)
    plan = Plan(engine.device, type_name if TYPES[type_name].size > 2 else "f32_r", shape[-3])

    def view(number: int, array: DeviceArray, index: tuple[int, ...]) -> View:
        part = Strided.of(array).broadcast(shape).at(index)
        start = part.offset + array.offset // array.dtype.itemsize
        batch_stride, row_stride, col_stride = part.strides
        layout = dense(shape[-2], shape[-1], row_stride, col_stride, start)
        return View(number, type_name_of(array.dtype), layout, batch_stride)

    for index in np.ndindex(shape[:-3]):
        if source.dtype == target.dtype:
            copy_matrix(plan, ONE, view(0, source, index), view(1, target, index))
        else:
            convert(plan, view(0, source, index), source.dtype, view(1, target, index))
    recipe = engine.recipe("copying an array", [plan], {})
    wait_for = [*events_of(source, engine.queue), *events_of(target, engine.queue)]
    if events := engine.run(recipe, [source.base_data, target.base_data], {}, wait_for):
        source.events[:] = target.events[:] = events[-1:]
        engine.queue.flush()
