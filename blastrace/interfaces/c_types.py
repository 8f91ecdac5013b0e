"""The element types that every BLAS library has, as ctypes knows them."""

from ctypes import Structure, c_double, c_float
from typing import Any

from blastrace.routines.types import Number, is_complex


class _Complex64(Structure):
    _fields_ = (("real", c_float), ("imag", c_float))


class _Complex128(Structure):
    _fields_ = (("real", c_double), ("imag", c_double))


C_TYPES: dict[str, Any] = {"f32_r": c_float, "f64_r": c_double, "f32_c": _Complex64, "f64_c": _Complex128}


def c_scalar(type_name: str, value: Number) -> Any:
    return C_TYPES[type_name](value.real, value.imag) if is_complex(type_name) else C_TYPES[type_name](value)
