"""Which option would let a failing golden pass, if only rounding or order may have changed."""

import math

from blastrace.compare.budget import least_budget
from blastrace.compare.changes import changes_between
from blastrace.compare.matching import Criteria
from blastrace.compare.table import Table

_LARGEST_BUDGET = 0.5


def hint(a: Table, b: Table, criteria: Criteria) -> str:
    def passes(**changed: object) -> bool:
        return not changes_between(a, b, criteria._replace(**changed)).listed  # type: ignore[arg-type]

    no_scalars = criteria.ignore | {"scalars"}
    if passes(unordered=True):
        remedy = "--unordered, or unordered=True"
        return f"Only the order of the calls changed, as it does with threads. To allow that: {remedy}."
    if passes(ignore=no_scalars):
        remedy = '--ignore scalars, or ignore="scalars"'
        return f"Only scalars changed. If the program computes them, rounding may be why. To allow that: {remedy}."
    if passes(ignore=no_scalars, unordered=True):
        remedy = '--ignore scalars --unordered, or ignore="scalars", unordered=True'
        return f"Only scalars and order changed, as they do with rounding and threads. To allow that: {remedy}."
    if (least := least_budget(a, b)) <= _LARGEST_BUDGET and _have_the_same_calls(a, b):
        budget = math.floor(least * 10 + 1) / 10
        remedy = f"--budget {budget:g}, or budget={budget:g}"
        cause = "as when rounding moves an iteration's end"
        return f"The same calls are made, only more or less often, {cause}. To allow that: {remedy}."
    return ""


def _have_the_same_calls(a: Table, b: Table) -> bool:
    """Nearly: a solver may make a few of other shapes as it converges."""
    shared = set(a.fields) & set(b.fields)
    for table in (a, b):
        usual = sum(count for row, count in enumerate(table.counts) if table.fields_at(row) in shared)
        if usual < 0.9 * sum(table.counts):
            return False
    return True
