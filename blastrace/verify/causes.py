"""Why a result is wrong: mistakes that libraries make, each claimed only if recomputing under it gives the result."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from blastrace.operands.elements import Array
from blastrace.routines import Role
from blastrace.routines.types import is_complex
from blastrace.routines.validate import allowed_letters
from blastrace.verify.evaluate import Evidence, claims
from blastrace.verify.expressions import Sum
from blastrace.verify.narrow import FORMATS, narrow_total
from blastrace.verify.sample import Sample
from blastrace.verify.stored import Stored

_MANY = 4  # elements; so many with different errors do not fit a guess by chance
_LEFT_OF_MANY, _LEFT_OF_FEW, _NEXT_TO_NOTHING = 1 / 4, 1 / 32, 1 / 64  # the share of the error that may remain
_AS_NEAR = 1.125  # or chance would decide between guesses that hardly differ, such as TF32 and half precision
_TELLING, _LEFT_IF_CERTAIN = 12, 1 / 8
_LONGEST_NARROW_SUM = 2**17
_NEAR_END = (1, 8, 64)  # terms
_MOST_CHANCE = 1 / 8


class Cause(NamedTuple):
    name: str
    text: str
    is_certain: bool = False  # no rounding at a lower precision could look like it


Guess = tuple[Cause, Array]  # with what the sample's elements would be


def cause_of(sample: Sample, limit: Array, usual: Array) -> Cause | None:
    """The first that leaves only a `usual` error in these wrong elements; or if they are many, the nearest to that."""
    if not np.isfinite(sample.error).all():
        return _cause_of_nans(sample)
    scale = np.maximum(sample.magnitude, sample.error)
    error = np.linalg.norm(sample.error / scale)
    are_many = len(np.unique(np.frexp(sample.error)[0])) >= _MANY
    # Sums that are truncated, or that stall, all fall short, just as if terms were missing.
    falls_short = abs(sample.observed) < abs(sample.wanted)
    are_telling = len(falls_short) >= _TELLING and falls_short.any() and not falls_short.all()
    near_fits: list[tuple[float, Cause]] = []
    for guessed, values in _guesses(sample, usual):
        remainder = abs(sample.observed - values)
        left, explained = float(np.linalg.norm(remainder / scale) / error), remainder <= usual
        cause = guessed._replace(is_certain=bool(are_telling) and left <= _LEFT_IF_CERTAIN)
        if explained.all() and left <= (_LEFT_OF_MANY if are_many else _LEFT_OF_FEW):
            return cause
        is_near = explained.mean() > 1 / 2 or (remainder <= limit).all() or left <= _NEXT_TO_NOTHING
        if are_many and is_near and left <= _LEFT_OF_MANY:
            near_fits.append((left, cause))
    nearest = min((left for left, _ in near_fits), default=0)
    return next((cause for left, cause in near_fits if left <= _AS_NEAR * nearest), None)


def _guesses(sample: Sample, usual: Array) -> Iterator[Guess]:
    """The cheap ones first."""
    yield from _wrong_scalars(sample)
    yield from _unread_read(sample)
    yield from _wrong_flags(sample)
    yield from _wrong_conjugates(sample)
    yield from _wrong_triangles(sample, 0)
    yield from _narrow_inputs(sample)
    yield from _narrow_results(sample)
    yield from _lost_terms(sample, usual)
    yield from _narrow_sums(sample)


def _recomputed(sample: Sample, evidence: Evidence) -> Array:
    claim = claims(evidence)[sample.outer.claim.name]
    values = claim.expression.at(sample.places)
    if claim.observed and sample.outer.claim.equation:  # as when a solve takes alpha as 0, and solves nothing
        return np.asarray(values - claim.observed.at(sample.places))
    return values


def _reading(sample: Sample, names: list[str], change: Callable[[Stored], Stored]) -> Array:
    def reading(operand: Stored) -> Stored:
        return change(operand) if operand.name in names and not operand.is_output else operand

    return _recomputed(sample, sample.outer.evidence._replace(reading=reading))


def _inputs(sample: Sample) -> list[str]:
    call = sample.outer.evidence.call
    return [name for name in call.routine.operands if call.reads(name)]


def _is_at_hand(evidence: Evidence, name: str) -> bool:
    call = evidence.call
    return name in evidence.before and evidence.before[name].shape == (call.batch_count, call.layout(name).stored)


def _title(sample: Sample, name: str) -> str:
    return name.upper() if sample.outer.evidence.call.routine.operands[name].is_matrix else name


def _cause_of_nans(sample: Sample) -> Cause | None:
    """What need not be read may hold NaNs."""
    if not np.isfinite(sample.magnitude).all() and sample.outer.claim.observed:
        return None
    are_nan = np.isnan(sample.error)
    for cause, values in chain(_unread_read(sample), _wrong_triangles(sample, np.nan), _wrong_flags(sample)):
        if sample.outer.claim.observed and are_nan.any() and np.array_equal(np.isnan(values), are_nan):
            return cause
    return None


def _wrong_scalars(sample: Sample) -> Iterator[Guess]:
    evidence = sample.outer.evidence
    for name in evidence.call.routine.scalars:
        value = evidence.call.args[name]
        mistakes = {
            "was left out, as if it were 1": 1,
            "was taken as 0": 0,
            "was applied twice": value * value,
            "was conjugated": value.conjugate(),
            "lost its imaginary part": value.real,
            "had its sign turned": -value,
        }
        for text, taken in mistakes.items():
            if value not in (0, taken):
                values = _recomputed(sample, evidence._replace(scalars={name: np.array([taken])}))
                yield Cause(name, f"{name} {text}"), values


def _unread_read(sample: Sample) -> Iterator[Guess]:
    evidence = sample.outer.evidence
    for name, operand in evidence.call.routine.operands.items():
        factor = operand.factor
        if factor and operand.reads and not evidence.call.reads(name):
            scaled = [other for other, each in evidence.call.routine.operands.items() if each.factor == factor]
            if name == scaled[0] and all(_is_at_hand(evidence, other) for other in scaled):
                titles = " or ".join(_title(sample, other) for other in scaled)
                values = _recomputed(sample, evidence._replace(call=evidence.call.changed(**{factor: 1})))
                yield Cause(factor, f"{titles} was read, though {factor} is 0"), values


def _wrong_flags(sample: Sample) -> Iterator[Guess]:
    """Those under which the same elements are stored."""
    evidence = sample.outer.evidence
    call = evidence.call
    for flag in call.routine.named(Role.FLAG):
        given = call.args[flag]
        for letter in allowed_letters(call, flag):
            other = call.changed(**{flag: letter})
            layouts = [(call.layout(name), other.layout(name)) for name in call.routine.operands]
            if letter != given and all(old == new._replace(unit_diagonal=old.unit_diagonal) for old, new in layouts):
                is_op = "T" in call.routine.parameters[flag].letters
                name = flag if not is_op else "transpose" if "N" in (letter, given) else "conjugate"
                text = f"{flag} = {given} was taken as {letter}"
                text = f"a {name} is missing or extra: {text}" if is_op else text
                yield Cause(name, text), _recomputed(sample, evidence._replace(call=other))


def _wrong_conjugates(sample: Sample) -> Iterator[Guess]:
    call = sample.outer.evidence.call
    for name in _inputs(sample):
        if is_complex(call.precision.of[name]):
            title = _title(sample, name)
            never = _reading(sample, [name], partial(replace, conjugates=False))
            yield Cause("conjugate", f"the conjugate of {title} is missing"), never
            yield Cause("conjugate", f"{title} was conjugated by mistake"), _reading(sample, [name], Stored.conj)


def _wrong_triangles(sample: Sample, filler: float) -> Iterator[Guess]:
    """The other triangle is never recorded. It holds NaNs in a replay, and often zeros in a program."""
    evidence, places = sample.outer.evidence, sample.places
    for name, operand in evidence.call.routine.operands.items():
        if not operand.is_matrix or operand.structure == "general" or not _is_at_hand(evidence, name):
            continue
        title = _title(sample, name)
        if not operand.writes:
            values = _reading(sample, [name], partial(replace, other_triangle=filler))
            yield Cause("triangle", f"the wrong triangle of {title} was read"), values
        elif sample.diagonal_is_right:
            old = Stored.of(evidence.call, name, evidence.before[name]).at(places)
            yield Cause("triangle", f"the wrong triangle of {title} was updated: only the diagonal is new"), old


def _narrow_inputs(sample: Sample) -> Iterator[Guess]:
    """The factors alone, as on tensor cores, or all the inputs."""
    routine = sample.outer.evidence.call.routine
    operands, inputs = routine.operands, [name for name in _inputs(sample) if name in routine.parameters]
    factors = [name for name in inputs if not operands[name].writes and operands[name].factor != "beta"]
    for narrow in FORMATS:
        if narrow.roundoff > max(sample.outer.arithmetic.sums.roundoff, sample.outer.arithmetic.input_roundoff):
            for names in [inputs] if factors == inputs else [factors, inputs]:
                values = _reading(sample, names, partial(Stored.mapped, change=narrow.rounded))
                yield Cause(narrow.name, f"the inputs were {narrow}"), values


def _narrow_results(sample: Sample) -> Iterator[Guess]:
    for narrow in FORMATS:
        is_narrow = sample.outer.claim.observed and np.array_equal(narrow.rounded(sample.observed), sample.observed)
        if is_narrow and narrow.roundoff > sample.outer.arithmetic.output.roundoff:
            yield Cause(narrow.name, f"the result was {narrow}"), narrow.rounded(sample.wanted)


def _narrow_sums(sample: Sample) -> Iterator[Guess]:
    """In a loop, or after each few terms as on tensor cores."""
    if not 1 < sample.outer.claim.term_count <= _LONGEST_NARROW_SUM:
        return
    for stride in (1, 16):
        for narrow in FORMATS:
            if narrow.name != "tf32" and narrow.roundoff > sample.outer.arithmetic.partial_roundoff:
                totals = (each.finished(narrow_total(each.terms, narrow, stride))[:, 0] for each in sample.long_sums)
                yield Cause(f"{narrow.name}-sums", f"the partial sums were {narrow}"), sample.rest + sum(totals)


def _lost_terms(sample: Sample, usual: Array) -> Iterator[Guess]:
    """The best of each family of stretches, unless there are so many that one would fit by chance."""
    long = sample.long_sums
    if not long:
        return
    count = long[0].terms.shape[1]
    scale = np.maximum(sample.magnitude, sample.error)[:, None]
    chance = np.prod(np.minimum(usual / sample.error, 1))
    running = [np.pad(each.terms.cumsum(axis=1), ((0, 0), (1, 0))) for each in long]
    for starts, stops in _stretches(count):
        if len(starts) * chance <= _MOST_CHANCE:
            totals = (_without(*pair, starts, stops) for pair in zip(long, running, strict=True))
            values = sample.rest[:, None] + sum(totals)
            best = int(np.linalg.norm((values - sample.observed[:, None]) / scale, axis=0).argmin())
            yield Cause("missing-terms", _lost_text(int(starts[best]), int(stops[best]), count)), values[:, best]


def _stretches(count: int) -> Iterator[tuple[Array, Array]]:
    """All the terms; some at either end; and aligned runs of 1, 2, 4 and so on."""
    yield np.array([0]), np.array([count])
    for most in (*(near for near in _NEAR_END if near < count), count):
        lengths = np.arange(1, most + 1)
        yield count - lengths, np.full(most, count)
        yield np.zeros(most, int), lengths
    for power in range(count.bit_length()):
        starts = np.arange(0, count, 2**power)
        yield starts, np.minimum(starts + 2**power, count)


def _without(each: Sum, running: Array, starts: Array, stops: Array) -> Array:
    return each.finished(running[:, -1:] - (running[:, stops] - running[:, starts]))


def _lost_text(start: int, stop: int, count: int) -> str:
    if stop - start == count:
        return f"all {count:,} terms of the sum are missing"
    where = "at its end" if stop == count else "at its start" if start == 0 else f"from term {start:,} on"
    return f"terms are missing from the sum: {stop - start:,} of {count:,}, {where}"
