"""Compares the times of two logs, by shape."""

from collections import defaultdict

from blastrace.compare.matching import Criteria, fields_left_out
from blastrace.compare.table import Fields, Table
from blastrace.formats.display import label_of
from blastrace.replay.slowdowns import Slowdowns, Timing, slowdowns
from blastrace.routines import Role
from blastrace.routines.defaults import completed


def compared_times(a: Table, b: Table, criteria: Criteria) -> Slowdowns:
    """A shape is the same here whatever its terms and aliasing, since a change in those may be what costs time."""
    left_out = fields_left_out(a, b, criteria)

    def label(fields: Fields) -> str:
        if not (call := fields.call()):
            return fields.name
        steps = left_out[fields.name].intersection(call.routine.named(Role.LEADING, Role.INCREMENT))
        return label_of(completed(call.changed(**dict.fromkeys(steps)))[0])

    def by_label(table: Table) -> dict[str, Timing]:
        timings: dict[str, Timing] = defaultdict(Timing)
        for fields, timing in table.timings.items():
            timings[label(fields)].take_in(timing)
        return timings

    return slowdowns(by_label(a), by_label(b))
