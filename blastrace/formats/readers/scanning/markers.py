"""Where on a line records begin."""

import re
from typing import NamedTuple

from blastrace.formats.readers import FORMATS
from blastrace.formats.readers.format import Format

_HINTS = [(hint, form) for form in FORMATS for hint in form.hints]
# But not a root prompt, the step numbers of a container build, or our own comments.
_COMMENT = re.compile(r"^\s*#(?!\d+ | blastrace (?:unseen:|golden \d))|\s#\./")
_COUNT = re.compile(r"[ `]*(\d{1,9}) +(?:- |blastrace |\[[-\d :]*\]|\S*/)?")  # as `uniq -c` writes it
_MOST_RECORDS = 64  # on one line


class Start(NamedTuple):
    """Where a record begins."""

    form: Format
    text: str  # from the marker on
    prefix: str  # what stands before it on the line
    repeats: int


def find_starts(line: str) -> list[Start]:
    lowered = line.lower()
    forms = {form.name: form for hint, form in _HINTS if hint in lowered}
    if not forms or _COMMENT.search(line):
        return []
    marks = [(*found.span(), form) for form in forms.values() for found in form.marker.finditer(line)]
    # A record that another has cut short ends where that one begins.
    kept: list[tuple[int, int, Format]] = []
    for mark in sorted(marks, key=lambda mark: mark[0]):
        if not kept or mark[0] >= kept[-1][1]:
            kept.append(mark)
    starts = []
    for (begin, _, form), end in zip(kept[:_MOST_RECORDS], [*(mark[0] for mark in kept[1:]), None], strict=False):
        count = _COUNT.fullmatch(line, 0, begin)
        starts.append(Start(form, line[begin:end], line[:begin], int(count[1]) if count else 1))
    return starts
