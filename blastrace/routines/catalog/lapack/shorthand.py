"""What the descriptions of LAPACK's routines share."""

from collections.abc import Callable, Mapping
from typing import Any

from blastrace.routines.operand import Operand, cells, matrix, square
from blastrace.routines.parameters import SIZE, Parameter, Role, flag
from blastrace.routines.precision import typed
from blastrace.routines.routine import Routine, describe
from blastrace.routines.sizes import Choice, Size, greatest, least, minus
from blastrace.routines.workspace import Workspace

FEWER, MORE = least("m", "n"), greatest("m", "n")
_BY_INDEX, _BY_VALUE = Choice("range", "I", 1), Choice("range", "V", 1)
_REAL = "rcond vl vu abstol"  # the scalars
_PARAMETERS = {
    **dict.fromkeys(("m", "n", "k", "kl", "ku", "nrhs"), SIZE),
    **dict.fromkeys(("jobz", "jobvl", "jobvr", "jobvs"), flag("VN")),
    **dict.fromkeys(("jobu", "jobvt"), flag("SAON")),
    "trans": flag("NTC"),
    "range": flag("AVI"),
    "sort": flag("NS"),
    "itype": Parameter(Role.INDEX, lowest=1, highest=3),
    "il": Parameter(Role.INDEX, used=_BY_INDEX, lowest=1, highest=greatest("n", 1)),
    "iu": Parameter(Role.INDEX, used=_BY_INDEX, lowest=least("n", "il"), highest="n"),
    "vl": Parameter(Role.SCALAR, 0.0, used=_BY_VALUE),
    "vu": Parameter(Role.SCALAR, 1.0, used=_BY_VALUE),
    "abstol": Parameter(Role.SCALAR, 0.0),
    "rcond": Parameter(Role.SCALAR, -1.0),
}


def describe_lapack(
    family: str,
    name: str,
    letters: str,
    summary: str,
    params: str,
    operands: Mapping[str, Operand],
    flops: Callable[[Any], float],
    workspace: Workspace | None = None,
    declared: Mapping[str, Parameter] | None = None,
    **traits: Any,
) -> Routine:
    """An operand's name hides a parameter's: `m` may be the count of eigenvalues that were found."""
    operands = {**operands, "info": cells().written().holding("i32_r").as_result()}
    parameters = {key: each for key, each in {**_PARAMETERS, **(declared or {})}.items() if key not in operands}
    real = [key for key in _REAL.split() if key in parameters and key in params.split()]
    real += [key for key, operand in operands.items() if operand.is_real]
    typings = typed("{}" + name, letters, netlib="", real=" ".join(real))
    traits |= {"family": family, "lapack": True, "batchable": False, "compute_bound": True}
    return describe(
        name, summary, params, typings, operands, flops, parameters, workspace=workspace or Workspace(), **traits
    )


def integers(count: Size = 1) -> Operand:
    return cells(count).holding("i32_r")


def reals(count: Size) -> Operand:
    return cells(count).real()


WORK = Workspace("work lwork")
WORK_AND_REAL = Workspace("work lwork", if_complex="work lwork rwork")
WORK_AND_INTEGERS = Workspace("work lwork iwork", if_complex="work lwork rwork iwork")

SQUARE, M_BY_N = matrix("n", "n"), matrix("m", "n")
TRIANGLE = square("triangular")
PIVOTS = integers("n")
CHOLESKY = square("hermitian").becoming(TRIANGLE)
BESIDE_DIAGONAL = minus("n", 1)


def elimination(v: Any) -> float:
    fewer = min(v.m, v.n)
    return float(fewer**2 * (max(v.m, v.n) - fewer / 3))
