"""What each output is held to, as plain numbers, for reproduce.c to repeat. Every right library must meet these."""

from typing import NamedTuple

import numpy as np

from blastrace.operands.elements import Array, Snapshot, coordinates
from blastrace.routines import Call
from blastrace.verify.evaluate import Evidence, claims
from blastrace.verify.expressions import Block
from blastrace.verify.limits import OuterLimit
from blastrace.verify.stored import widened
from blastrace.verify.verdict import Mismatch, judge, leaves_output_alone


class Wanted(NamedTuple):
    """An output's stored elements. One that is not finite asks for any such; an infinite bound asks for nothing."""

    values: Array
    bounds: Array


class Residual(NamedTuple):
    """An equation's two sides may differ by `relative` times the sum of its terms' magnitudes, plus `absolute`."""

    relative: float
    absolute: float


def tolerances(call: Call, before: Snapshot, after: Snapshot) -> dict[str, Wanted | Residual]:
    """The outer limit; but where `after` is wrong within that, the bound that it broke."""
    if call.does_nothing or leaves_output_alone(call):
        kept = {name: widened(call, name, before[name]) for name in call.routine.outputs if name in before}
        return {name: Wanted(values, np.zeros(values.shape)) for name, values in kept.items()}
    evidence, mismatch = Evidence(call, before, after, is_lenient=True), judge(call, before, after)
    found: dict[str, Wanted | Residual] = {}
    with np.errstate(all="ignore"):
        for name, claim in claims(evidence).items():
            its_own = mismatch if mismatch and mismatch.output == name else None
            found[name] = (_residual if claim.equation else _wanted)(OuterLimit(evidence, claim), its_own)
    return found


def _residual(outer: OuterLimit, mismatch: Mismatch | None) -> Residual:
    exact = outer.claim.expression.block(Block())
    relative = outer.arithmetic.relative_bound(exact.length)
    if mismatch and (error := abs(mismatch.got - mismatch.wanted)) <= relative * exact.magnitude[mismatch.place]:
        relative = max(mismatch.bound, error / 2) / exact.magnitude[mismatch.place]
    underflow = outer.magnified_underflow(outer.reach.block(Block()).magnitude).max(initial=0)
    return Residual(float(relative), max(outer.arithmetic.underflow(exact.length), float(underflow)))


def _wanted(outer: OuterLimit, mismatch: Mismatch | None) -> Wanted:
    call, claim = outer.evidence.call, outer.claim
    exact, reach = claim.expression.block(Block()), outer.reach.block(Block()).magnitude
    values = np.broadcast_to(exact.value, claim.shape)
    bounds = np.broadcast_to(outer.bound(exact, outer.magnified_underflow(reach)), claim.shape).copy()
    spreads = ~np.isfinite(values) & (not call.routine.skips_zeros)
    if mismatch:
        bounds[mismatch.place] = np.fmin(
            bounds[mismatch.place], max(mismatch.bound, abs(mismatch.got - mismatch.wanted) / 2)
        )
    bounds = np.where(outer.may_overflow(exact, reach), np.where(spreads, 0, np.inf), bounds)
    rows, cols = coordinates(call.layout(claim.name))
    return Wanted(values[:, rows, cols], bounds[:, rows, cols])
