"""Data chosen so that a lost term or lost precision shows, however long a call's sums are.

In the first kind every term is 1 or -1, so that any order of summation is exact and no term can hide. In the second,
few terms are not zero, so that rounding stays small beside the loss of the factors' low bits.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from blastrace.operands.elements import Array, Snapshot, diagonal, in_use, pieces
from blastrace.operands.seeding import generator_for, seeded
from blastrace.routines import Call
from blastrace.routines.types import Number, cast, is_complex, is_integer
from blastrace.verify.arithmetic import full
from blastrace.verify.evaluate import Claim, Evidence, claims, zeros_for
from blastrace.verify.expressions import BLOCK_ELEMENTS
from blastrace.verify.sample import is_blunt
from blastrace.verify.stored import is_plain
from blastrace.verify.verdict import adds_nothing

_AT_EACH_END, _BETWEEN = 8, 16  # the terms that a sparse probe keeps


class Probe(NamedTuple):
    call: Call
    make_inputs: Callable[[], Snapshot]


def has_long_sums(call: Call) -> bool:
    return bool(_long_claims(call))


def probes(call: Call, *, lenient: bool = False) -> Iterator[Probe]:
    """None unless its sums are long. `lenient` is as for `seeded`."""
    for claim in _long_claims(call):
        yield Probe(call, partial(_sparse, call, claim, lenient))
        # The scalars become powers of two, since a library may apply them to each term.
        scalars = {name: cast(call.precision.of[name], _round(call.args[name])) for name in call.routine.scalars}
        exact = call.changed(**scalars)
        for part in (0, 1) if claim.equation else (0,):
            yield Probe(exact, partial(_exact, exact, claim, lenient, part))


def _long_claims(call: Call) -> list[Claim]:
    if call.does_nothing or adds_nothing(call) or is_integer(call.precision.compute) or len(call.routine.outputs) > 1:
        return []
    zeros = {name: zeros_for(call, name) for name in call.routine.operands}
    found = claims(Evidence(call, zeros, zeros)).values()
    return [claim for claim in found if is_blunt(full(call, claim.name), claim.term_count)]


def _sparse(call: Call, claim: Claim, lenient: bool) -> Snapshot:
    """One factor of each product keeps only the first terms, the last, and a few between."""
    inputs, random = dict(seeded(call, lenient=lenient)), generator_for(call)
    for product in claim.expression.products():
        count = product.left.shape[2]
        kept = np.zeros(count, bool)
        kept[:_AT_EACH_END] = kept[-_AT_EACH_END:] = kept[random.integers(0, count, _BETWEEN)] = True
        choices = [(name, axis) for name, axis in product.summed_axes() if name in inputs]
        name, axis = min(choices, key=lambda choice: not is_plain(call.layout(choice[0])))
        layout, elements = call.layout(name), inputs[name]
        if is_plain(layout):
            matrices = elements.reshape(len(elements), -1, layout.rows).mT
            np.copyto(matrices, 0, where=~(kept[:, None] if axis == 0 else kept), casting="unsafe")
        else:
            _keep_square_free(call, name, elements, kept, axis)
            on_diagonal = elements[:, diagonal(layout)]
            elements *= max(layout.below, layout.above) / _BETWEEN
            elements[:, diagonal(layout)] = on_diagonal
    return inputs


def _exact(call: Call, claim: Claim, lenient: bool, part: int) -> Snapshot:
    """A solve has two parts, each with half of the unknowns in the others' equations."""
    inputs, random = dict(seeded(call, lenient=lenient)), generator_for(call)
    for elements in inputs.values():
        parts = elements.view(elements.real.dtype).reshape(-1)
        for start in range(0, len(parts), BLOCK_ELEMENTS):
            piece = parts[start : start + BLOCK_ELEMENTS]
            np.copyto(piece, np.where(piece < 0, -1, 1), where=~np.isnan(piece), casting="unsafe")
    for product in claim.expression.products():
        names = [name for name, _ in product.summed_axes()]
        if claim.equation:
            ((name, axis),) = product.summed_axes()
            _keep_square_free(call, name, inputs[name], random.integers(0, 2, product.left.shape[2]) == part, axis)
            inputs[name][:, diagonal(call.layout(name))] = 1
            inputs[name] = in_use(call, name, inputs[name], np.nan)
        elif call.routine.result and len(set(names)) == 2 and not is_complex(call.precision.compute):
            _balance(inputs[names[0]], inputs[names[1]], random)
    return inputs


def _keep_square_free(call: Call, name: str, elements: Array, kept: Array, axis: int) -> None:
    """Beside the diagonal, only unknowns that are `kept` enter the others' equations.

    That part of the matrix has a square of zero, so the inverse of any diagonal block is as tame as the block.
    """
    for piece, rows, cols in pieces(call.layout(name)):
        summed, other = (rows, cols) if axis == 0 else (cols, rows)
        elements[:, piece][:, (summed != other) & ~(kept[summed] & ~kept[other])] = 0


def _balance(x: Array, y: Array, random: np.random.Generator) -> None:
    """So that a lone dot product is nearly zero, and even a narrow result shows one term."""
    for start in range(0, y.shape[1], BLOCK_ELEMENTS):
        piece = slice(start, start + BLOCK_ELEMENTS)
        y[:, piece] = np.where(random.permutation(y[:, piece].shape[1]) % 2, x[:, piece], -x[:, piece])


def _round(scalar: Number) -> Number:
    """It stays 0, 1, or neither."""
    if scalar in (0, 1) or not np.isfinite(scalar):
        return scalar
    return complex(np.sign(scalar.real) * (2 if abs(scalar.real) > 1 else 0.5), np.sign(scalar.imag))
