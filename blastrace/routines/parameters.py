"""What a parameter of a routine is for, and the parameters that the BLAS routines share."""

from enum import Enum, auto
from typing import NamedTuple

from blastrace.routines.sizes import Size


class Role(Enum):
    FLAG = auto()
    SIZE = auto()
    INDEX = auto()  # an integer that picks something, such as an eigenvalue
    LEADING = auto()
    INCREMENT = auto()
    STRIDE = auto()
    BATCH_COUNT = auto()
    SCALAR = auto()
    OPERAND = auto()
    TYPE = auto()
    OPTION = auto()  # an integer that is logged and otherwise ignored


class Parameter(NamedTuple):
    role: Role
    stand_in: float | str = 1  # assumed where a log does not hold the value
    letters: tuple[str, ...] = ()  # that a flag takes
    complex_letters: tuple[str, ...] = ()  # those of them that it takes on complex data
    owner: str = ""  # the operand or scalar whose step, stride or type this is
    empties: bool = False  # whether a count of 0 leaves the call nothing to touch
    used: Size = 1  # where this is 0, the routine does not look at the value, which is logged as 0
    lowest: Size | None = None  # where it has limits of its own
    highest: Size | None = None


def flag(letters: str, if_complex: str | None = None) -> Parameter:
    return Parameter(Role.FLAG, letters[0], tuple(letters), tuple(if_complex or letters))


SIZE = Parameter(Role.SIZE)
BATCH_COUNT = Parameter(Role.BATCH_COUNT, empties=True)

# A description may use these without declaring them.
BLAS_PARAMETERS = {
    "transa": flag("NTC"),
    "transb": flag("NTC"),
    "uplo": flag("UL"),
    "diag": flag("NU"),
    "side": flag("LR"),
    "m": SIZE._replace(empties=True),
    "n": SIZE._replace(empties=True),
    **dict.fromkeys(("k", "kl", "ku"), SIZE),
    **dict.fromkeys(("alpha", "beta"), Parameter(Role.SCALAR, 1.0)),  # not 0, so that every operand takes part
    "alpha_type": Parameter(Role.TYPE, owner="alpha"),
    **dict.fromkeys(("compute_type", "execution_type"), Parameter(Role.TYPE)),
    **dict.fromkeys(("algo", "solution_index", "flags"), Parameter(Role.OPTION, 0)),
}
