"""The dtype in which an array function works, by NumPy's rules."""

from typing import Any

import numpy as np

from blastrace.blas.handle import Handle
from blastrace.blas.operands import DeviceArray, Operand
from blastrace.blas.strided import row_major
from blastrace.routines.errors import ArgumentError

_FULL = tuple(map(np.dtype, (np.float32, np.float64, np.complex64, np.complex128)))


def is_whole(array: Operand) -> bool:
    return array.dtype.kind in "biu"


def common_dtype(*arrays: Operand, halves: bool = True) -> np.dtype[Any]:
    """The narrowest floating-point dtype that holds the values of all. Whole numbers alone make float64."""
    if all(map(is_whole, arrays)):
        return np.dtype(np.float64)
    dtypes = [array.dtype for array in arrays]
    narrow = [dtype.newbyteorder("=") for dtype in dtypes if halves and _is_half(dtype)]
    return next(wide for wide in (*narrow, *_FULL) if all(np.can_cast(dtype, wide) for dtype in dtypes))


def check_dtype(function: str, name: str, array: Operand) -> None:
    dtype = array.dtype
    if not (dtype.kind in "biufc" and np.can_cast(dtype, np.complex128)) and not _is_half(dtype):
        rule = "it must be a boolean, integer, floating-point or complex type of at most double precision"
        raise ArgumentError(function, f"{name}.dtype", str(dtype), rule)
    if isinstance(array, DeviceArray) and not dtype.isnative:
        raise ArgumentError(function, f"{name}.dtype", str(dtype), "a device array must have the host's byte order")


def converted(handle: Handle, array: Operand, dtype: np.dtype[Any]) -> Operand:
    """The array itself, if it has that dtype."""
    return array if array.dtype == dtype else row_major(handle, array, dtype)


def _is_half(dtype: np.dtype[Any]) -> bool:
    return dtype.name in ("float16", "bfloat16")
