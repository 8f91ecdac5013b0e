"""Rounds as the narrower formats do, to which a library may stoop."""

from typing import NamedTuple

import numpy as np

from blastrace.operands.elements import Array


class Narrow(NamedTuple):
    name: str
    title: str
    bits: int  # of the significand
    least_exponent: int  # of a normal number, as frexp gives it
    truncates: bool

    def __str__(self) -> str:
        return f"{'truncated' if self.truncates else 'rounded'} to {self.title}"

    @property
    def roundoff(self) -> float:
        return 2.0**-self.bits

    def rounded(self, values: Array) -> Array:
        if np.iscomplexobj(values):
            return self.rounded(values.real) + 1j * self.rounded(values.imag)
        step = np.ldexp(1.0, np.maximum(np.frexp(values)[1], self.least_exponent) - self.bits)
        return np.asarray((np.trunc if self.truncates else np.rint)(values / step) * step)


FORMATS = [
    Narrow(*described, truncates)
    for truncates in (False, True)
    for described in (
        ("tf32", "TF32", 11, -125),
        ("half", "half precision", 11, -13),  # told from TF32 only by numbers that are subnormal in it
        ("bfloat16", "bfloat16", 8, -125),
        ("fp32", "single precision", 24, -125),
    )
]


def narrow_total(terms: Array, narrow: Narrow, stride: int) -> Array:
    """Each row's sum as a column, rounded after every `stride` terms. The format's range is left aside."""
    dropped = 53 - narrow.bits
    total = np.zeros(len(terms))
    bits, mask, splitter = total.view(np.int64), np.int64(-1 << dropped), 2.0**dropped + 1
    for addend in np.add.reduceat(terms, np.arange(0, terms.shape[1], stride), axis=1).T:
        total += addend
        if narrow.truncates:
            bits &= mask
        else:
            large = total * splitter  # Veltkamp's splitting, which rounds to nearest
            np.subtract(large, large - total, out=total)
    return total[:, None]
