"""A product with steps fused to it, as cuBLASLt has them. Its bias and scales are operands that no parameter names."""

from dataclasses import replace
from functools import lru_cache
from itertools import product

from blastrace.routines.operand import cells
from blastrace.routines.precision import Typing
from blastrace.routines.routine import Routine
from blastrace.routines.terms import NONE, Terms
from blastrace.routines.types import FP8, is_complex, is_integer

ACTIVATIONS = ("relu", "gelu")
_BIAS_LENGTHS = {"bias": "m", "bias:n": "n"}
_EPILOGUES = {"+".join(filter(None, steps)) or NONE for steps in product(("", *_BIAS_LENGTHS), ("", *ACTIVATIONS))}
_WIDER = ("f16_r", "bf16_r", "f32_r")
_FP8_TYPES = [(*factors, c, d, "f32_r") for factors in product(FP8, FP8) for c in _WIDER for d in (c, *FP8)]


def unmodelled(routine: Routine, types: tuple[str, ...], terms: Terms | None) -> str | None:
    """The first of these terms whose meaning we do not know."""
    if not terms or not terms.fused:
        return None
    if not routine.takes_fused_steps or any(is_complex(each) or is_integer(each) for each in types):
        return terms.fused[0]
    if terms.epilogue not in _EPILOGUES:
        return f"epilogue {terms.epilogue}"
    return None if set(_steps(terms.scales)) <= routine.operands.keys() else f"scales {terms.scales}"


def on_terms(routine: Routine, types: tuple[str, ...], terms: Terms | None) -> Routine:
    """The routine itself, unless these terms or types need more than it describes."""
    routine = routine.unfused or routine
    if not terms or not routine.takes_fused_steps or unmodelled(routine, types, terms):
        return routine
    return _fused(routine, terms.epilogue, terms.scales) if terms.fused or types[0] in FP8 else routine


@lru_cache(256)
def _fused(routine: Routine, epilogue: str, scales: str) -> Routine:
    steps = _steps(epilogue)
    added = {f"{name}_scale": cells().holding("f32_r") for name in _steps(scales)}
    if steps and steps[0] in _BIAS_LENGTHS:
        added["bias"] = cells(_BIAS_LENGTHS[steps[0]])
    all_types = [*(typing.types for typing in routine.typings), *_FP8_TYPES]
    typings = [Typing(routine.base, types, {"bias": _bias_type(*types[:4])}) for types in all_types]
    return replace(
        routine, operands={**routine.operands, **added}, typings=tuple(typings), steps=steps, unfused=routine
    )


def _steps(listed: str) -> tuple[str, ...]:
    return () if listed == NONE else tuple(listed.split("+"))


def _bias_type(a: str, b: str, c: str, d: str) -> str:
    """As cuBLASLt takes it."""
    if a not in FP8:
        return d
    return "f16_r" if c == "f16_r" else "bf16_r"
