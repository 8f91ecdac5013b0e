"""Copies a matrix into another type, for the array functions. Its source may have a type that BLAS lacks."""

from typing import Any

import numpy as np
from pyopencl.tools import dtype_to_ctype

from blastrace.kernels.mappings.grain import Grain
from blastrace.kernels.runtime.plan import Plan, View, pieces
from blastrace.routines.errors import UnsupportedError

_SPAN = 4096


def convert(plan: Plan, source: View, dtype: np.dtype[Any], target: View) -> None:
    """target = source, whose elements have this dtype."""
    if not plan.device.has_fp64 and "f64" in (source.type[:3], target.type[:3]):
        raise UnsupportedError(f"converting {dtype} needs fp64 here, which the device {plan.device.name} lacks")
    if abs(target.layout.col_stride) < abs(target.layout.row_stride) or target.rows == 1:
        source, target = source.transposed(), target.transposed()
    group = Grain.of(plan).group
    macros: dict[str, str | int] = {"GROUP": group, "SPAN": _SPAN}
    if source.type not in ("f16_r", "bf16_r"):
        part = np.empty(0, np.uint8 if dtype.kind == "b" else dtype).real.dtype
        macros |= {"PART": dtype_to_ctype(part), "SOURCE_PARTS": dtype.itemsize // part.itemsize}
        source = source._replace(type=plan.compute)
    program = plan.program("convert.cl", source=source, target=target, **macros)
    groups = (pieces(target.rows, _SPAN), target.cols, plan.batch_count)
    plan.launch(program, "convert", groups, (group, 1, 1), source, target)
