"""Calls on data that makes honest rounding look least like noise, or takes it to the ends of a type's range."""

import random

import numpy as np

from blastrace.backends.case import Case
from blastrace.operands.elements import diagonal
from blastrace.operands.seeding import seeded
from blastrace.routines import ROUTINES, Role
from blastrace.routines.types import TYPES, cast, is_integer
from blastrace.verify.probes import has_long_sums
from blastrace.verify.sweep import make_call


def _signs(size, draw):
    return np.where(np.arange(size) // draw.choice([1, 1, 2, 3, 4, 8]) % 2, -1, 1)


# Each takes the count of numbers, a generator, and the type's smallest normal number.
KINDS = {
    "normal": lambda size, draw, tiny: draw.standard_normal(size),
    "positive": lambda size, draw, tiny: draw.random(size),
    "badly scaled": lambda size, draw, tiny: draw.standard_normal(size) * tiny ** draw.uniform(-0.08, 0.08, size),
    "constant": lambda size, draw, tiny: np.full(size, draw.choice([0.1, 1, 1 / 3, draw.random()])),
    "nearly constant": lambda size, draw, tiny: 1 + draw.random(size) * 2.0 ** -draw.integers(9, 20),
    "nearly whole": lambda size, draw, tiny: draw.integers(0, 3, size) + draw.choice([0, 1e-4]),
    "sorted": lambda size, draw, tiny: np.sort(draw.standard_normal(size))[:: draw.choice([1, -1])],
    "decaying": lambda size, draw, tiny: tiny ** np.linspace(0, draw.choice([0.1, 0.6]), size),
    "one large": lambda size, draw, tiny: np.where(np.arange(size) == 0, 1, draw.random(size) * 2e-4),
    "alternating": lambda size, draw, tiny: _signs(size, draw) * (0.7 + draw.choice([0, 0.01]) * draw.random(size)),
    "tiny": lambda size, draw, tiny: draw.standard_normal(size) * tiny ** draw.choice([0.5, 0.53, 1, 1.05]),
}


def inputs_for(call, kinds, draw):
    """Each operand is of one of these kinds. A matrix to solve with stays well conditioned."""
    inputs = seeded(call, lenient=True)
    for name, elements in inputs.items():
        layout, tiny = call.layout(name), TYPES[call.precision.of[name]].smallest_normal
        if layout.structure == "givens":
            continue
        parts = elements.view(elements.real.dtype)
        values = KINDS[kinds[draw.integers(len(kinds))]](parts.size, draw, tiny)
        parts[:] = values.reshape(parts.shape)
        if layout.structure == "triangular":
            elements /= 4 * layout.rows * max(abs(values).max(initial=0), 1)
            elements[:, diagonal(layout)] = 1.1
    return inputs


def is_openblas_bug(call):
    """It multiplies in fp32 in the first two, and in the others starts x at half its offset."""
    return call.name in ("dsdot", "sdsdot") or (call.name in ("cspr", "zspr") and call.args["incx"] < 0)


def _precisions():
    """Of each unbatched BLAS routine, in floating point."""
    for routine in ROUTINES.values():
        if routine.batching == "single" and not routine.lapack:
            yield from ((routine, each) for each in routine.precisions if not is_integer(each.compute))


def _scalars(routine, draw):
    return {
        name: draw.choice([0, 1, 1.3, 1e3] if name == "beta" else [1, 1, 0.7 - 0.3j, -1]) for name in routine.scalars
    }


def _with_sums_of(length, routine, precision, draw, scalars):
    sizes = routine.named(Role.SIZE)
    is_square = any(operand.structure != "general" and not operand.writes for operand in routine.operands.values())
    is_band = any(operand.storage == "band" for operand in routine.operands.values())
    length = min(length, 600) if is_square or is_band else length
    seed = draw.random()
    for long in [sizes] if is_band else [[name] for name in reversed(sizes)]:
        fixed = dict.fromkeys(sizes, 5) | dict.fromkeys(long, length) | scalars
        call = make_call(routine, precision, random.Random(seed), tight=True, **fixed)
        if has_long_sums(call):
            return call
    return None


def long_cases(longest, seed, kinds=tuple(KINDS)):
    """Each routine that has long sums, on each kind of data, which is also mixed with constant data."""
    draw, numbers = random.Random(seed), np.random.default_rng(seed)
    for routine, precision in _precisions():
        length = draw.choice([longest, longest // 4 + 3])
        if call := _with_sums_of(length, routine, precision, draw, _scalars(routine, draw)):
            for kind in kinds:
                yield kind, Case(call, inputs_for(call, [kind, kind, "constant"], numbers))
            yield "seeded", Case(call)


def short_cases(seed):
    """Each routine on one kind of data, and then with each operand and scalar anywhere in its type's range."""
    draw, numbers = random.Random(seed), np.random.default_rng(seed)
    for routine, precision in _precisions():
        sizes = {name: draw.choice([1, 2, 5, 17, 40]) for name in routine.named(Role.SIZE)}
        if sizes:
            call, kind = make_call(routine, precision, draw, **sizes, **_scalars(routine, draw)), draw.choice([*KINDS])
            yield kind, Case(call, inputs_for(call, [kind], numbers))
            yield "extreme", _at_extremes(call, draw)


def _at_extremes(call, draw):
    def scale(name):
        return TYPES[call.precision.of[name]].smallest_normal ** draw.choice([-0.97, -0.6, -0.5, 0, 0.5, 0.6, 0.97])

    scalars = {name: cast(call.precision.of[name], scale(name) / 3) for name in call.routine.scalars}
    call = call.changed(**scalars)
    inputs = seeded(call, lenient=True)
    for name, elements in inputs.items():
        if call.layout(name).structure != "givens":
            elements *= elements.real.dtype.type(scale(name))
    return Case(call, inputs)
