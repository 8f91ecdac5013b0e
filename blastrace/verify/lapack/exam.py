"""One call under judgment: its operands as whole fp64 matrices, and the test ratios that they must meet."""

import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from blastrace.operands.elements import Array, Snapshot, in_use, stored_element_name
from blastrace.routines import Call, Layout, Role
from blastrace.routines.dtypes import DTYPES
from blastrace.verify.lapack.algebra import Exponent, Numbers, largest, shifted
from blastrace.verify.stored import widened

# A test ratio is an error over (order + SPARE_ORDER) * eps * scale. These are its limits, by method.
ELIMINATION = 2
ORTHOGONAL = 10  # reflections and rotations
MRRR = 100  # stemr's and syevr's vectors, which are never orthogonalized
SPARE_ORDER = 10  # an iteration stops some tens of roundings short, however small its matrix


class Wrong(Exception):
    def __init__(self, cause: str, text: str) -> None:
        super().__init__(text)
        self.cause = cause


class Unjudged(Exception):
    """Its text says why."""


class Excuse(NamedTuple):
    """What lets a right library err by more than the scale suggests. It is worked out only if needed."""

    reason: str
    scale: Callable[[], Numbers]


class Exam:
    """Each check raises Wrong or Unjudged, or returns. `v` has the arguments as attributes."""

    def __init__(self, call: Call, before: Snapshot, after: Snapshot) -> None:
        self.call, self.before, self.after = call, before, after
        self.v = SimpleNamespace(**call.args)
        self.info = self.integer("info")
        sizes = [call.args[name] for name in call.routine.named(Role.SIZE) if name in ("m", "n")]
        self.order, self.is_empty = max(sizes), min(sizes) == 0
        number = np.finfo(DTYPES[call.precision.types[0]])
        self.eps, self.tiny, self.huge = float(number.eps), float(number.tiny), float(number.max)
        self.weak = ""  # why a pass means little
        self.condition: Callable[[], float | None] = lambda: None

    def admit(self) -> None:
        """LAPACK promises nothing for input that is not finite, or for too little workspace, which no log holds."""
        call = self.call
        for name in filter(call.reads, call.routine.operands):
            if not np.isfinite(self.before[name]).all() and (odd := _nonfinite(call, name, self.before[name])):
                raise Unjudged(f"the program handed it {odd[0]} in {name.upper()}")
        for name in call.routine.scalars:
            if math.isnan(call.args[name]):
                raise Unjudged(f"the program handed it NaN as {name}")
        params = call.routine.params
        if -self.info > len(params) and call.routine.workspace.passed(call.precision.types[0]):
            raise Unjudged("the library refused the program's workspace")
        self.require(self.info >= 0, "info", f"info is {self.info}, but the arguments are valid")
        self.require(not (self.info and self.is_empty), "info", f"info is {self.info}, but the problem is empty")

    def given(self, name: str) -> Array:
        return _whole(self.call.layout(name), widened(self.call, name, self.before[name][0]))

    def got(self, name: str, may_overflow: Callable[[], bool] = lambda: False) -> Array:
        self.require_finite(name, may_overflow)
        return _whole(self.call.afterwards.layout(name), widened(self.call, name, self.after[name][0]))

    def vector(self, name: str) -> Array:
        """An output."""
        return self.got(name).ravel()

    def integer(self, name: str) -> int:
        return int(self.after[name].item())

    def require_finite(self, name: str, may_overflow: Callable[[], bool] = lambda: False) -> None:
        elements = self.after[name]
        if not np.isfinite(elements).all() and (odd := _nonfinite(self.call.afterwards, name, elements)):
            if self._nears_overflow() or may_overflow():
                raise Unjudged("its result is not finite, which overflow or a singular matrix explains")
            raise Wrong("nonfinite", f"{odd[1]} is {odd[0]}, though the input is finite and nothing need overflow")

    def require(self, holds: object, cause: str, otherwise: str) -> None:
        if not holds:
            raise Wrong(cause, otherwise)

    def require_success(self) -> None:
        self.require(self.info == 0, "info", f"info is {self.info}, though this routine cannot fail")

    def require_convergence(self) -> None:
        self.require(self.info == 0, "info", f"info is {self.info}: it did not converge, though the input is finite")

    def floor(self, exponent: Exponent = 0) -> Numbers:
        """What underflow may take from a number, once that is divided by 2^exponent."""
        return shifted(self.tiny, -exponent) + math.ulp(0)

    def tolerance(self, limit: float, scale: Numbers, floor: Numbers = 0) -> Numbers:
        return limit * (self.order + SPARE_ORDER) * (self.eps * scale + floor)

    def ratio(
        self,
        cause: str,
        what: str,
        error: Numbers,
        scale: Numbers,
        limit: float = ORTHOGONAL,
        floor: Numbers = 0,
        excuse: Excuse | None = None,
    ) -> None:
        """An error that is within the limit, but takes half of the digits, makes the pass weak."""
        is_within = np.all(error <= self.tolerance(limit, scale, floor))
        if not is_within:
            unit = self.tolerance(1, np.maximum(scale, excuse.scale()) if excuse else scale, floor)
            ratios = np.nan_to_num(np.where(error == 0, 0, np.divide(error, unit)), nan=np.inf, posinf=np.inf)
            if ratios.max() > limit:
                place = ", ".join(map(str, np.unravel_index(ratios.argmax(), ratios.shape)))
                where = ("", f" at index {place}", f" at [{place}]")[ratios.ndim]
                raise Wrong(cause, f"{what} has a test ratio of {ratios.max():.3g}{where}, and the limit is {limit}")
        if np.max(error, initial=0) > math.sqrt(self.eps) * np.max(scale, initial=0):
            reason = excuse.reason if excuse and not is_within else "its size or underflow"
            self.weaken(f"{what} is large, which {reason} may explain")

    def weaken(self, reason: str) -> None:
        self.weak = self.weak or reason

    def _nears_overflow(self) -> bool:
        """Whether a sum of numbers that it was given, or that it reached by growth, may overflow."""
        read = [self.before[name] for name in filter(self.call.reads, self.call.routine.operands)]
        reached = [self.after[name] for name in self.call.routine.outputs if self.call.reads(name)]
        return any(4 * self.order * largest(each[np.isfinite(each)]) > self.huge for each in (*read, *reached))


def _nonfinite(call: Call, name: str, elements: Array) -> tuple[str, str] | None:
    """What the first such element is, and its name."""
    elements = in_use(call, name, elements).ravel()
    index = int(np.isfinite(elements).argmin())
    if np.isfinite(elements[index]):
        return None
    return "NaN" if np.isnan(elements[index]) else "infinity", stored_element_name(call, name, index)


def _whole(layout: Layout, elements: Array) -> Array:
    """The matrix that the stored elements stand for."""
    if layout.full or layout.empty:
        matrix = elements.reshape(layout.cols, layout.rows).T
    else:
        shape = layout.cols, layout.rows
        matrix = np.zeros(shape, elements.dtype).T
        matrix.T[np.tri(*shape, layout.below, bool) & ~np.tri(*shape, -layout.above - 1, bool)] = elements
    if layout.structure in ("symmetric", "hermitian"):
        is_hermitian = layout.structure == "hermitian"
        diagonal = matrix.diagonal().real if is_hermitian else matrix.diagonal()
        matrix = matrix + (matrix.conj() if is_hermitian else matrix).T
        np.fill_diagonal(matrix, diagonal)
    if layout.unit_diagonal:
        np.fill_diagonal(matrix, 1)
    return matrix
