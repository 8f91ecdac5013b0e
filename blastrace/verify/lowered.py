"""Calls that were allowed a lower precision. The worst case of that hides much, so it is the last thing tried."""

from functools import partial

import numpy as np

from blastrace.routines import Call
from blastrace.verify.arithmetic import permitted
from blastrace.verify.evaluate import Evidence, claims
from blastrace.verify.expressions import Places
from blastrace.verify.narrow import FORMATS, Narrow
from blastrace.verify.stored import Stored

_ELEMENTS = 16  # so many tell one way of rounding from another
_ROUNDOFFS = {name: narrow.roundoff for narrow in FORMATS for name in (narrow.name, f"{narrow.name}-sums")}


def as_it_seems_rounded(evidence: Evidence) -> Evidence:
    """With its factors rounded in whichever permitted way comes nearest to the result, if any does."""
    arithmetic = permitted(evidence.call, evidence.call.routine.outputs[0])
    formats = [each for each in FORMATS if arithmetic.sums.roundoff < each.roundoff <= arithmetic.input_roundoff]
    readings = [evidence._replace(reading=partial(_rounded, evidence.call, narrow)) for narrow in formats]
    return min([evidence, *readings], key=_distance) if readings else evidence


def is_forbidden(call: Call, cause: str) -> bool:
    """Whether it is a mistake at any precision that the call permits."""
    arithmetic = permitted(call, call.routine.outputs[0])
    return _ROUNDOFFS.get(cause, 1) > max(arithmetic.input_roundoff, arithmetic.partial_roundoff)


def _rounded(call: Call, narrow: Narrow, operand: Stored) -> Stored:
    is_factor = call.routine.operands[operand.name].factor == "alpha" and not operand.is_output
    return operand.mapped(narrow.rounded) if is_factor else operand


def _distance(evidence: Evidence) -> float:
    """Along the output's diagonal, which every triangle has."""
    claim = next(iter(claims(evidence).values()))
    places = Places(*(np.linspace(0, length - 1, _ELEMENTS).astype(int) for length in claim.shape))
    error = claim.expression.at(places) - (claim.observed.at(places) if claim.observed else 0)
    return float(np.nansum(abs(error)))
