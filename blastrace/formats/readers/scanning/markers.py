"""Where on a line records begin."""

import re
from itertools import islice, zip_longest
from typing import NamedTuple

from blastrace.formats.readers import FORMATS
from blastrace.formats.readers.format import Format
from blastrace.formats.readers.scanning.prefixes import Leading, leading_number, rank_of

_HINTS = [(hint, format) for format in FORMATS for hint in format.hints]
# But not a root prompt, the step numbers of a container build, or our own comments.
_COMMENT = re.compile(r"^\s*#(?!\d+ | blastrace (?:unseen:|golden \d))|\s#\./")
_MOST_RECORDS = 64  # on one line


class FirstLine(NamedTuple):
    """The part of a line with which a record begins."""

    format: Format
    text: str  # from the marker on
    prefix: str  # what stands before it on the line
    rank: str
    number: Leading | None


def records_begun(line: str) -> list[FirstLine]:
    lowered = line.lower()
    formats = {id(format): format for hint, format in _HINTS if hint in lowered}.values()
    if not formats or _COMMENT.search(line):
        return []
    markers = [(found.span(), format) for format in formats for found in format.marker.finditer(line)]
    format_at: dict[int, Format] = {}
    free_from = 0  # a marker that lies inside another does not count
    for (begin, end), format in sorted(markers, key=lambda marker: marker[0][0]):
        if begin >= free_from:
            format_at[begin], free_from = format, end
    begins, begun = list(format_at), []
    # A record that another has cut short ends where that one begins.
    for begin, following in islice(zip_longest(begins, begins[1:]), _MOST_RECORDS):
        prefix = line[:begin]
        begun.append(
            FirstLine(format_at[begin], line[begin:following], prefix, rank_of(prefix), leading_number(prefix))
        )
    return begun
