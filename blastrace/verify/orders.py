"""How far an honest order of summation can take some elements, given their very terms.

A library adds terms in interleaved lanes, forwards or backwards, whole or in stretches. In any such order a partial sum
lies within the spread of its lane's running total, which for terms of mixed sign is far below the magnitude.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from blastrace.operands.elements import Array
from blastrace.verify.arithmetic import Arithmetic
from blastrace.verify.expressions import Sum

LOOP = (1,)
LANES = (1, 2, 3, 4, 5, 8, 12, 16, 32, 48, 64, 256)
_FEW_ROUNDINGS = 4  # that a term meets outside its sum
_DEVIATIONS = 2  # roundoffs for each step of a random walk, which is at least five standard deviations
_SPARE_BITS = 2  # for a complex product done as three real ones


class Allowance(NamedTuple):
    limit: Array  # no such order errs by more
    usual: Array  # nor is one likely to err by more than this
    is_exact: Array  # whether no sum of the terms rounds at all


def allowance(sums: Sequence[Sum], arithmetic: Arithmetic, lane_counts: Sequence[int]) -> Allowance:
    roundoff = arithmetic.sums.roundoff
    long = [(each.slope, each.terms) for each in sums if each.is_long]
    rest = sum(abs(each.value) for each in sums if not each.is_long)
    magnitude = np.asarray(rest + sum(slope * abs(terms).sum(axis=1) for slope, terms in long))
    few = _FEW_ROUNDINGS * arithmetic.weight * roundoff
    finishing = (arithmetic.output.roundoff + few) * sum(abs(each.value) for each in sums)
    finishing = finishing + arithmetic.of_inputs * magnitude
    additions = sum(np.count_nonzero(terms, axis=1) for _, terms in long)
    limit = usual = np.zeros(len(sums[0].scale))
    for lanes in lane_counts:
        spread = rest + sum(slope * _spread(terms, lanes) for slope, terms in long)
        steps = np.minimum(additions, len(long) * long[0][1].shape[1] / lanes + lanes)
        worst, walk = roundoff * steps, roundoff * np.sqrt(steps / lanes)
        if arithmetic.partials:
            narrow_steps = arithmetic.narrow_roundings(steps)
            worst = worst + arithmetic.partials.roundoff * narrow_steps
            walk = walk + arithmetic.partials.roundoff * np.sqrt(narrow_steps)
        limit = np.maximum(limit, worst * spread)
        usual = np.maximum(usual, _DEVIATIONS * walk * spread)
        if lanes == 1 and len(lane_counts) > 1 and not arithmetic.is_double:
            usual = np.maximum(usual, 2 * _simulated(sums, np.asarray(spread)))
    limit = limit + few * magnitude
    is_exact = _is_exact(sums, magnitude, arithmetic.partial_roundoff)
    return Allowance(finishing + ~is_exact * limit, finishing + ~is_exact * np.minimum(usual, limit), is_exact)


def _spread(terms: Array, lanes: int) -> Array:
    totals = _in_lanes(terms, lanes).cumsum(axis=1)
    return np.asarray((totals.max(axis=1, initial=0) - totals.min(axis=1, initial=0)).sum(axis=1))


def _in_lanes(terms: Array, lanes: int) -> Array:
    """By element, step and lane."""
    if extra := -terms.shape[1] % lanes:
        terms = np.hstack([terms, np.zeros((len(terms), extra), terms.dtype)])
    return terms.reshape(len(terms), -1, lanes)


def _simulated(sums: Sequence[Sum], spread: Array) -> Array:
    """The worst error of real loops in fp32. Terms that are alike round alike, so this may far exceed a random walk.

    Each is tried with its scale applied late and early, from zero and from the largest that a partial sum can be; and
    with an arbitrary factor, lest it be luck that the terms round well.
    """
    errors = np.zeros(len(spread))
    for each in (each for each in sums if each.is_long):
        size = np.ldexp(1.0, np.frexp(abs(each.terms).max(axis=1))[1])
        terms, early = each.terms / size[:, None], np.frexp(abs(each.scale))[0]
        largest, worst = np.nan_to_num(spread / each.slope / size), np.zeros(len(spread))
        for factor, start in product((np.ones(1), early, np.full(1, 0.73)), (0, largest)):
            scaled = terms * factor[:, None]
            scaled[:, 0] += start * factor
            total = scaled.astype(np.float32).cumsum(axis=1)[:, -1]
            worst = np.fmax(worst, abs(total - scaled.sum(axis=1)) / factor)
        errors += worst * size * each.slope
    return errors


def _is_exact(sums: Sequence[Sum], magnitude: Array, roundoff: float) -> Array:
    """Where all terms are multiples of one step, and so few steps that no sum of them rounds."""
    if sums[0].is_root:  # a norm may divide its elements by the largest
        terms = sums[0].terms
        largest = terms.max(axis=1, keepdims=True)
        are_alike = ((terms == 0) | (terms == largest)).all(axis=1) & (np.frexp(largest[:, 0])[0] == 0.5)
        return np.asarray(are_alike & (terms.shape[1] * roundoff <= 1))
    step = np.ldexp(roundoff, np.frexp(magnitude)[1] + _SPARE_BITS)[:, None]
    exact = np.ones(len(step), bool)
    for each in sums:
        for terms in (each.terms[:, :16], each.terms):  # the first few rule out most data
            if exact.any():
                for scale in (each.scale.real, each.scale.imag):
                    steps = terms * scale[:, None] / step
                    exact &= (steps == np.round(steps)).all(axis=1)
    return exact
