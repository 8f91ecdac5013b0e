"""The column-major call that a row-major call equals: the one on the transposes of its matrices."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from blastrace.routines import Precision, Routine
from blastrace.routines.types import is_complex

_OPPOSITES = {"uplo": {"U": "L", "L": "U"}, "side": {"L": "R", "R": "L"}}


@cache
def exchanges(routine: Routine) -> dict[str, str]:
    """The parameters that trade places. The sizes of a rectangle do, and so do two factors of the same kind."""
    operands = routine.operands
    pairs = [("m", "n"), ("kl", "ku"), ("transa", "transb")]
    factors = [name for name, operand in operands.items() if operand.factor == "alpha" and not operand.writes]
    if len(factors) == 2 and len({(operands[name].storage, operands[name].structure) for name in factors}) == 1:
        first, second = factors
        pairs += [(first, second), (str(operands[first].step), str(operands[second].step))]
    return {a: b for pair in pairs if set(pair) <= set(routine.params) for a, b in (pair, pair[::-1])}


def column_major(routine: Routine, args: Mapping[str, Any]) -> dict[str, Any]:
    exchanged = exchanges(routine)
    args = {name: args[exchanged.get(name, name)] for name in args}
    opposites = dict(_OPPOSITES)
    # Transposing a whole product of matrices leaves each factor's flag as it was. Elsewhere only A is transposed.
    if not args.keys() & {"transb", "side"}:
        opposites["transa"] = {"N": routine.complex_transposes[1], "T": "N", "C": "N"}
    return args | {name: letters.get(args[name], args[name]) for name, letters in opposites.items() if name in args}


def conjugated(routine: Routine, precision: Precision, args: Mapping[str, Any]) -> tuple[str, ...]:
    """The inputs that the column-major call must be given conjugated, since no flag conjugates without transposing."""
    if routine.level != 2 or not is_complex(precision.compute):
        return ()
    matrix = routine.operands["a"]
    if matrix.writes:
        return tuple(name for name in routine.operands if name != "a") if "^H" in routine.summary else ()
    return ("a",) if matrix.structure == "hermitian" or args.get("transa") == "C" else ()
