"""The precision that a call is permitted. Every bound and every cause starts from here."""

from typing import NamedTuple

from blastrace.routines import Call
from blastrace.routines.types import TYPES, DataType, is_complex

# A complex multiply-add is four real ones, whose errors in two components add up to less than three roundings.
_COMPLEX_ROUNDINGS = 3
# For what no formula shows: the order in which scalars are applied, and a division done through a reciprocal.
_SPARE_ROUNDINGS = 2


class Arithmetic(NamedTuple):
    sums: DataType  # in which it may multiply and add
    output: DataType
    input_roundoff: float  # by which it may round each factor first, as TF32 does
    weight: int  # the roundings that one operation counts as

    def roundings(self, length: int) -> int:
        return (length + _SPARE_ROUNDINGS) * self.weight if length else 0

    def relative_bound(self, length: int) -> float:
        """The worst error, as a share of the magnitude, of terms that go through this many operations."""
        if length == 0:
            return 0
        return self.roundings(length) * self.sums.roundoff + self.of_inputs + self.output.roundoff

    @property
    def of_inputs(self) -> float:
        """The worst relative error of a product of rounded factors."""
        return self.weight * ((1 + self.input_roundoff) ** 2 - 1)

    def underflow(self, length: int) -> float:
        """The worst error if each operation flushes to zero. The output may not."""
        if length == 0:
            return 0
        return self.roundings(length) * self.sums.smallest_normal + self.output.smallest_normal * self.output.roundoff

    @property
    def is_double(self) -> bool:
        return self.sums.real == "f64_r"

    @property
    def lesser_roundoff(self) -> float:
        """Of the next precision down, to which a library may be tempted."""
        return TYPES["f32_r" if self.is_double else "f16_r"].roundoff


def permitted(call: Call, output: str) -> Arithmetic:
    sums = TYPES[call.precision.compute]
    weight = _COMPLEX_ROUNDINGS if is_complex(call.precision.compute) else 1
    if sums.real == "f64_r":
        weight *= 2  # the reference is no more exact than the routine
    return Arithmetic(sums, TYPES[call.precision.of[output]], input_roundoff=0, weight=weight)
