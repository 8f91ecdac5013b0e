"""The elements of an output that are furthest off, looked at term by term."""

from functools import cached_property

import numpy as np

from blastrace.operands.elements import Array
from blastrace.verify.arithmetic import Arithmetic
from blastrace.verify.evaluate import Claim
from blastrace.verify.expressions import Places, Sum
from blastrace.verify.limits import OuterLimit
from blastrace.verify.orders import LANES, LOOP, Allowance, allowance

STRIKING = 4  # times the usual error; a cause that explains less may do so by chance
_SHORT_SUM = 32
_INVERTED_BLOCK = 128  # rows
_HIDDEN_SHARE = 0.1


def is_blunt(arithmetic: Arithmetic, terms: int) -> bool:
    """Whether the worst case for a sum of this length would hide the loss of a term, or of precision."""
    return terms > _SHORT_SUM and arithmetic.relative_bound(terms) * terms**0.5 > arithmetic.lesser_roundoff / 2


def sample_size(claim: Claim) -> int:
    return min(max(2**19 // max(claim.term_count, 1), 1), 16)


class Sample:
    def __init__(
        self, outer: OuterLimit, places: Places, magnitude: Array, bound: Array, diagonal_is_right: bool
    ) -> None:
        self.diagonal_is_right = diagonal_is_right  # though most of the output is wrong
        self.outer, self.places, self.magnitude, self.bound = outer, places, magnitude, bound
        observed = outer.claim.observed
        self.observed = observed.at(places) if observed else np.zeros(len(bound))

    def picked(self, key: Array) -> "Sample":
        return Sample(self.outer, self.places.picked(key), self.magnitude[key], self.bound[key], self.diagonal_is_right)

    @cached_property
    def sums(self) -> list[Sum]:
        return self.outer.claim.expression.sums(self.places)

    @property
    def long_sums(self) -> list[Sum]:
        return [each for each in self.sums if each.is_long]

    @property
    def rest(self) -> Array:
        """What is added to the long sums."""
        return np.asarray(sum((each.value for each in self.sums if not each.is_long), np.zeros(len(self.bound))))

    @cached_property
    def wanted(self) -> Array:
        return np.asarray(sum(each.value for each in self.sums))

    @property
    def error(self) -> Array:
        return abs(self.observed - self.wanted)

    @cached_property
    def for_a_loop(self) -> Allowance:
        """No more than `for_any_order`, and far cheaper."""
        return self._allowance(LOOP, 0)

    @cached_property
    def for_any_order(self) -> Allowance:
        reach = sum(abs(each.value) for each in self.outer.reach.sums(self.places))
        underflow = self.outer.arithmetic.underflow(self.outer.claim.term_count)
        return self._allowance(LANES, underflow + self.outer.magnified_underflow(np.asarray(reach)))

    def _allowance(self, lane_counts: tuple[int, ...], underflow: Array | float) -> Allowance:
        limit, usual, is_exact = allowance(self.sums, self.outer.arithmetic, lane_counts)
        if self.outer.claim.equation:  # a solve may invert blocks, which is no order of summation
            terms = max(int(np.count_nonzero(each.terms, axis=1).max()) for each in self.sums)
            worst_case = self.outer.arithmetic.relative_bound(max(terms, _INVERTED_BLOCK))
            limit = np.where(is_exact, limit, worst_case * self.magnitude)
        return Allowance(np.fmin(limit + underflow, self.bound), np.fmin(usual + underflow, self.bound), is_exact)

    def hides_faults(self) -> bool:
        """Whether a good part of the terms could be lost unnoticed, or a whole addend, or the factors' low bits."""
        limit, usual, is_exact = self.for_a_loop
        terms = np.maximum.reduce([abs(each.terms) * each.slope[:, None] for each in self.long_sums])
        for sizes in (terms, *(abs(each.value)[:, None] for each in self.sums if not each.is_long)):
            present, visible = (sizes > 0).any(axis=0), (sizes > 2 * limit[:, None]).any(axis=0)
            if np.count_nonzero(present & ~visible) > _HIDDEN_SHARE * np.count_nonzero(present):
                return True
        arithmetic = self.outer.arithmetic
        if is_exact.all() or max(arithmetic.output.roundoff, arithmetic.input_roundoff) >= arithmetic.lesser_roundoff:
            return False
        lost = arithmetic.lesser_roundoff / 2 * np.linalg.norm(terms / self.magnitude[:, None], axis=1) * self.magnitude
        return bool(np.median(lost / usual) < STRIKING / 2)
