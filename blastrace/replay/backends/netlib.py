"""Brings a call into the form that other BLAS libraries know: one problem at a time, one type, in place."""

from collections.abc import Iterator
from ctypes import Structure, c_double, c_float
from typing import Any

from blastrace.routines import ROUTINES, Call, validate
from blastrace.routines.errors import ArgumentError, UnsupportedError
from blastrace.routines.types import Number, is_complex
from blastrace.verify import Memory, gather, scatter


class _Complex64(Structure):
    _fields_ = (("real", c_float), ("imag", c_float))


class _Complex128(Structure):
    _fields_ = (("real", c_double), ("imag", c_double))


C_TYPES: dict[str, Any] = {"f32_r": c_float, "f64_r": c_double, "f32_c": _Complex64, "f64_c": _Complex128}


def c_scalar(type_name: str, value: Number) -> Any:
    return C_TYPES[type_name](value.real, value.imag) if is_complex(type_name) else C_TYPES[type_name](value)


def problems(call: Call, memory: Memory, library: str) -> Iterator[Call]:
    """The unbatched calls that do the work, with `netlib_params` as their arguments.

    Where Netlib overwrites an input that our routine keeps, that input is first copied to the output in `memory`.
    """
    routine, types = ROUTINES[call.routine.base.removesuffix("_ex")], call.precision.of
    fitting = (p for p in routine.precisions if all(p.of[name] == types[name] for name in p.of if name != "result"))
    precision = next(fitting, None)
    widened = precision is not None and precision.compute != call.precision.compute
    if precision is None or precision.types[0] not in C_TYPES or widened:
        raise UnsupportedError(f"{library} has no {call.name} for {', '.join(call.precision.types)}")
    if call.batch_count == 0:
        return
    aliases = call.routine.netlib_aliases
    for output in aliases.keys() & call.routine.operands:
        scatter(call, output, memory, gather(call, aliases[output], memory).copy())
    for index in range(call.batch_count):
        args = {**call.args, **{name: call.member(name, index) for name in call.routine.operands}}
        args |= {twin: args[name] for name, twin in aliases.items()}
        problem = Call(routine, precision, {name: args[name] for name in (*routine.params, *routine.operands)})
        if index == 0:
            _check_netlib_rules(problem, library)
        yield problem


def _check_netlib_rules(call: Call, library: str) -> None:
    """Netlib's stricter checks would end the process."""
    try:
        validate(call, netlib=True)
    except ArgumentError as error:
        raise UnsupportedError(f"{library} refuses it: {error}") from None
