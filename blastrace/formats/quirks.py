"""Where rocBLAS's logs depart from the order and the names that a routine's description gives."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from blastrace.routines import Precision, Role, Routine


class Quirks(NamedTuple):
    # What we write too.
    flags: Mapping[str, str] = {}  # the bench flag and profile key that an argument borrows
    keys: Mapping[str, str] = {}  # profile keys in another case
    moved: tuple[str, str] | None = None  # bench lines and profiles put the first argument before the second
    type_flags: tuple[str, ...] = ("a_type", "b_type", "c_type")  # for a precision that has several types
    types_last: bool = False  # a bench line ends in its types, which are one -r if all are equal
    profiled_scalars: bool = False
    # What we write too, in device pointer mode.
    device_bench: bool = True
    device_drops: str = ""  # the argument that the trace lacks
    device_alpha_zero: tuple[str, ...] = ()  # alpha is logged as 0 if one of these sizes is 0
    # What we only read.
    bench_repairs: bool = False  # rocblas-bench raises leading dimensions and strides that are given too small
    traces: tuple[str, ...] = ()  # other field orders; "-" is a field to skip, and "~x" stands for all fields but x
    traced_twice: bool = False  # a line in one of `traces` is followed by a regular one for the same call
    was_in_place: bool = False  # old logs lack C, since the result went to B
    unbenched: str = ""  # an argument that bench lines lack
    misbenched: str = ""  # an argument whose value has been wrong in bench lines
    misnames: tuple[str, ...] = ()  # other routines that have been logged under this name
    absent: bool = False  # rocBLAS does not have the routine


_LOWER_SIZES = {"m": "m", "n": "n"}
_GEMM = Quirks(profiled_scalars=True, bench_repairs=True, device_alpha_zero=("k",))
_ROTATION = {"c": "alpha", "s": "beta"}  # only native bench lines have them
_ROTMG_STRIDES = dict(zip(("d1", "d2", "param", "x1", "y1"), "abcxy", strict=True))

# An entry under an unbatched name also holds for the batched forms, unless they have their own.
# fmt: off
_QUIRKS = {
    "axpy": Quirks(misbenched="incy"),
    "axpy_ex": Quirks(device_bench=False, device_drops="alpha", traces=("~alpha",)),
    "axpy_batched_ex": Quirks(traces=("~alpha",)),
    "axpy_strided_batched_ex": Quirks(traces=("~alpha ~stride_x ~stride_y",)),
    **dict.fromkeys(("axpby", "dsdot", "sdsdot"), Quirks(absent=True)),
    "nrm2_ex": Quirks(types_last=True),
    "nrm2_batched_ex": Quirks(types_last=True, traces=("n x x_type incx result_type batch_count execution_type",)),
    "nrm2_strided_batched_ex": Quirks(
        types_last=True, traces=("n x x_type incx stride_x result_type batch_count execution_type",)),
    "scal_ex": Quirks(types_last=True, traces=("~alpha",)),
    "rot": Quirks(flags=_ROTATION, misnames=("rot_strided_batched", "rot_batched")),
    "rotg_strided_batched": Quirks(
        flags={"stride_s": "stride_d"}, traces=("~stride_a ~stride_b ~stride_c ~stride_s",)),
    "rotm_strided_batched": Quirks(
        flags={"stride_param": "stride_c"}, traces=("~stride_param",), unbenched="stride_param"),
    "rotmg_strided_batched": Quirks(
        flags={f"stride_{name}": f"stride_{letter}" for name, letter in _ROTMG_STRIDES.items()},
        traces=("~stride_param",)),
    "gemv": Quirks(type_flags=("a_type", "c_type", "compute_type")),
    "her_batched": Quirks(traces=("uplo n alpha - x incx a lda",), traced_twice=True),
    "her2_batched": Quirks(traces=("uplo n alpha - x incx y incy a lda",)),
    "hpr_batched": Quirks(traces=("uplo n alpha - x incx a",)),
    "hpr_strided_batched": Quirks(traces=("~stride_a",)),
    "hpr2_batched": Quirks(traces=("uplo n alpha - x incx y incy a",)),
    "hpr2_strided_batched": Quirks(traces=("~stride_a",)),
    "spr_batched": Quirks(traces=("uplo n alpha - x incx a",)),
    "spr_strided_batched": Quirks(traces=("~stride_a",)),
    "spr2_batched": Quirks(traces=("uplo n alpha - x incx y incy a",)),
    "syr_batched": Quirks(traces=("~batch_count",)),
    "syr_strided_batched": Quirks(traces=("~stride_x ~stride_a",)),
    "syr2": Quirks(moved=("lda", "incx")),
    "syr2_batched": Quirks(moved=("lda", "incx"), traces=("uplo n alpha - x incx y incy a lda",)),
    "tbmv": Quirks(keys={"k": "k"}),
    "tpmv_strided_batched": Quirks(traces=("uplo transa diag n a x incx stride_a - stride_x batch_count",)),
    "trmv_strided_batched": Quirks(traces=("uplo transa diag n a lda x incx stride_a - stride_x batch_count",)),
    **dict.fromkeys(("tbsv", "tpsv", "trsv"), Quirks(device_bench=False)),
    **{f"{name}_{form}": Quirks() for name in ("tbsv", "tpsv", "trsv") for form in ("batched", "strided_batched")},
    "gemm": _GEMM,
    "gemm_ex": _GEMM,
    **dict.fromkeys(("syr2k", "her2k", "syrkx", "herkx"), Quirks(device_alpha_zero=("k",))),
    "trmm": Quirks(
        keys={"transa": "transa", **_LOWER_SIZES}, device_alpha_zero=("m", "n"), traces=("~c ~ldc ~stride_c",),
        was_in_place=True),
    "trsm": Quirks(keys=_LOWER_SIZES),
}
# fmt: on


@cache
def quirks(routine: Routine) -> Quirks:
    return _QUIRKS.get(routine.name, _QUIRKS.get(routine.base, Quirks()))


@cache
def options(routine: Routine) -> dict[str, str]:
    """The arguments that bench lines and profiles hold, in their order, each with the option that holds it."""
    names = [name for name in routine.params if name not in routine.operands]
    if moved := quirks(routine).moved:
        names.remove(moved[0])
        names.insert(names.index(moved[1]), moved[0])
    types = routine.type_params
    borrowed = {name: f"{letter}_type" for name, letter in zip(types[:-1], "abcd", strict=False)}
    borrowed |= dict.fromkeys(types[-1:], "compute_type") | dict(quirks(routine).flags)
    return {name: borrowed.get(name, name) for name in names}


def type_options(routine: Routine, precision: Precision) -> dict[str, str]:
    """The bench options that name a precision, where the routine has no type arguments to do it."""
    if routine.type_params:
        return {}
    if len(precision.types) == 1:
        return {"precision": precision.types[0]}
    flags = quirks(routine).type_flags
    types = (*precision.types, precision.compute) if "compute_type" in flags else precision.types
    return dict(zip(flags, types, strict=False))


def opaque_scalars(routine: Routine) -> tuple[str, ...]:
    """Those that rocBLAS takes for operands, and so logs as addresses or not at all."""
    return tuple(name for name in routine.named(Role.SCALAR) if name in quirks(routine).flags)
