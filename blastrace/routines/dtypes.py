"""The NumPy side of the element types. It stands apart so that reading a log imports no NumPy."""

from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from blastrace.routines.types import FP8, TYPES


class _Dtypes(dict[str, np.dtype[Any]]):
    def __missing__(self, type_name: str) -> np.dtype[Any]:
        if type_name in ("bf16_r", *FP8):
            import_module("ml_dtypes")  # registers them with NumPy, but takes half a second
        return self.setdefault(type_name, np.dtype(TYPES[type_name].numpy_name))


DTYPES = _Dtypes()


@cache
def type_name_of(dtype: np.dtype[Any]) -> str:
    """Empty for a dtype that BLAS does not have."""
    found = next((name for name, kind in TYPES.items() if kind.numpy_name == dtype.name), "")
    return found if dtype.isnative and found not in FP8 else ""
