"""oneDNN's memory descriptors, as strided batches of matrices."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

TYPES = {name: name for name in ("f64", "f32", "f16", "bf16", "u8", "u4")}
TYPES |= {"s32": "i32", "s8": "i8", "s4": "i4", "f8_e4m3": "f8", "f8_e5m2": "bf8", "f4_e2m1": "f4", "f4_e3m0": "bf4"}
_DESCRIPTOR = re.compile(r"(src|wei|bia|dst)[_:](\w+):\w*:\w+:(\w*)(?::(\d[\dx]*):)?")


class Memory(NamedTuple):
    type: str
    tag: str  # the dimensions as letters, outermost first, and then any blocks, as in "ab", "acb" or "ba16a64b"
    strides: str  # as in "128x1", unless it is dense

    @property
    def order(self) -> list[int]:
        return [ord(letter) - ord("a") for letter in re.split(r"\d", self.tag)[0]]


class Matrix(NamedTuple):
    type: str
    rows: int
    cols: int
    by_rows: bool
    leading: str
    members: int = 1
    stride: str = "?"
    rearranged: bool = False  # whether it lies in a way that the BLAS cannot describe

    @property
    def transposed(self) -> "Matrix":
        return self._replace(rows=self.cols, cols=self.rows, by_rows=not self.by_rows)

    def led_by(self, leading: str | None) -> "Matrix":
        return self._replace(leading=leading or self.leading)


def descriptors(text: str) -> dict[str, Memory]:
    """By the first three letters of their names. A gradient has the name of what it is the gradient of."""
    return {name: Memory(*parts) for name, *parts in _DESCRIPTOR.findall(text)}


def flattened(memory: Memory, rows: int, cols: int) -> Matrix:
    """With the first dimension for its rows, and all the others for its columns."""
    if len(memory.order) == 2:
        return stacked(memory, [rows, cols], [])
    by_rows = not memory.order or memory.order[-1] != 0
    is_plain = memory.tag.isalpha() and not memory.strides and 0 in (memory.order[0], memory.order[-1])
    return _dense(memory, rows, cols, by_rows)._replace(rearranged=not is_plain)


def stacked(memory: Memory, shape: Sequence[int], batch: Sequence[int]) -> Matrix:
    """With the last two dimensions for a matrix. One of the others is 1 where the whole `batch` shares the matrix."""
    *outer, rows, cols = shape
    order, last = memory.order, len(shape) - 1
    is_ordered = sorted(order) == [*range(len(shape))]
    by_rows = not is_ordered or order.index(last) > order.index(last - 1)
    stride = 0 if math.prod(outer) < math.prod(batch) and math.prod(outer) == 1 else rows * cols
    dense = _dense(memory, rows, cols, by_rows)._replace(members=math.prod(batch), stride=str(stride))
    strides = _strides(memory, shape) if is_ordered and memory.tag.isalpha() else []
    if len(strides) != len(shape):
        return dense._replace(rearranged=True)
    inner, leading = (last, last - 1) if by_rows else (last - 1, last)
    steps = [(size, step * (own > 1)) for size, own, step in zip(batch, outer, strides, strict=False) if size > 1]
    uneven = any(step != size * next_step for (_, step), (size, next_step) in pairwise(steps))
    if uneven or (strides[inner] != 1 and shape[inner] > 1):
        return dense._replace(rearranged=True)
    least = max(strides[leading], shape[inner])
    return dense._replace(leading=str(least), stride=str(steps[-1][1] if steps else stride))


def _dense(memory: Memory, rows: int, cols: int, by_rows: bool) -> Matrix:
    if memory.type not in TYPES:
        raise ValueError(f"{memory.type[:40]!r} is not a type of oneDNN's")
    return Matrix(TYPES[memory.type] + "_r", rows, cols, by_rows, str(cols if by_rows else rows))


def _strides(memory: Memory, shape: Sequence[int]) -> list[int]:
    if memory.strides:
        return [*map(int, memory.strides.split("x"))]
    order = memory.order
    return [math.prod(shape[each] for each in order[order.index(axis) + 1 :]) for axis in range(len(shape))]
