"""The outer limit: holds each element, a block at a time, within the worst error that rounding can make."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from blastrace.operands.elements import Array, in_use
from blastrace.routines.types import is_integer
from blastrace.verify.arithmetic import full, permitted
from blastrace.verify.bounded import Bounded
from blastrace.verify.evaluate import Claim, Evidence, claims
from blastrace.verify.expressions import Block, Expression, blocks_of

_VAGUE = 16  # a bound says little of an element unless the magnitude is this many times larger


class Comparison(NamedTuple):
    """Of one block."""

    block: Block
    error: Array
    magnitude: Array
    bound: Array
    wrong: Array
    vague: Array  # right only by the leave of a NaN, an overflow or an underflow
    total: int  # of elements that count
    length: int


class OuterLimit:
    def __init__(self, evidence: Evidence, claim: Claim) -> None:
        self.evidence, self.claim = evidence, claim
        self.arithmetic = (permitted if evidence.is_lenient else full)(evidence.call, claim.name)

    def comparisons(self, *, with_excuses: bool = True) -> Iterator[Comparison]:
        for block in blocks_of(self.claim.shape):
            yield self._compared(block, with_excuses)

    def _compared(self, block: Block, with_excuses: bool) -> Comparison:
        observed = self.claim.observed
        exact = self.claim.expression.block(block)
        got = observed.values(block) if observed else np.zeros(())
        error = abs(got - exact.value)
        magnitude = np.broadcast_to(exact.magnitude, error.shape)
        bound = self.bound(exact._replace(magnitude=magnitude))
        wrong = ~(error <= bound) | np.isinf(bound)
        vague = magnitude < _VAGUE * self.arithmetic.underflow(exact.length)
        if vague.any():
            vague &= magnitude > 0
        total = error.size
        if observed and (held := observed.holds(block)) is not None:
            wrong, vague = wrong & held, vague & held
            error, magnitude = np.where(held, error, 0), np.where(held, magnitude, 0)
            total = len(error) * int(held.sum())
        if with_excuses and wrong.any():
            excused = wrong & self._excused(block, got, exact)
            wrong, vague = wrong & ~excused, vague | excused
        return Comparison(block, error, magnitude, bound, wrong, vague, total, exact.length)

    def bound(self, exact: Bounded, underflow: Array | float = 0) -> Array:
        if exact.length == 0:
            return np.zeros(exact.magnitude.shape)
        floor = np.maximum(self.arithmetic.underflow(exact.length), underflow)
        bound: Array = exact.magnitude * self.arithmetic.relative_bound(exact.length) + floor
        return bound

    def _excused(self, block: Block, got: Array, exact: Bounded) -> Array:
        """Where a NaN or an infinity came in, or some order of the operations leaves the range of the type."""
        call = self.evidence.call
        reach = self.reach.block(block).magnitude if exact.length else np.zeros(())
        underflow = self.magnified_underflow(reach)
        is_finite = np.isfinite(exact.magnitude)
        excused: Array = is_finite & (abs(got - exact.value) <= self.bound(exact, underflow))
        if self.claim.equation:
            return np.asarray(excused | (~is_finite & (not is_finite.all() and self._may_be_infinite)))
        excused |= self.may_overflow(exact, reach) & (
            ~np.isfinite(got) | is_integer(call.precision.of[self.claim.name])
        )
        if not is_finite.all():
            spared = self._without_nans.block(block)
            excused |= ~np.isfinite(spared.magnitude)  # the reference itself has overflowed
            if call.routine.skips_zeros:
                excused |= np.isfinite(got) & (abs(got - spared.value) <= self.bound(spared, underflow))
        return excused

    def may_overflow(self, exact: Bounded, reach: Array) -> Array:
        fits = abs(exact.value) + self.bound(exact) <= self.arithmetic.output.largest
        return np.asarray(~fits | (reach > self.arithmetic.largest / self.arithmetic.weight))

    def magnified_underflow(self, reach: Array) -> Array:
        """What a partial product loses as it underflows is then multiplied by the term's other factors."""
        lost = 2 * self.arithmetic.weight * self.arithmetic.smallest
        if self.claim.equation:  # a solve may apply alpha last, to a solution that has underflowed
            for name in self.evidence.call.routine.scalars:
                lost *= abs(_finite(self.evidence.scalar(name))).max(initial=1)
        return np.asarray(lost * np.minimum(reach, np.finfo(float).max))

    @cached_property
    def reach(self) -> Expression:
        """Its magnitude bounds every partial product and sum, in any order: each factor counts as at least 1."""

        def of_outputs(values: Array) -> Array:  # a solution's zero may be an underflow
            return np.asarray(np.maximum(abs(_finite(values)), 1))

        evidence = self.evidence.mapped(lambda values: of_outputs(values) * (values != 0), of_outputs)
        return claims(evidence)[self.claim.name].expression

    @cached_property
    def _without_nans(self) -> Expression:
        return claims(self.evidence.mapped(_finite, np.asarray))[self.claim.name].expression

    @cached_property
    def _may_be_infinite(self) -> bool:
        """Whether a NaN or an infinity came in, the matrix is singular, or the solution is near overflow."""
        call, before, equation = self.evidence.call, self.evidence.before, self.claim.equation
        inputs = [in_use(call, name, before[name]) for name in call.routine.operands if call.reads(name)]
        inputs += map(self.evidence.scalar, call.routine.scalars)
        if not all(np.isfinite(values).all() for values in inputs):
            return True
        try:
            solution = equation.largest() if equation and equation.largest else 0
        except (np.linalg.LinAlgError, MemoryError):
            return True
        largest_term = solution * max(1, *(float(abs(values).max(initial=0)) for values in inputs))
        return not largest_term * (self.claim.term_count + 1) < self.arithmetic.output.largest


def _finite(values: Array) -> Array:
    return np.where(np.isfinite(values), values, 0)
