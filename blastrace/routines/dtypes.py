"""The NumPy side of the element types. It stands apart so that reading a log imports no NumPy."""

from typing import Any

import ml_dtypes
import numpy as np

from blastrace.routines.types import TYPES

DTYPES: dict[str, np.dtype[Any]] = {
    name: np.dtype(getattr(ml_dtypes, kind.numpy_name, kind.numpy_name)) for name, kind in TYPES.items()
}
TYPE_NAMES: dict[np.dtype[Any], str] = {dtype: name for name, dtype in DTYPES.items()}
