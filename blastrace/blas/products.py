"""Turns a product of strided, broadcast arrays into as few gemv and gemm calls as their strides allow."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from blastrace import blas
from blastrace.blas.handle import Handle
from blastrace.blas.operands import DeviceArray, Operand, Scalar
from blastrace.blas.strided import Strided, row_major
from blastrace.routines import ROUTINES
from blastrace.routines.dtypes import type_name_of
from blastrace.routines.routine import batched_name


class Factors(NamedTuple):
    alpha: Scalar
    beta: Scalar

    @property
    def adds(self) -> bool:
        """Whether the old product counts. A scalar on the device is not looked at."""
        return isinstance(self.beta, DeviceArray) or bool(self.beta != 0)

    @property
    def are_plain(self) -> bool:
        return not self.adds and not isinstance(self.alpha, DeviceArray) and bool(self.alpha == 1)


def multiply(handle: Handle, a: Operand, b: Operand, product: Operand, factors: Factors) -> None:
    """product = alpha a b + beta product. BLAS sees the row-major product as its transpose, which is b^T a^T."""
    left = as_matrix(handle, b)[0] if b.ndim > 1 else _as_row(handle, b).transposed()
    right = as_matrix(handle, a)[0] if a.ndim > 1 else _as_row(handle, a)
    left, right = left.transposed(), right.transposed()
    (m, k), n = left.shape[-2:], right.shape[-1]
    batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    steps = tuple(m * n * math.prod(batch[axis + 1 :]) for axis in range(len(batch)))
    target = Strided(product, (*batch, m, n), (*steps, 1, m))
    operands = [left.broadcast((*batch, m, k)), right.broadcast((*batch, k, n)), target]
    # One call takes the inner batch axes as far as every operand steps evenly through them.
    outer = next(axis for axis in range(len(batch) + 1) if all(_stride(each, axis) is not None for each in operands))
    strides = [_stride(each, outer) or 0 for each in operands]
    for index in np.ndindex(batch[:outer]):
        _gemm(handle, [each.at(index) for each in operands], strides, math.prod(batch[outer:]), factors)


def _gemm(handle: Handle, operands: list[Strided], strides: list[int], count: int, factors: Factors) -> None:
    (a, b, c), (alpha, beta) = operands, factors
    (m, k), n, type_name = a.shape[-2:], b.shape[-1], type_name_of(c.array.dtype)
    (transa, lda), (transb, ldb) = _storage(a), _storage(b)
    if count == 1 and 1 in (m, n) and k > 0 and c.array.dtype.itemsize > 2:
        matrix, x = (a, b) if n == 1 else (b.transposed(), a.transposed())
        flag, leading = _storage(matrix)
        rows, cols = matrix.shape[-2:] if flag == "N" else matrix.transposed().shape[-2:]
        increment = x.strides[-2] or 1
        blas.gemv(handle, flag, rows, cols, alpha, matrix.flat(), leading, x.flat(), increment, beta, c.flat(), 1)
        return
    args: dict[str, Any] = {"transa": transa, "transb": transb, "m": m, "n": n, "k": k, "alpha": alpha, "beta": beta}
    args |= {"batch_count": count, "compute_type": "f32_r", "algo": 0, "solution_index": 0, "flags": 0}
    matrices = zip("abcd", (a, b, c, c), (lda, ldb, m, m), (*strides, strides[-1]), strict=True)
    for name, matrix, leading, stride in matrices:
        args |= {name: matrix.flat(), f"{name}_type": type_name, f"ld{name}": leading, f"stride_{name}": stride}
    # Only the _ex form has bfloat16, and hgemm would round the factors to half precision.
    base = "gemm_ex" if type_name == "bf16_r" or (type_name == "f16_r" and not factors.are_plain) else "gemm"
    routine = ROUTINES[batched_name(base, "single" if count == 1 else "strided_batched")]
    getattr(blas, routine.name)(handle, *[args[name] for name in routine.params])  # each form takes its own


def as_matrix(handle: Handle, array: Operand) -> tuple[Strided, str, int]:
    """The array, or a copy if BLAS cannot address it, with its transpose flag and leading dimension."""
    matrix = Strided.of(array)
    if matrix.storage() is None or min(matrix.strides) < 0:
        matrix = Strided.of(row_major(handle, array))
    return matrix, *_storage(matrix)


def _as_row(handle: Handle, vector: Operand) -> Strided:
    row = Strided.of(vector if vector.strides[0] > 0 else row_major(handle, vector))
    return row.broadcast((1, vector.size))


def _storage(matrix: Strided) -> tuple[str, int]:
    storage = matrix.storage()
    assert storage
    return storage


def _stride(operand: Strided, first_axis: int) -> int | None:
    """The one stride that steps through the batch axes from this one on, if there is one."""
    axes = zip(operand.shape[first_axis:-2], operand.strides[first_axis:-2], strict=True)
    moving = [(length, stride) for length, stride in axes if length > 1]
    if any(outer != length * inner for (_, outer), (length, inner) in pairwise(moving)):
        return None
    return moving[-1][1] if moving else 0
