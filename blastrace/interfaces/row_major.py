"""The column-major call that a row-major call equals: the one on the transposes of its matrices."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from blastrace.routines import Call, Precision, Routine
from blastrace.routines.types import is_complex

_OPPOSITES = {"uplo": {"U": "L", "L": "U"}, "side": {"L": "R", "R": "L"}}


@cache
def exchanges(routine: Routine) -> dict[str, str]:
    """The parameters that trade places. The sizes of a rectangle do, and so do two factors of the same kind."""
    operands = routine.operands
    pairs = [("m", "n"), ("kl", "ku")]
    factors = [name for name, operand in operands.items() if operand.factor == "alpha" and not operand.writes]
    if len(factors) == 2 and len({(operands[name].storage, operands[name].structure) for name in factors}) == 1:
        first, second = factors
        pairs += [(first, second), ("transa", "transb")]
        pairs += [(name, routine.owned(second)[role]) for role, name in routine.owned(first).items()]
    return {a: b for pair in pairs if set(pair) <= set(routine.params) for a, b in (pair, pair[::-1])}


def column_major(routine: Routine, args: Mapping[str, Any]) -> dict[str, Any]:
    """`args` may hold texts for values, and may lack the operands."""
    exchanged = exchanges(routine)
    args = {name: args[exchanged.get(name, name)] for name in args}
    opposites = dict(_OPPOSITES)
    # Transposing a whole product of matrices leaves each factor's flag as it was. Elsewhere only A is transposed.
    if "transa" in args and not args.keys() & {"transb", "side"}:
        opposites["transa"] = {"N": routine.parameters["transa"].complex_letters[1], "T": "N", "C": "N"}
    return args | {name: letters.get(args[name], args[name]) for name, letters in opposites.items() if name in args}


def row_major_call(call: Call) -> tuple[Call, tuple[str, ...]]:
    """The row-major call that equals an unbatched column-major one, and which of its operands must be conjugated."""
    routine, precision = call.routine, call.precision
    args = column_major(routine, call.args)
    names = (*conjugated(routine, precision, call.args), *conjugated(routine, precision, args))
    return call._replace(args=args), tuple(dict.fromkeys(names))


def has_row_major_form(problem: Call) -> bool:
    """Not if an input that must be conjugated may overlap an operand that must not."""
    _, conjugated = row_major_call(problem)
    buffers = {problem.args[name].buffer for name in conjugated}
    return not any(problem.args[name].buffer in buffers for name in problem.routine.operands if name not in conjugated)


def conjugated(routine: Routine, precision: Precision, args: Mapping[str, Any]) -> tuple[str, ...]:
    """The inputs that the column-major call must be given conjugated, since no flag conjugates without transposing."""
    vectors = tuple(name for name, operand in routine.operands.items() if not operand.is_matrix)
    if not vectors or not is_complex(precision.compute):
        return ()
    if routine.conjugate_outer:
        return vectors
    return tuple(
        name
        for name, operand in routine.operands.items()
        if operand.is_matrix and (operand.structure == "hermitian" or args.get("transa") == "C")
    )
