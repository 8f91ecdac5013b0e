"""NumPy-like functions that take sizes, order and strides from the arrays, and call the BLAS functions."""

import math
from functools import lru_cache
from numbers import Number
from typing import Any, TypeVar

import numpy as np
import pyopencl as cl

from blastrace import blas
from blastrace.blas.handle import Handle, default_handle
from blastrace.blas.operands import DeviceArray, Operand, Scalar
from blastrace.blas.products import Factors, as_matrix, multiply
from blastrace.blas.promotion import check_dtype, common_dtype, converted, is_whole
from blastrace.blas.strided import Strided, assign, empty, row_major
from blastrace.routines.dtypes import DTYPES, type_name_of
from blastrace.routines.errors import ArgumentError
from blastrace.routines.types import real_of

Array = TypeVar("Array", DeviceArray, np.ndarray[Any, Any])

_TRANSPOSES: dict[object, str] = {0: "N", 1: "T", 2: "C", "N": "N", "T": "T", "C": "C"}


class SingularError(ArgumentError, np.linalg.LinAlgError):
    """A triangular matrix has a zero on its diagonal."""


def matmul(
    a: Array, b: Array, out: Array | None = None, *, alpha: Scalar = 1, beta: Scalar = 0, handle: Handle | None = None
) -> Array:
    """alpha a @ b + beta out. As in NumPy, the last two axes are matrices, others broadcast, and a vector is promoted.

    With beta = 0, `out` is not read.
    """
    arrays = {"a": a, "b": b} if out is None else {"a": a, "b": b, "out": out}
    handle = _checked("matmul", handle, arrays)
    factors, shape = _factors(alpha, beta), _product_shape(a, b)
    _require(out is not None or not factors.adds, "matmul", "beta", beta, "it multiplies out, which is not given")
    _refuse_whole_numbers("matmul", "a", a, b)
    dtype = common_dtype(*arrays.values()) if factors.adds else common_dtype(a, b)
    if any(map(np.iscomplexobj, factors)):
        dtype = np.promote_types(dtype, np.complex64)
    if out is not None:
        _check_out(out, shape, dtype)
    left, right = converted(handle, a, dtype), converted(handle, b, dtype)
    product: Any = out
    if out is None or out.dtype != dtype or not out.flags.c_contiguous or _may_overlap(out, left, right):
        product = empty(handle, a, shape, dtype)
        if out is not None and factors.adds:
            assign(handle, product, out)
    if a.ndim == b.ndim == 1 and factors.are_plain:
        _dot(handle, left, right, product)
    elif product.size:
        multiply(handle, left, right, product, factors)
    if out is None:
        return _returned(product)  # type: ignore[no-any-return]
    if product is not out:
        assign(handle, out, product)
    return out


def dot(x: Array, y: Array, *, handle: Handle | None = None) -> Any:
    """The sum of x * y for two vectors, unconjugated: a NumPy scalar, or a device array of no dimensions."""
    handle = _checked("dot", handle, {"x": x, "y": y})
    _require(x.ndim == 1, "dot", "x.shape", x.shape, "it must be a vector; matmul takes matrices")
    _require(y.shape == x.shape, "dot", "y.shape", y.shape, f"it must equal x.shape = {x.shape}")
    _refuse_whole_numbers("dot", "x", x, y)
    dtype = common_dtype(x, y)
    result = empty(handle, x, (), dtype)
    _dot(handle, converted(handle, x, dtype), converted(handle, y, dtype), result)
    return _returned(result)


def norm(x: Operand, *, handle: Handle | None = None) -> Any:
    """The 2-norm of all elements: a NumPy scalar, or a device array of no dimensions."""
    handle = _checked("norm", handle, {"x": x})
    x = converted(handle, x, common_dtype(x))
    elements = Strided.of(x if x.ndim == 1 or x.flags.forc else row_major(handle, x))
    type_name, increment = type_name_of(x.dtype), abs(elements.strides[0]) if x.ndim == 1 else 1
    result = empty(handle, x, (), DTYPES[real_of(type_name)])
    if x.dtype.itemsize > 2:
        blas.nrm2(handle, x.size, elements.flat(), increment, result=result)
    else:
        blas.nrm2_ex(handle, x.size, elements.flat(), type_name, increment, type_name, "f32_r", result=result)
    return _returned(result)


def solve_triangular(
    a: Array,
    b: Array,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    *,
    handle: Handle | None = None,
) -> Array:
    """The x with op(a) x = b, as in SciPy. `trans` is 0 or "N", 1 or "T", or 2 or "C".

    A zero on the diagonal of a NumPy array raises a LinAlgError. That of a device array is not looked for, since
    the call would have to wait, and gives infinities or NaNs.
    """
    name = "solve_triangular"
    handle = _checked(name, handle, {"a": a, "b": b})
    _require(a.ndim == 2 and a.shape[0] == a.shape[1], name, "a.shape", a.shape, "it must be a square matrix")
    n = a.shape[0]
    _require(b.ndim in (1, 2) and b.shape[0] == n, name, "b.shape", b.shape, f"it must be ({n},) or ({n}, k)")
    known = isinstance(trans, int | np.integer | str) and trans in _TRANSPOSES
    _require(known, name, "trans", trans, "it must be 0, 1, 2, 'N', 'T' or 'C'")
    if isinstance(a, np.ndarray) and not unit_diagonal and not a.diagonal().all():
        zero = a.diagonal().tolist().index(0)
        raise SingularError(name, f"a[{zero}, {zero}]", 0, "the matrix must not be singular")

    dtype = common_dtype(a, b, halves=False)
    triangle, order, lda = as_matrix(handle, converted(handle, a, dtype))
    flag, by_rows = _TRANSPOSES[trans], order == "T"
    uplo, diag = "L" if bool(lower) != by_rows else "U", "U" if unit_diagonal else "N"
    # BLAS sees a row-major a as its transpose. Then x is row-major too, and the system is solved from the right.
    x: Any = row_major(handle, b, dtype) if by_rows else row_major(handle, b.T, dtype).T
    unknowns, count = Strided.of(x).flat(), math.prod(b.shape[1:])
    if count == 1 and not (by_rows and flag == "C"):
        flag = {"N": "T", "T": "N"}[flag] if by_rows else flag
        blas.trsv(handle, uplo, flag, diag, n, triangle.flat(), lda, unknowns, 1)
    else:
        side, rows, cols = ("R", count, n) if by_rows else ("L", n, count)
        blas.trsm(handle, side, uplo, flag, diag, rows, cols, 1, triangle.flat(), lda, unknowns, max(rows, 1))
    return x  # type: ignore[no-any-return]


def _dot(handle: Handle, x: Operand, y: Operand, result: Operand) -> None:
    left, right = Strided.of(x), Strided.of(y)
    blas.dot(handle, x.size, left.flat(), left.strides[0], right.flat(), right.strides[0], result=result)


def _product_shape(a: Operand, b: Operand) -> tuple[int, ...]:
    for name, array in ("a", a), ("b", b):
        _require(array.ndim > 0, "matmul", f"{name}.shape", (), "it must have at least one axis")
    k = a.shape[-1]
    _require(b.shape[-2:][0] == k, "matmul", "b.shape", b.shape, f"a.shape = {a.shape} needs it to have {k} rows")
    try:
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    except ValueError:
        raise ArgumentError("matmul", "b.shape", b.shape, f"it must broadcast with a.shape = {a.shape}") from None
    rows = a.shape[-2:-1]  # a vector has none, on either side
    cols = b.shape[-1:] if b.ndim > 1 else ()
    return (*batch, *rows, *cols)


def _factors(alpha: Any, beta: Any) -> Factors:
    for name, value in ("alpha", alpha), ("beta", beta):
        is_scalar = (
            value.size == 1 if isinstance(value, np.ndarray | np.generic | DeviceArray) else isinstance(value, Number)
        )
        _require(is_scalar, "matmul", name, value, "it must be a number or a one-element array")
    return Factors(alpha, beta)


def _check_out(out: Operand, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    _require(out.shape == shape, "matmul", "out.shape", out.shape, f"the product's shape is {shape}")
    _require(_is_writable(out), "matmul", "out", "read-only", "it must be writable, and not broadcast")
    fits = not is_whole(out) and (out.dtype.kind == "c" or dtype.kind != "c")
    _require(fits, "matmul", "out.dtype", str(out.dtype), f"it must be able to hold a product of type {dtype}")


def _refuse_whole_numbers(function: str, name: str, first: Operand, second: Operand) -> None:
    """NumPy's product of these is exact, and a floating-point one might not be."""
    rule = "one factor must have a floating-point type; convert it with astype"
    _require(not (is_whole(first) and is_whole(second)), function, f"{name}.dtype", str(first.dtype), rule)


def _checked(function: str, handle: Handle | None, arrays: dict[str, Any]) -> Handle:
    """Refuses arrays that are not of one kind and context. Returns the handle to use."""
    (first_name, first), *_ = arrays.items()
    for name, array in arrays.items():
        kind = type(array).__name__
        is_array = isinstance(array, np.ndarray | DeviceArray)
        _require(is_array, function, f"type({name})", kind, "it must be a NumPy or pyopencl array")
        same_kind = isinstance(array, DeviceArray) == isinstance(first, DeviceArray)
        _require(same_kind, function, f"type({name})", kind, f"it must be of the same kind as {first_name}")
        check_dtype(function, name, array)
    if handle is None:
        handle = _handle_on(first.queue) if getattr(first, "queue", None) else default_handle()
    _require(isinstance(handle, Handle), function, "handle", handle, "it must be a blastrace.Handle")
    _require(not handle._closed, function, "handle", handle, str(handle._closed))
    for name, array in arrays.items():
        if isinstance(array, DeviceArray):
            _require(
                array.context == handle._context, function, f"{name}.context", "another", "it must be the handle's"
            )
            whole = not any(step % array.dtype.itemsize for step in (array.offset, *array.strides))
            _require(whole, function, f"{name}.strides", array.strides, "they and the offset must be whole elements")
    return handle


@lru_cache(maxsize=4)
def _handle_on(queue: cl.CommandQueue) -> Handle:
    """Device arrays are worked on in their own queue."""
    return Handle(queue)


def _require(holds: bool, function: str, argument: str, value: object, rule: str) -> None:
    if not holds:
        raise ArgumentError(function, argument, value, rule)


def _is_writable(out: Operand) -> bool:
    if isinstance(out, np.ndarray):
        return out.flags.writeable
    return not out.size or all(stride or length == 1 for length, stride in zip(out.shape, out.strides, strict=True))


def _may_overlap(out: Any, *arrays: Any) -> bool:
    if isinstance(out, np.ndarray):
        return any(np.may_share_memory(out, array) for array in arrays)
    return any(out.base_data == array.base_data for array in arrays)


def _returned(array: Operand) -> Any:
    return array[()] if isinstance(array, np.ndarray) and array.ndim == 0 else array
