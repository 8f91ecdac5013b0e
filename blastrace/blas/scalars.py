"""Scalar arguments that lie on the host."""

from collections.abc import Callable
from ctypes import c_float
from typing import Any

import numpy as np

from blastrace.routines.errors import ArgumentError
from blastrace.routines.types import Number, cast, is_complex, is_integer


def converter(routine: str, name: str, type_name: str) -> Callable[[Any], Number]:
    """A function that checks the argument and rounds it to its type."""

    def convert(given: Any) -> Number:
        if type(given) is float:  # the common cases, quickly
            if type_name == "f32_r":
                return c_float(given).value
            if type_name == "f64_r":
                return given
        value = given.item() if isinstance(given, np.ndarray | np.generic) and given.size == 1 else given
        try:
            number = complex(None if isinstance(value, str | bytes | np.ndarray) else value)  # type: ignore[arg-type]
        except (TypeError, OverflowError):
            raise ArgumentError(routine, name, given, "it must be a number or a one-element array") from None
        if number.imag != 0 and not is_complex(type_name):
            raise ArgumentError(routine, name, given, f"it must be real, of type {type_name}")
        rounded = cast(type_name, number)
        if is_integer(type_name) and rounded != number:
            raise ArgumentError(routine, name, given, f"it must be an integer that fits {type_name}")
        return rounded

    return convert
