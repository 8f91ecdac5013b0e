"""Says whether a call's outputs are right, how much that means, and if they are wrong, why."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from blastrace.operands.elements import Array, Snapshot, element_name, stored_element_name
from blastrace.routines import Call
from blastrace.verify.arithmetic import is_lowered
from blastrace.verify.causes import Cause, cause_of
from blastrace.verify.evaluate import Evidence, claims
from blastrace.verify.expressions import BLOCK_ELEMENTS, MOST_TERMS, Block
from blastrace.verify.lapack import ruling
from blastrace.verify.limits import OuterLimit
from blastrace.verify.lowered import as_it_seems_rounded, is_forbidden
from blastrace.verify.sample import STRIKING, Sample, is_blunt
from blastrace.verify.tally import Tally


class Mismatch(NamedTuple):
    """The worst of an operand's wrong elements. LAPACK's results are judged whole, and have only a cause and a why."""

    element: str
    got: complex
    wanted: complex
    bound: float
    wrong: int
    total: int
    cause: str | None = None  # a short name, such as "tf32"
    why: str = ""  # the cause in words
    output: str = ""
    place: tuple[int, int, int] = (0, 0, 0)  # the element's member, row and column
    is_cause_certain: bool = False

    def __str__(self) -> str:
        if not self.element:
            return self.why
        got, wanted = (f"{x if x.imag else x.real:.17g}" for x in (self.got, self.wanted))
        text = f"{self.element}: got {got}, wanted {wanted} within {self.bound:.3g}"
        return f"{text} ({self.wrong} of {self.total} wrong)" + (f": {self.why}" if self.why else "")


class Verdict(NamedTuple):
    mismatch: Mismatch | None = None  # None if the outputs are right
    weak: bool = False  # whether they passed under a bound too wide to mean much
    why_weak: str = ""  # if more than the length of its sums
    # Only for LAPACK.
    unjudged: str = ""  # why they are neither right nor wrong
    condition: float | None = None  # an estimate, for a solve


def assess(call: Call, before: Snapshot, after: Snapshot) -> Verdict:
    """Of the outputs in `after`. The call must be valid."""
    if call.routine.lapack:
        fault, unjudged, why_weak, condition = ruling(call, before, after)
        mismatch = Mismatch("", 0, 0, 0, 0, 0, fault.cause, str(fault)) if fault else None
        return Verdict(mismatch, bool(why_weak), why_weak, unjudged, condition)
    if call.does_nothing:
        return Verdict()
    evidence = Evidence(call, before, after)
    with np.errstate(all="ignore"):
        if leaves_output_alone(call):
            return Verdict(next(filter(None, (_change(evidence, name) for name in call.routine.outputs)), None))
        return _of_lowered(evidence) if is_lowered(call) else _of_all_claims(evidence)


def judge(call: Call, before: Snapshot, after: Snapshot) -> Mismatch | None:
    """What is wrong with the outputs in `after`, if anything."""
    return assess(call, before, after).mismatch


def doubtful(calls: Sequence[Call], before: Snapshot, after: Snapshot) -> Array:
    """Of calls of one kind, whose snapshots follow one another, which may be wrong or weak. The others are neither."""
    scalars = {name: np.array([call.args[name] for call in calls]) for name in calls[0].routine.scalars}
    return doubtful_among(calls[0], len(calls), scalars, before, after)


def doubtful_among(first: Call, count: int, scalars: Mapping[str, Array], before: Snapshot, after: Snapshot) -> Array:
    """The same, from one of the calls and the scalars of each."""
    if first.does_nothing or first.routine.lapack:
        return np.full(count, first.routine.lapack)
    by_member = {name: np.repeat(values, first.batch_count) for name, values in scalars.items()}
    evidence = Evidence(first.changed(batch_count=first.batch_count * count), before, after, by_member)
    members = np.zeros(evidence.call.batch_count, bool)
    with np.errstate(all="ignore"):
        if leaves_output_alone(first):
            for name in first.routine.outputs:
                members |= _differ(before[name], after[name]).any(axis=1)
        else:
            for claim in claims(evidence).values():
                outer = OuterLimit(evidence, claim)
                if is_blunt(outer.arithmetic, claim.term_count):
                    return np.ones(count, bool)
                for each in outer.comparisons(with_excuses=False):
                    members[each.block.members] |= (each.wrong | each.vague).any(axis=(1, 2))
    return np.asarray(members.reshape(count, -1).any(axis=1))


def leaves_output_alone(call: Call) -> bool:
    """Netlib's quick return, when nothing is added to an output and it is not scaled."""
    written = [call.routine.operands[name] for name in call.routine.outputs]
    unscaled = all(operand.reads and (operand.factor is None or call.args[operand.factor] == 1) for operand in written)
    return adds_nothing(call) and unscaled


def adds_nothing(call: Call) -> bool:
    """As when alpha is 0, so that it has no term to lose."""
    factors = [name for name, operand in call.routine.operands.items() if operand.factor == "alpha"]
    return bool(factors) and not any(call.reads(name) and call.layout(name).stored for name in factors)


def _of_lowered(evidence: Evidence) -> Verdict:
    """Libraries often do better than they are allowed to, and such a pass means more."""
    strict = _of_all_claims(as_it_seems_rounded(evidence))
    mismatch = strict.mismatch
    if not mismatch or (mismatch.is_cause_certain and is_forbidden(evidence.call, str(mismatch.cause))):
        return strict
    lenient = _of_all_claims(evidence._replace(is_lenient=True))
    return lenient._replace(why_weak="it is right only to the lower precision that it was allowed" * lenient.weak)


def _of_all_claims(evidence: Evidence) -> Verdict:
    weak = False
    for claim in claims(evidence).values():
        verdict = _verdict(OuterLimit(evidence, claim))
        if verdict.mismatch:
            return verdict
        weak |= verdict.weak
    return Verdict(weak=weak)


def _verdict(outer: OuterLimit) -> Verdict:
    terms = outer.claim.term_count
    blunt, can_take_apart = is_blunt(outer.arithmetic, terms), terms <= MOST_TERMS
    tally = Tally(outer, samples=blunt and can_take_apart)
    is_vague = 2 * tally.vague > tally.total
    if blunt and can_take_apart and len((sample := tally.sample()).bound):
        mismatch = _beyond_bound(sample) if tally.wrong else _within_bound(sample)
        if mismatch:
            return Verdict(mismatch)
        return Verdict(weak=is_vague or (not adds_nothing(outer.evidence.call) and sample.hides_faults()))
    if tally.wrong:
        sample = tally.sample()
        cause = cause_of(sample, sample.bound, sample.bound) if can_take_apart else None
        return Verdict(_mismatch(sample, sample.bound[0], tally, cause))
    return Verdict(weak=is_vague or (not can_take_apart and is_blunt(outer.arithmetic, tally.length)))


def _beyond_bound(sample: Sample) -> Mismatch:
    """Of long sums. Those that keep to the bound but are unusual help to tell the cause, and where it struck."""
    limit, usual, _ = sample.for_a_loop
    key = ~(sample.error <= usual)
    key[0] = True
    cause = cause_of(sample.picked(key), limit[key], usual[key])
    return _mismatch(sample, sample.bound[0], _unusual(sample, usual), cause)


def _within_bound(sample: Sample) -> Mismatch | None:
    """A long sum is wrong if no honest order explains its error, or if that is striking and a cause explains it."""
    limit, usual, _ = sample.for_a_loop
    if not (sample.error > np.minimum(limit, STRIKING * usual)).any():
        return None
    limit, usual, _ = sample.for_any_order
    worst_first = np.argsort(-sample.error / limit, kind="stable")
    key = worst_first[(sample.error > usual)[worst_first]]
    is_beyond = (sample.error > limit).any()
    if not is_beyond and not (sample.error > STRIKING * usual).any():
        return None
    cause = cause_of(sample.picked(key), limit[key], usual[key])
    if not is_beyond and not cause:
        return None
    mismatch = _mismatch(sample.picked(key), (limit if is_beyond else usual)[key[0]], _unusual(sample, usual), cause)
    return mismatch._replace(wrong=max(mismatch.wrong, len(key)))


def _unusual(sample: Sample, usual: Array) -> Tally:
    """Counts the whole output again, by the sample's measure."""
    return Tally(sample.outer, unusual=float(np.nan_to_num(2 * usual / sample.magnitude, nan=np.inf).max()))


def _mismatch(sample: Sample, bound: float, tally: Tally, cause: Cause | None) -> Mismatch:
    claim, call = sample.outer.claim, sample.outer.evidence.call
    member, row, col = (int(indices[0]) for indices in sample.places)
    block = Block(*(slice(index, index + 1) for index in (member, row, col)))
    got, wanted = claim.equation[:2] if claim.equation else (claim.observed, claim.expression)
    assert got
    element = ("the residual at " if claim.equation else "") + element_name(call, claim.name, member, row, col)
    causes = [each for each in (cause, tally.region()) if each]
    return Mismatch(
        element,
        complex(got.block(block).value.item()),
        complex(wanted.block(block).value.item()),
        float(bound),
        tally.wrong,
        tally.total,
        causes[0].name if causes else None,
        "; ".join(each.text for each in causes),
        claim.name,
        (member, row, col),
        bool(cause and cause.is_certain),
    )


def _change(evidence: Evidence, name: str) -> Mismatch | None:
    """Of an output that must stay as it was."""
    old, new = evidence.before[name].ravel(), evidence.after[name].ravel()
    first, changed = 0, 0
    for start in range(0, old.size, BLOCK_ELEMENTS):
        differ = _differ(old[start : start + BLOCK_ELEMENTS], new[start : start + BLOCK_ELEMENTS])
        first = first if changed else start + int(differ.argmax())
        changed += int(differ.sum())
    if not changed:
        return None
    element = stored_element_name(evidence.call, name, first)
    return Mismatch(element, complex(new[first]), complex(old[first]), 0, changed, old.size)


def _differ(old: Array, new: Array) -> Array:
    if np.iscomplexobj(old):
        return np.asarray(_differ(old.real, new.real) | _differ(old.imag, new.imag))
    return np.asarray((new != old) & ~(np.isnan(new) & np.isnan(old)))
