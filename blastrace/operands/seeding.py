"""Made-up operands for calls whose log holds no data."""

import numpy as np
import xxhash

from blastrace.operands import Array, Snapshot
from blastrace.operands.elements import diagonal, in_use
from blastrace.operands.lapack_seeding import RECIPES
from blastrace.routines import Call
from blastrace.routines.dtypes import DTYPES
from blastrace.routines.types import is_complex, is_integer, real_of


def seeded(call: Call, *, lenient: bool = False) -> Snapshot:
    """The operands that the call reads. They depend only on what a bench line holds, so one repeats a failure.

    Some libraries multiply by 0 what they need not read: the factors when alpha is 0, axpby's y, and the imaginary
    parts of a Hermitian output's diagonal. If `lenient`, they find ordinary data there and not poison.
    """
    random, operands = generator_for(call), call.routine.operands
    names = [name for name in operands if call.reads(name) or (lenient and _may_be_multiplied(call, name))]
    names.sort(key=lambda name: call.layout(name).structure == "triangular")  # last, so that no alias spoils it
    drawn = {name: _elements(call, name, random) for name in names}
    if recipe := RECIPES.get(call.routine.base):
        recipe(call, {name: elements[0] for name, elements in drawn.items()}, random)
    inputs = {}
    for name, elements in drawn.items():
        spared = lenient and operands[name].writes and operands[name].structure == "hermitian"
        inputs[name] = elements if spared else in_use(call, name, elements, np.nan)
    return inputs


def harmless_stand_ins(call: Call, recorded: Snapshot) -> Snapshot:
    """For the operands that a capture lacks since they need not be read, but that a library may multiply by 0."""
    missing = [name for name in call.routine.operands if name not in recorded and _may_be_multiplied(call, name)]
    return {name: _elements(call, name, generator_for(call)) for name in missing}


def generator_for(call: Call) -> np.random.Generator:
    sizes = [
        value for name, value in call.args.items() if isinstance(value, int | str) and name not in call.routine.scalars
    ]
    return np.random.default_rng(xxhash.xxh32_intdigest(repr((call.name, sorted(map(str, sizes)))).encode()))


def _may_be_multiplied(call: Call, name: str) -> bool:
    """No standard says that a vector routine leaves unread what it scales by 0."""
    factor = call.routine.operands[name].factor
    return factor == "alpha" or (factor is not None and call.routine.elementwise)


def _elements(call: Call, name: str, random: np.random.Generator) -> Array:
    layout, type_name = call.layout(name), call.precision.of[name]
    shape = (call.batch_count, layout.stored)
    if is_integer(type_name) and call.routine.lapack:
        return np.zeros(shape, DTYPES[type_name])
    if is_integer(type_name):
        return random.integers(-128, 128, shape, DTYPES[type_name])
    parts = 2 if is_complex(type_name) else 1
    values: Array = random.random(
        (shape[0], shape[1] * parts), np.float64 if real_of(type_name) == "f64_r" else np.float32
    )
    values *= 2
    values -= 1
    values = values.view(DTYPES[type_name]) if parts == 2 else values
    if layout.structure == "triangular" and not call.routine.lapack:
        # A dominant diagonal, unit or not, keeps the condition number small at any size.
        drawn = values[:, diagonal(layout)]
        values /= 2 * max(layout.below, layout.above, 1)
        values[:, diagonal(layout)] = drawn + np.copysign(1, drawn.real)
    elif layout.structure == "givens":
        values[:, :1] = random.integers(-2, 2, values[:, :1].shape)
    return values.astype(DTYPES[type_name], copy=False)
