"""How one value is written, in the native spelling and in rocBLAS's."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, Literal
from urllib.parse import quote

from blastrace.routines import Mode, Ref, refs_of
from blastrace.routines.types import cast, is_complex, is_integer, real_of

Style = Literal["native", "rocblas"]
Speller = Callable[[Any], str]
Template = Callable[[Mapping[str, Any]], str]

PREFIXES = {"native": "blastrace_", "rocblas": "rocblas_"}
UNKNOWN = "?"
INNER = "inner"
GEMM_FLAGS = {
    0: "none",
    2: "use_cu_efficiency",
    4: "fp16_alt_impl",
    8: "check_solution_index",
    16: "fp16_alt_impl_round",
    32: "stochastic_rounding",
}
_ROCBLAS_LETTERS = {"transa": "NTC", "transb": "NTC", "uplo": "ULF", "diag": "NU", "side": "LRB"}
_UNSEEN_SCALAR = "0x1000"  # rocBLAS gives the address of a scalar whose value it does not log


def template(parts: Sequence[str | tuple[str, Speller]]) -> Template:
    """A function that joins fixed text and, for each (name, speller), the text of that argument."""
    pattern = "".join(part.replace("%", "%%") if isinstance(part, str) else "%s" for part in parts)
    slots = [part for part in parts if not isinstance(part, str)]
    return lambda args: pattern % tuple([spell(args[name]) for name, spell in slots])


def word(value: object) -> str:
    """A flag, type or integer. Whatever CSV, YAML or a shell might act on is percent-encoded."""
    if value is None:
        return UNKNOWN
    if type(value) is int:
        return str(value)
    return quote(str(value), safe="", errors="replace").replace("~", "%7E") or "%"


def fixed(name: str, value: object, style: Style) -> str:
    """An argument that is neither a scalar nor an operand."""
    if style == "rocblas" and name in _ROCBLAS_LETTERS and value not in (None, *_ROCBLAS_LETTERS[name]):
        return " "
    return word(value)


def gemm_flags(value: Any, style: Style) -> str:
    return GEMM_FLAGS.get(value, "invalid") if style == "rocblas" else word(value)


def atomics(mode: Mode) -> str:
    return "atomics_allowed" if mode.atomics else "atomics_not_allowed"


def function_name(name: str, mode: Mode, style: Style) -> str:
    return PREFIXES[style] + name + ("_64" if mode.ilp64 else "")


@cache
def real_speller(type_name: str, style: Style) -> Speller:
    """Six digits for rocBLAS; else the fewest that give the same value of this type again."""
    if is_integer(type_name):
        return str

    @lru_cache(1024)
    def ordinary(value: float) -> str:
        if style == "rocblas":
            return f"{value:g}"
        if type_name != "f64_r":
            candidates = (float(f"{value:.{digits}g}") for digits in range(6 if type_name == "f32_r" else 3, 10))
            value = next((short for short in candidates if cast(type_name, short) == value), value)
        return repr(float(value)).removesuffix(".0")

    def spell(value: float) -> str:
        if value and value == value:
            return ordinary(value)
        # A cache would take -0 for 0, and formatting drops the sign of a NaN.
        return ("-" if math.copysign(1, value) < 0 else "") + ("nan" if value else "0")

    return spell


@cache
def scalar_speller(type_name: str, style: Style) -> Speller:
    part = real_speller(real_of(type_name), style)
    unknown = UNKNOWN if style == "native" else _UNSEEN_SCALAR
    if not is_complex(type_name):
        return lambda value: unknown if value is None else part(value)

    def spell(value: complex | None) -> str:
        if value is None:
            return unknown
        real, imag = part(value.real), part(value.imag)
        if style == "rocblas":
            return f"({real},{imag})"
        return f"{real}{imag}j" if imag[0] == "-" else f"{real}+{imag}j"

    return spell


def scalar_class(value: complex | None) -> float | None:
    """All that a profile keeps of a scalar: 0, 1 and -1 stand for themselves, and 2 for anything else."""
    if value is None:
        return None
    return next((special for special in (0.0, 1.0, -1.0) if value == special), 2.0)


_ref_name = lru_cache(1024)(Ref.__str__)


def operand_name(place: Ref | tuple[Ref, ...] | None) -> str:
    if type(place) is Ref:
        return _ref_name(place)
    return UNKNOWN if place is None else "|".join(map(str, place))


def address_speller(element_size: int) -> Speller:
    """OpenCL has no addresses, so each buffer gets 2**40 made-up ones. A batch is known by its first member."""

    def spell(place: Ref | tuple[Ref, ...] | None) -> str:
        refs = refs_of(place)
        return hex((refs[0].buffer + 1) * 2**40 + refs[0].offset * element_size) if refs else "0"

    return spell
