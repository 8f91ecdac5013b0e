"""The precision that a call is permitted. Every bound and every cause starts from here."""

from typing import NamedTuple

import numpy as np

from blastrace.operands.elements import Array
from blastrace.routines import Call, Terms
from blastrace.routines.terms import BITS, FULL
from blastrace.routines.types import FP8, TYPES, DataType, is_complex

# A complex multiply-add is four real ones, whose errors in two components add up to less than three roundings.
_COMPLEX_ROUNDINGS = 3
# For what no formula shows: the order in which scalars are applied, and a division done through a reciprocal.
_SPARE_ROUNDINGS = 2
_SHORTEST_SPLIT = 32  # terms, of a sum whose pieces are added up in the output's type
_FP8_ACCUMULATOR = TYPES["f32_r"]._replace(roundoff=2.0**-14)  # tensor cores keep 14 bits of such sums
_FUSED_STORES = 3  # each step may be a kernel of its own, which stores its result
_FAST_TANH = 2.0**-10  # what GELU may lose to the processor's tanh, as a share of its argument


class Arithmetic(NamedTuple):
    sums: DataType  # in which it may multiply and add
    output: DataType
    weight: int  # the roundings that one operation counts as
    # Only where a call's terms lower its precision.
    inputs: DataType | None = None  # to which it may round or truncate each factor first, as TF32 does
    partials: DataType | None = None  # in which it may keep partial sums
    run: int = 1  # the terms that it adds between two of those

    def roundings(self, length: int) -> int:
        return (length + _SPARE_ROUNDINGS) * self.weight if length else 0

    def narrow_roundings(self, length: Array | int) -> Array:
        """Each run's total is rounded, and so is its sum with the others."""
        return np.asarray((2 * np.ceil(length / self.run) + _SPARE_ROUNDINGS) * self.weight)

    def relative_bound(self, length: int) -> float:
        """The worst error, as a share of the magnitude, of terms that go through this many operations."""
        if length == 0:
            return 0
        of_partials = float(self.narrow_roundings(length)) * self.partials.roundoff if self.partials else 0
        return self.roundings(length) * self.sums.roundoff + of_partials + self.of_inputs + self.output.roundoff

    @property
    def input_roundoff(self) -> float:
        return self.inputs.roundoff if self.inputs else 0

    @property
    def partial_roundoff(self) -> float:
        return (self.partials or self.sums).roundoff

    @property
    def of_inputs(self) -> float:
        """The worst relative error of a product of truncated factors."""
        return self.weight * ((1 + 2 * self.input_roundoff) ** 2 - 1)

    @property
    def largest(self) -> float:
        """That any step on the way can hold."""
        return min(each.largest for each in (self.sums, self.inputs, self.partials) if each)

    @property
    def smallest(self) -> float:
        """The most that one step can lose to underflow. Only the sums' own type is flushed to zero."""
        narrow = (each.smallest_normal * each.roundoff for each in (self.inputs, self.partials) if each)
        return max([self.sums.smallest_normal, *narrow])

    def underflow(self, length: int) -> float:
        """The worst error if each operation flushes to zero. The output may not."""
        if length == 0:
            return 0
        return self.roundings(length) * self.smallest + self.output.smallest_normal * self.output.roundoff

    @property
    def is_double(self) -> bool:
        return self.sums.real == "f64_r"

    @property
    def lesser_roundoff(self) -> float:
        """Of the next precision down, to which a library may be tempted."""
        return TYPES["f32_r" if self.is_double else "f16_r"].roundoff


def full(call: Call, output: str) -> Arithmetic:
    """What its types call for."""
    sums, stored = TYPES[call.precision.compute], TYPES[call.precision.of[output]]
    weight = _COMPLEX_ROUNDINGS if is_complex(call.precision.compute) else 1
    if sums.real == "f64_r":
        weight *= 2  # the reference is no more exact than the routine
    if steps := call.routine.steps:
        stored = stored._replace(roundoff=_FUSED_STORES * stored.roundoff + _FAST_TANH * ("gelu" in steps))
    return Arithmetic(sums, stored, weight)


def permitted(call: Call, output: str) -> Arithmetic:
    """The least that its terms allow."""
    arithmetic, terms, types = full(call, output), call.mode.terms or Terms(), call.precision.types
    arithmetic = arithmetic._replace(inputs=_type_of(terms.precision), partials=_type_of(terms.sums))
    if arithmetic.partials:
        return arithmetic._replace(run=1 if TYPES[types[-1]] == arithmetic.partials else _SHORTEST_SPLIT)
    return arithmetic._replace(partials=_FP8_ACCUMULATOR) if types[0] in FP8 else arithmetic


def is_lowered(call: Call) -> bool:
    terms = call.mode.terms
    return terms is not None and (bool(terms.lowered) or call.precision.types[0] in FP8)


def _type_of(format: str) -> DataType | None:
    if format == FULL or format not in BITS:
        return None
    return TYPES.get(f"{format}_r") or TYPES["f32_r"]._replace(roundoff=2.0 ** -BITS[format])
