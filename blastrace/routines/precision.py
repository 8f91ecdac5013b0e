"""The choices of types that a routine offers."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from blastrace.routines.types import LETTERS, is_complex, is_integer, real_of


@dataclass(frozen=True, eq=False)
class Precision:
    """One choice of types for a routine."""

    name: str  # as logged, without prefix: "sgemm", "csscal_batched", "gemm_ex"
    types: tuple[str, ...]  # what tells it from the routine's other precisions; for _ex, the type arguments
    of: Mapping[str, str]  # the type of each operand and scalar
    compute: str  # the type of the arithmetic, never less than fp32
    netlib: bool = False  # whether Netlib has it under this name


@dataclass(frozen=True)
class Typing:
    """A precision as a description gives it: every operand and scalar has the first type, but for `exceptions`."""

    name: str
    types: tuple[str, ...]
    exceptions: Mapping[str, str] = field(default_factory=dict)
    netlib: bool = False
    compute: str | None = None
    batched_only: bool = False


def typed(
    pattern: str, letters: str = "s d c z", *, netlib: str = "s d c z", real: str = "", slots: int = 1
) -> list[Typing]:
    """The usual precisions. In `pattern`, {} is the precision's letter; the arguments in `real` are never complex."""
    return [
        Typing(
            pattern.format(letter),
            (LETTERS[letter],) * slots,
            {name: real_of(LETTERS[letter]) for name in real.split()},
            netlib=letter in netlib.split(),
        )
        for letter in letters.split()
    ]


def mixed(name: str, *combinations: str) -> list[Typing]:
    """The precisions of an _ex routine, each given as the letters or names of its type arguments."""
    return [Typing(name, tuple(LETTERS.get(word, word) for word in words.split())) for words in combinations]


def compute_type(types: tuple[str, ...]) -> str:
    if all(map(is_integer, types)):
        return "i32_r"
    width = "f64" if any(name.startswith("f64") for name in types) else "f32"
    return width + ("_c" if any(map(is_complex, types)) else "_r")
