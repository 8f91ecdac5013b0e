"""Holds a call's outputs against the reference, under an elementwise error bound."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from blastrace.operands.elements import Array, Snapshot, coordinates, element_name, in_use, stored_element_name
from blastrace.routines import Call
from blastrace.routines.types import TYPES, is_complex, is_integer
from blastrace.verify.bounded import Bounded
from blastrace.verify.evaluate import evaluate, widened
from blastrace.verify.reference import Equation

# A complex multiply-add is four real ones, whose errors in two components add up to less than three roundings.
_COMPLEX_ROUNDINGS = 3
# For what no formula shows: the order in which scalars are applied, and a division done through a reciprocal.
_SPARE_ROUNDINGS = 2


class Mismatch(NamedTuple):
    """The worst of an operand's wrong elements."""

    element: str
    got: complex
    wanted: complex
    bound: float
    wrong: int
    total: int
    cause: str | None = None  # a short name, such as "tf32"

    def __str__(self) -> str:
        got, wanted = (f"{x if x.imag else x.real:.17g}" for x in (self.got, self.wanted))
        return (
            f"{self.element}: got {got}, wanted {wanted} within {self.bound:.3g} ({self.wrong} of {self.total} wrong)"
        )


class Verdict(NamedTuple):
    mismatch: Mismatch | None = None  # None if the outputs are right
    weak: bool = False  # whether they passed under a bound too wide to mean much


class _Comparison(NamedTuple):
    """One output's elements beside the reference's. The first axis is the batch."""

    got: Array
    wanted: Array
    bound: Array
    right: Array
    named: Callable[[int], str]  # an element, by its flat index


class _Evidence(NamedTuple):
    call: Call
    before: Snapshot
    after: Snapshot
    scalars: Mapping[str, Array]  # of each member, where the members are really separate calls


def assess(call: Call, before: Snapshot, after: Snapshot) -> Verdict:
    """Of the outputs in `after`. The call must be valid."""
    return Verdict(judge(call, before, after))


def judge(call: Call, before: Snapshot, after: Snapshot) -> Mismatch | None:
    """What is wrong with the outputs in `after`, if anything. The call must be valid."""
    with np.errstate(all="ignore"):
        wrong = (_worst(each) for each in _comparisons(_Evidence(call, before, after, {})) if not each.right.all())
        return next(wrong, None)


def doubtful(calls: Sequence[Call], before: Snapshot, after: Snapshot) -> Array:
    """Of calls of one kind, whose snapshots follow one another, which may be wrong. `judge` would pass the others."""
    first = calls[0]
    scalars = {name: np.array([call.args[name] for call in calls]) for name in first.routine.scalars}
    # Bounds grow with alpha, so the smallest gives the strictest.
    least = {name: values[abs(values).argmin()].item() for name, values in scalars.items()}
    batch = first.changed(**least, batch_count=first.batch_count * len(calls))
    of_members = {name: values.repeat(first.batch_count) for name, values in scalars.items()}
    found = np.zeros(len(calls), bool)
    with np.errstate(all="ignore"):
        for comparison in _comparisons(_Evidence(batch, before, after, of_members), excuse_overflow=False):
            found |= ~comparison.right.reshape(len(calls), -1).all(axis=1)
    return found


def _comparisons(evidence: _Evidence, *, excuse_overflow: bool = True) -> Iterator[_Comparison]:
    """`excuse_overflow` concerns equations, where one member's overflow excuses those of the whole batch."""
    call = evidence.call
    if call.does_nothing:
        return
    if leaves_output_alone(call):
        yield from (_unchanged(evidence, name) for name in call.routine.outputs)
        return
    for name, wanted in evaluate(*evidence).items():
        if isinstance(wanted, Equation):
            yield _residuals(evidence, name, wanted, excuse_overflow)
        else:
            yield _values(evidence, name, wanted)


class Wanted(NamedTuple):
    """An output's stored elements. One that is not finite asks for any such; an infinite bound asks for nothing."""

    values: Array
    bounds: Array


class Residual(NamedTuple):
    """An equation's two sides may differ by `relative` times the sum of its terms' magnitudes, plus `absolute`."""

    relative: float
    absolute: float


def tolerances(call: Call, before: Snapshot, after: Snapshot) -> dict[str, Wanted | Residual]:
    """What `judge` holds each output to, for reproduce.c to repeat. Every right library must meet these."""
    evidence = _Evidence(call, before, after, {})
    if call.does_nothing or leaves_output_alone(call):
        kept = {name: widened(call, name, before[name]) for name in call.routine.outputs if name in before}
        return {name: Wanted(values, np.zeros(values.shape)) for name, values in kept.items()}
    with np.errstate(all="ignore"):
        return {name: _tolerance(call, name, wanted) for name, wanted in evaluate(*evidence).items()}


def _tolerance(call: Call, name: str, wanted: Bounded | Equation) -> Wanted | Residual:
    if isinstance(wanted, Equation):
        at_zero, at_one = _bound(call, name, Bounded.of(np.array([0.0, 1.0]), (wanted.got - wanted.wanted).length))
        return Residual(float(at_one - at_zero), float(at_zero))
    exact = _stored_part(call, name, wanted)
    bounds = _bound(call, name, exact)
    fits = exact.magnitude + bounds <= min(
        TYPES[call.precision.of[name]].largest, TYPES[call.precision.compute].largest
    )
    spreads = ~np.isfinite(exact.value) & (not call.routine.skips_zeros)
    return Wanted(exact.value, np.where(fits, bounds, np.where(spreads, 0, np.inf)))


def leaves_output_alone(call: Call) -> bool:
    """Netlib's quick return, when nothing is added to an output and it is not scaled."""
    written = [call.routine.operands[name] for name in call.routine.outputs]
    factors = [name for name, operand in call.routine.operands.items() if operand.factor == "alpha"]
    nothing_added = factors and not any(call.reads(name) and call.layout(name).stored for name in factors)
    unscaled = all(operand.reads and (operand.factor is None or call.args[operand.factor] == 1) for operand in written)
    return bool(nothing_added and unscaled)


def _bound(call: Call, name: str, exact: Bounded) -> Array:
    compute, output = TYPES[call.precision.compute], TYPES[call.precision.of[name]]
    if exact.length == 0:
        return np.zeros(exact.magnitude.shape)
    roundings = (exact.length + _SPARE_ROUNDINGS) * (_COMPLEX_ROUNDINGS if is_complex(call.precision.compute) else 1)
    if call.precision.compute.startswith("f64"):
        roundings *= 2  # the reference is no more exact than the routine
    scale = max(abs(call.args.get("alpha", 1)), 1)
    underflow = roundings * compute.smallest_normal * scale + output.smallest_normal * output.roundoff
    return (roundings * compute.roundoff + output.roundoff) * exact.magnitude + underflow


def _unchanged(evidence: _Evidence, name: str) -> _Comparison:
    call = evidence.call
    wanted, got = widened(call, name, evidence.before[name]), widened(call, name, evidence.after[name])
    parts = ((got.real, wanted.real), (got.imag, wanted.imag))
    same = np.all([(new == old) | (np.isnan(new) & np.isnan(old)) for new, old in parts], axis=0)
    return _Comparison(got, wanted, np.zeros(got.shape), same, lambda index: stored_element_name(call, name, index))


def _values(evidence: _Evidence, name: str, exact: Bounded) -> _Comparison:
    call = evidence.call
    exact, got = _stored_part(call, name, exact), widened(call, name, evidence.after[name])
    bound, largest = _bound(call, name, exact), TYPES[call.precision.of[name]].largest
    right = abs(got - exact.value) <= bound
    if not right.all() or not np.isfinite(bound).all():
        # A NaN or an infinity is right if one came in, or if the result or a partial sum does not fit.
        fits = (abs(exact.value) + bound <= largest) & (exact.magnitude <= TYPES[call.precision.compute].largest)
        overflowed = ~np.isfinite(got) | is_integer(call.precision.of[name])
        right = np.where(overflowed & ~fits, True, right & np.isfinite(exact.value))
        if call.routine.skips_zeros and not np.isfinite(exact.magnitude).all():
            spared = evaluate(*evidence, finite=True)[name]
            assert isinstance(spared, Bounded)
            spared = _stored_part(call, name, spared)
            right |= np.isfinite(got) & ~(abs(got - spared.value) > np.nan_to_num(_bound(call, name, spared)))
    return _Comparison(got, exact.value, bound, right, lambda index: stored_element_name(call, name, index))


def _stored_part(call: Call, name: str, whole: Bounded) -> Bounded:
    layout = call.layout(name)
    if layout.full:
        value, magnitude = (part.mT.reshape(call.batch_count, -1) for part in (whole.value, whole.magnitude))
    else:
        rows, cols = coordinates(layout)
        value, magnitude = whole.value[:, rows, cols], whole.magnitude[:, rows, cols]
    return Bounded(in_use(call, name, value), magnitude, whole.length)


def _residuals(evidence: _Evidence, name: str, equation: Equation, excuse_overflow: bool) -> _Comparison:
    call = evidence.call
    residual = equation.got - equation.wanted
    bound = _bound(call, name, residual)
    finite = np.isfinite(residual.magnitude)
    right = finite & (abs(residual.value) <= bound)
    if excuse_overflow and not finite.all():
        right |= ~finite & _may_be_infinite(call, name, equation, evidence.before)

    def named(index: int) -> str:
        return f"the residual at {element_name(call, name, *map(int, np.unravel_index(index, right.shape)))}"

    got, wanted = np.broadcast_arrays(equation.got.value, equation.wanted.value)
    return _Comparison(got, wanted, bound, right, named)


def _may_be_infinite(call: Call, name: str, equation: Equation, before: Snapshot) -> bool:
    """Whether a NaN or an infinity came in, the matrix is singular, or the solution is near overflow."""
    inputs = [in_use(call, each, before[each]) for each in call.routine.operands if call.reads(each)]
    if not all(np.isfinite(values).all() for values in (*inputs, *map(call.args.get, call.routine.scalars))):  # type: ignore[arg-type]
        return True
    try:
        solution = abs(equation.exact()).max() if equation.exact else 0
    except (np.linalg.LinAlgError, MemoryError):
        return True
    largest_term = solution * max(1, *(abs(values).max(initial=0) for values in inputs))
    return not largest_term * equation.got.length < TYPES[call.precision.of[name]].largest


def _worst(comparison: _Comparison) -> Mismatch:
    got, wanted, bound, right, named = comparison
    excess = np.nan_to_num(abs(got - wanted) / np.maximum(bound, 1e-300), nan=np.inf, posinf=np.inf)
    index = int(np.argmax(np.where(right, -1, excess)))
    worst = (complex(got.flat[index]), complex(wanted.flat[index]), float(bound.flat[index]))
    return Mismatch(named(index), *worst, wrong=int((~right).sum()), total=right.size)
