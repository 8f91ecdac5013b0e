"""Where an array lies, and whether it holds all the elements that a call addresses."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from blastrace.routines import Call, Ref
from blastrace.routines.errors import ArgumentError


class Place(NamedTuple):
    """What matters about an array."""

    buffer: int
    offset: int | None  # in bytes; None on the host
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    usable: bool  # on the host: writable; on a device: in the handle's context

    @property
    def ref(self) -> Ref:
        return Ref(self.buffer, (self.offset or 0) // self.dtype.itemsize)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def axes(self) -> list[tuple[int, int]]:
        """The length and the stride in bytes of each axis along which a step can be taken."""
        return [(length, stride) for length, stride in zip(self.shape, self.strides, strict=True) if length != 1]

    @property
    def contiguous(self) -> bool:
        """In C or in Fortran order."""
        return self.size == 0 or self._leaves_no_gap(self.axes) or self._leaves_no_gap(self.axes[::-1])

    def _leaves_no_gap(self, fastest_first: list[tuple[int, int]]) -> bool:
        filled = self.dtype.itemsize
        for length, stride in fastest_first:
            if stride != filled:
                return False
            filled *= length
        return True


class _Walk(NamedTuple):
    """One direction in which a call steps through an operand."""

    length: int
    stride: int  # in elements
    asked_by: str


def check_room(call: Call, name: str, label: str, place: Place) -> None:
    """A contiguous array is taken as its memory. In any other, the call must keep to the view's own elements."""
    needed = call.span(name).stop if isinstance(call.args[name], Ref) else call.extent(name)
    if place.contiguous and place.size < needed:
        raise ArgumentError(call.name, f"{label}.size", place.size, f"these sizes need at least {needed} elements")
    if place.contiguous or not needed:
        return
    unused = place.axes
    for walk in _walks(call, name):
        if walk.length <= 1 or walk.stride == 0:
            continue
        stride = walk.stride * place.dtype.itemsize
        axis = next((axis for axis in unused if axis[1] == stride), None)
        if axis is None:
            rule = f"{walk.asked_by} needs a contiguous array, or a view with a stride of {stride} bytes"
            raise ArgumentError(call.name, f"{label}.strides", place.strides, rule)
        if axis[0] < walk.length:
            rule = f"these sizes need {walk.length} elements along the axis whose stride is {stride} bytes"
            raise ArgumentError(call.name, f"{label}.shape", place.shape, rule)
        unused.remove(axis)


def _walks(call: Call, name: str) -> Iterator[_Walk]:
    operand, layout = call.routine.operands[name], call.layout(name)
    if operand.step is None:
        yield _Walk(layout.extent, 1, "this operand")
    else:
        step = call.args[operand.step]
        if operand.is_matrix:
            yield _Walk(operand.least_leading(call.args), 1, "a column")
        yield _Walk(layout.cols if operand.is_matrix else layout.rows, abs(step), f"{operand.step} = {step}")
    if isinstance(call.args[name], Ref):
        yield _Walk(call.batch_count, call.stride(name), f"stride_{name} = {call.stride(name)}")
