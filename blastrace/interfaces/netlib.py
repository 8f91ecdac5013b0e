"""Netlib's form of a routine, which other interfaces start from: one problem of one type, computed in place."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from blastrace.routines import ROUTINES, Call, Precision, Routine, validate
from blastrace.routines.errors import ArgumentError, UnsupportedError

STANDARD: list[tuple[Routine, Precision]] = [
    (routine, precision) for routine in ROUTINES.values() for precision in routine.precisions if precision.netlib
]
_TYPES = ("f32_r", "f64_r", "f32_c", "f64_c")


@cache
def aliases(routine: Routine) -> dict[str, str]:
    """The parameters of an output that Netlib lacks, each with that of the input which it overwrites instead."""
    found = dict(routine.in_place)
    for output, overwritten in routine.in_place.items():
        found |= {name: routine.owned(overwritten)[role] for role, name in routine.owned(output).items()}
    return found


@cache
def params(routine: Routine) -> tuple[str, ...]:
    return tuple(name for name in routine.params if name not in aliases(routine))


def with_outputs(routine: Routine, fields: Mapping[str, Any]) -> dict[str, Any]:
    """From the fields of Netlib's form to ours. Fields that name an output already stay as they are."""
    if fields.keys() & aliases(routine).keys():
        return dict(fields)
    return {**fields, **{name: fields[source] for name, source in aliases(routine).items() if source in fields}}


def form_of(call: Call, library: str) -> tuple[Routine, Precision]:
    """The unbatched routine of one type that does the work."""
    if call.routine.lapack:
        raise UnsupportedError(f"{library} has no LAPACK routine, such as {call.name}")
    routine, types = ROUTINES[call.routine.base.removesuffix("_ex")], call.precision.of
    passed = [*routine.scalars, *(name for name in routine.operands if name != routine.result)]
    precision = next(
        (each for each in routine.precisions if all(each.of[name] == types[name] for name in passed)), None
    )
    if precision is None or precision.types[0] not in _TYPES or precision.compute != call.precision.compute:
        raise UnsupportedError(f"{library} has no {call.name} for {', '.join(call.precision.types)}")
    return routine, precision


def problems(call: Call, library: str) -> Iterator[Call]:
    """The unbatched calls that do the work. They expect an input that Netlib overwrites to lie in its output."""
    routine, precision = form_of(call, library)
    for index in range(call.batch_count):
        args = {**call.args, **{name: call.member(name, index) for name in call.routine.operands}}
        args |= {source: args[name] for name, source in aliases(call.routine).items()}
        problem = Call(routine, precision, {name: args[name] for name in (*routine.params, *routine.operands)})
        if index == 0:
            try:
                validate(problem, netlib=True)  # its stricter checks would end the process
            except ArgumentError as error:
                raise UnsupportedError(f"{library} refuses it: {error}") from None
        yield problem
