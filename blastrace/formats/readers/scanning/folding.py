"""Counts a block of trace lines without a step of Python for each, where their order does not matter."""

from collections import Counter
from itertools import compress
from operator import eq

from blastrace.formats.entries import Auxiliary, Record
from blastrace.formats.readers.trace import read_clean


def folded(lines: list[str], first_number: int) -> list[Record] | None:
    """A record with a count for each distinct line. None unless all are clean trace lines, and most are repeats."""
    counts = Counter(lines)
    if not 0 < len(counts) <= len(lines) / 4:
        return None
    records = {}
    for line in counts:
        entry = read_clean(line, first_number)
        if isinstance(entry, Record):
            records[line] = entry
        elif not isinstance(entry, Auxiliary):  # after a math mode, order matters
            return None
    shape_of = {line: record.shape for line, record in records.items()}
    shapes = list(filter(None, map(shape_of.get, lines)))
    consecutive = Counter(compress(shapes, map(eq, shapes, shapes[1:])))
    return [
        record._replace(count=counts[line], consecutive=consecutive.pop(record.shape, 0))
        for line, record in records.items()
    ]
