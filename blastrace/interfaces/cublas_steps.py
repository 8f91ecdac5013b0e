"""How to make a call through cuBLAS: the functions to call and their arguments, for the backend and for reproduce.c."""

import struct
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from blastrace.interfaces import cublas, cublaslt
from blastrace.interfaces.cublas_functions import (
    COMPUTE_TYPES,
    DATA_TYPES,
    DEFAULT_ALGORITHM,
    DISALLOW_REDUCED_SUMS,
    FLAGS,
    CublasFunction,
    functions,
)
from blastrace.interfaces.device import PART_FORMATS
from blastrace.routines import ROUTINES, Call, Ref, Role, Routine, Terms
from blastrace.routines.errors import UnsupportedError
from blastrace.routines.terms import FULL, NONE
from blastrace.routines.types import FP8, is_complex, real_of

WORKSPACE_BYTES = 2**25
_DATA_NUMBERS = {cublas.data_type(name): number for number, name in DATA_TYPES.items()}
_COMPUTE_NUMBERS = {name: number for number, name in COMPUTE_TYPES.items()}
_COMPUTE_NAMES = {"f16_r": "16F", "f32_r": "32F", "f64_r": "64F", "i32_r": "32I"}
_FAST_NAMES = {"tf32": "32F_FAST_TF32", "f16": "32F_FAST_16F", "bf16": "32F_FAST_16BF"}
_MATH_MODES = {"tf32": 3, "f16": 1}
_EPILOGUE_NUMBERS = {cublas.epilogue(name): number for number, name in cublaslt.EPILOGUES.items()}


class Integer(NamedTuple):
    value: int
    name: str


class Constant(NamedTuple):
    """It is passed by address."""

    values: tuple[float, ...]
    format: str  # of each, as `struct` has it
    name: str


class Handle(NamedTuple):
    """Or a descriptor. The step that makes it is passed its address."""

    name: str
    is_made: bool = False


class Pointers(NamedTuple):
    """To an operand in the device's memory: one, or the address of an array of them."""

    operand: str
    places: tuple[Ref, ...]
    array_on: str = ""  # "host" or "device"


class Workspace(NamedTuple):
    """WORKSPACE_BYTES of the device's memory."""


Argument = Integer | Constant | Handle | Pointers | Workspace


class Step(NamedTuple):
    symbol: str
    arguments: list[Argument]


class Steps(NamedTuple):
    handle: Step  # makes the library's handle, which may serve many calls
    before: list[Step]
    work: list[Step]
    after: list[Step]


def as_run(call: Call) -> Call:
    """On those of its terms that cuBLAS can be asked for."""
    if not call.routine.compute_bound:
        return call.on_terms(None)
    terms = (call.mode.terms or Terms())._replace(algorithm=None)
    if call.unmodelled or terms.epilogue not in _EPILOGUE_NUMBERS:
        terms = terms._replace(epilogue=NONE, scales=NONE)
    is_fast = terms.sums == "fast" and call.precision.types[0] in FP8
    offered = _FAST_NAMES if call.routine.type_params else _MATH_MODES
    return call.on_terms(
        terms._replace(
            precision=terms.precision if terms.precision in offered else FULL,
            sums="fast" if is_fast else cublas.sums(call, may_be_reduced=terms.sums != FULL),
        )
    )


def steps_for(call: Call, interface: str) -> Steps:
    """Of a call whose operands have places. Raises UnsupportedError."""
    if _needs_lt(call, interface):
        return _through_lt(call)
    problems = [call] if _function_for(call) else list(_members(call))
    terms, handle = call.mode.terms or Terms(), Handle("handle")
    math_mode = _MATH_MODES.get(terms.precision, 0) | DISALLOW_REDUCED_SUMS * (terms.sums == FULL)
    on_device = any(operand.storage == "cells" for operand in call.routine.operands.values())  # those have no scalars
    before = [
        Step("cublasSetMathMode", [handle, Integer(math_mode, "math_mode")]),
        Step("cublasSetPointerMode_v2", [handle, Integer(on_device, "pointer_mode")]),
    ]
    create = Step("cublasCreate_v2", [handle._replace(is_made=True)])
    return Steps(create, before, [*map(_step, problems)], [])


def overwrites_c(call: Call, interface: str) -> bool:
    """GemmEx has no D, so C must first be copied to ours."""
    return bool(call.routine.type_params) and not _needs_lt(call, interface)


def _needs_lt(call: Call, interface: str) -> bool:
    return bool(call.routine.unfused) or (interface == "cublaslt" and call.routine.takes_fused_steps)


def lacks(call: Call) -> str | None:
    if call.routine.unfused or _function_for(call) or ((single := _single(call)) and _function_for(single)):
        return None
    return f"cuBLAS has no {call.name} for {', '.join(call.precision.types)}"


@cache
def _functions_of(routine: Routine, name: str) -> list[CublasFunction]:
    plain = (each for each in functions() if not each.implied and "3m" not in each.symbol)
    return [each for each in plain if (each.routine, each.precision.name) == (routine, name)]


def _function_for(call: Call) -> CublasFunction | None:
    routine = call.routine
    if routine.type_params and any(call.precision.of[name] != call.precision.types[-1] for name in routine.scalars):
        return None  # its scalars are always of the type that it computes in
    integers = [call.args[name] or 0 for name in routine.named(Role.SIZE, Role.LEADING, Role.INCREMENT)]
    wide = max(map(abs, integers), default=0) >= 2**31 or call.precision.of.get(routine.result or "") == "i64_r"
    return next((each for each in _functions_of(routine, call.name) if each.wide == wide), None)


def _single(call: Call) -> Call | None:
    """Its unbatched form, if that has its types."""
    if call.routine.lapack:
        return None
    routine = ROUTINES[call.routine.base]
    if routine.type_params:
        precision = routine.precision(call.precision.types)
    else:
        precision = next((each for each in routine.precisions if each.of == call.precision.of), None)
    return Call(routine, precision, call.args).on_terms(call.mode.terms) if precision else None


def _members(call: Call) -> Iterator[Call]:
    single = _single(call)
    if single is None:
        raise UnsupportedError(lacks(call))
    for index in range(call.batch_count):
        places = {name: call.member(name, index) for name in call.routine.operands}
        yield single._replace(args={name: call.args[name] for name in single.routine.params} | places)


def _step(call: Call) -> Step:
    function = _function_for(call)
    if function is None:
        raise UnsupportedError(lacks(call))
    outputs = {source: name for name, source in function.aliases.items()}
    return Step(function.symbol, [_argument(call, outputs.get(name, name)) for name in function.arguments])


def _argument(call: Call, name: str) -> Argument:
    if name == "handle":
        return Handle(name)
    value = call.args[name]
    match call.routine.roles.get(name, Role.OPERAND):
        case Role.OPERAND if call.routine.batching == "batched":
            return Pointers(name, tuple(call.member(name, index) for index in range(call.batch_count)), "device")
        case Role.OPERAND:
            return Pointers(name, (value,))
        case Role.SCALAR:
            type_name = call.precision.of[name]
            parts = (value.real, value.imag) if is_complex(type_name) else (value,)
            return Constant(parts, PART_FORMATS[real_of(type_name)], name)
        case Role.FLAG:
            return Integer(FLAGS[name].index(value), f"{name}={value}")
        case Role.TYPE if name == "compute_type":
            return _compute_type(call)
        case Role.TYPE:
            return Integer(_DATA_NUMBERS[value], value)
        case Role.OPTION:
            return Integer(DEFAULT_ALGORITHM, name)
    return Integer(value, name)


def _compute_type(call: Call) -> Integer:
    precision = (call.mode.terms or Terms()).precision
    name = "COMPUTE_" + _FAST_NAMES.get(precision, _COMPUTE_NAMES[real_of(call.args["compute_type"])])
    return Integer(_COMPUTE_NUMBERS[name], name)


def _through_lt(call: Call) -> Steps:
    """One descriptor holds one scale for a whole batch, so members with scales of their own run apart."""
    has_scales = any(name.endswith("_scale") for name in call.routine.operands)
    problems = list(_members(call)) if has_scales or call.routine.batching == "batched" else [call]
    before, work, after = list[Step](), list[Step](), list[Step]()
    for index, problem in enumerate(problems):
        suffix = str(index) if len(problems) > 1 else ""
        matmul, layouts = Handle("matmul" + suffix), {name: Handle(f"{name}_layout{suffix}") for name in "abcd"}
        before += _matmul_descriptor(problem, matmul)
        before += [step for name, layout in layouts.items() for step in _layout_descriptor(problem, name, layout)]
        work.append(_matmul(problem, matmul, layouts))
        after += [Step("cublasLtMatrixLayoutDestroy", [layout]) for layout in layouts.values()]
        after.append(Step("cublasLtMatmulDescDestroy", [matmul]))
    return Steps(Step("cublasLtCreate", [Handle("lt", is_made=True)]), before, work, after)


def _setting(symbol: str, descriptor: Handle, name: str, attribute: tuple[int, str], value: int | Pointers) -> Step:
    number, format = attribute
    given = Constant((value,), format, "value") if isinstance(value, int) else value
    return Step(symbol, [descriptor, Integer(number, name), given, Integer(struct.calcsize(format), "bytes")])


def _matmul_descriptor(call: Call, matmul: Handle) -> Iterator[Step]:
    terms, scale_type = call.mode.terms or Terms(), call.precision.of["alpha"]
    made = matmul._replace(is_made=True)
    yield Step("cublasLtMatmulDescCreate", [made, _compute_type(call), Integer(_DATA_NUMBERS[scale_type], scale_type)])
    settings: dict[str, int | Pointers] = {name: FLAGS[name].index(call.args[name]) for name in ("transa", "transb")}
    settings |= {"epilogue": _EPILOGUE_NUMBERS[terms.epilogue], "fast_sums": int(terms.sums == "fast")}
    for name in filter(lambda name: name not in call.routine.parameters, call.routine.operands):
        settings[name] = Pointers(name, (call.args[name],), "host")
    if "bias" in settings and call.batch_count > 1:
        settings["stride_bias"] = call.stride("bias")
    for name, value in settings.items():
        yield _setting("cublasLtMatmulDescSetAttribute", matmul, name, cublaslt.MATMUL_ATTRIBUTES[name], value)


def _layout_descriptor(call: Call, operand: str, layout: Handle) -> Iterator[Step]:
    rows, cols = call.layout(operand)[:2]
    sizes = [Integer(rows, "rows"), Integer(cols, "columns"), _argument(call, f"ld{operand}")]
    yield Step(
        "cublasLtMatrixLayoutCreate", [layout._replace(is_made=True), _argument(call, f"{operand}_type"), *sizes]
    )
    batch = {"batch_count": call.batch_count, "stride": call.stride(operand)} if call.batch_count > 1 else {}
    for name, value in batch.items():
        yield _setting("cublasLtMatrixLayoutSetAttribute", layout, name, cublaslt.LAYOUT_ATTRIBUTES[name], value)


def _matmul(call: Call, matmul: Handle, layouts: dict[str, Handle]) -> Step:
    """Without a workspace it cannot split a sum, and so cannot add the pieces in the output's type."""
    must_not_split = (call.mode.terms or Terms()).sums == FULL != cublas.output_sums(call)
    size = 0 if must_not_split and call.precision.types[0] not in FP8 else WORKSPACE_BYTES
    alpha, beta = (_argument(call, name) for name in ("alpha", "beta"))
    a, b, c, d = ([_argument(call, name), layout] for name, layout in layouts.items())
    rest: list[Argument] = [Integer(0, "algorithm"), Workspace(), Integer(size, "bytes"), Integer(0, "stream")]
    return Step(cublaslt.MATMUL.symbol, [Handle("lt"), matmul, alpha, *a, *b, beta, *c, *d, *rest])
