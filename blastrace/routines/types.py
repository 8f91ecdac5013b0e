"""Element types, known everywhere by rocBLAS's names, such as "f32_r"."""

import math
import struct
from typing import NamedTuple

Number = int | float | complex


class DataType(NamedTuple):
    numpy_name: str
    size: int
    real: str  # the type of one component
    roundoff: float  # the largest relative error of one rounding
    smallest_normal: float
    largest: float


TYPES = {
    "f16_r": DataType("float16", 2, "f16_r", 2.0**-11, 2.0**-14, 65504.0),
    "bf16_r": DataType("bfloat16", 2, "bf16_r", 2.0**-8, 2.0**-126, (2 - 2.0**-7) * 2.0**127),
    "f32_r": DataType("float32", 4, "f32_r", 2.0**-24, 2.0**-126, (2 - 2.0**-23) * 2.0**127),
    "f64_r": DataType("float64", 8, "f64_r", 2.0**-53, 2.0**-1022, (2 - 2.0**-52) * 2.0**1023),
    "f32_c": DataType("complex64", 8, "f32_r", 2.0**-24, 2.0**-126, (2 - 2.0**-23) * 2.0**127),
    "f64_c": DataType("complex128", 16, "f64_r", 2.0**-53, 2.0**-1022, (2 - 2.0**-52) * 2.0**1023),
    "i8_r": DataType("int8", 1, "i8_r", 0.0, 0.0, 2**7 - 1),
    "i32_r": DataType("int32", 4, "i32_r", 0.0, 0.0, 2**31 - 1),
    "i64_r": DataType("int64", 8, "i64_r", 0.0, 0.0, 2**63 - 1),
    # Only cuBLASLt has these.
    "f8_r": DataType("float8_e4m3fn", 1, "f8_r", 2.0**-4, 2.0**-6, 448.0),
    "bf8_r": DataType("float8_e5m2", 1, "bf8_r", 2.0**-3, 2.0**-14, 57344.0),
}
FP8 = ("f8_r", "bf8_r")

LETTERS = {"h": "f16_r", "bf": "bf16_r", "s": "f32_r", "d": "f64_r", "c": "f32_c", "z": "f64_c"}

_SINGLE = struct.Struct("f")
_HALF = struct.Struct("e")


def is_complex(type_name: str) -> bool:
    return type_name.endswith("_c")


def is_integer(type_name: str) -> bool:
    return type_name.startswith(("i", "u"))


def real_of(type_name: str) -> str:
    return type_name.replace("_c", "_r")


def cast(type_name: str, value: Number) -> Number:
    """The value that C's conversion to this type gives. A real type drops the imaginary part."""
    if is_complex(type_name):
        part = real_of(type_name)
        return complex(cast(part, value.real), cast(part, value.imag))
    if is_integer(type_name):
        limit = TYPES.get(type_name, TYPES["i32_r"]).largest
        return 0 if math.isnan(value.real) else int(min(max(value.real, -limit - 1), limit))
    return _round(type_name, float(value.real))


def _round(type_name: str, value: float) -> float:
    if type_name == "f64_r" or not math.isfinite(value):
        return value
    if type_name == "bf16_r" and abs(value) < 2.0**128:
        step = 2.0 ** (max(math.frexp(value)[1], -125) - 8)
        value = math.copysign(round(value / step) * step, value)
    packer = _HALF if type_name == "f16_r" else _SINGLE
    try:
        return float(packer.unpack(packer.pack(value))[0])
    except OverflowError:
        return math.copysign(math.inf, value)
