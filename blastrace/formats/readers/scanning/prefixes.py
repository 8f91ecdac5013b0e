"""What stands before a record on its line: the rank that printed it, or a number."""

import re
from typing import NamedTuple

from blastrace.formats.entries import Entry, Record
from blastrace.routines.errors import LogError

_RANK = re.compile(
    r"""(?:\[?\d{4}-\d\d-\d\d[T ][\d:.,]+Z?\]?\ ?|\w{3}\ \w{3}\ +\d+\ [\d:]{8}\ \d{4}\ ?)?  # a time stamp
    ((?:\[[\w@.-]+,\d+\](?:\[[^\]]*\])?<std\w+>:\ ?  # mpirun --tag-output
    |\ *\d{1,6}:\                                  # srun -l
    |\[[A-Za-z_ ]*\d{1,6}\]:?\ ?                   # torchrun, and MPICH's -prepend-rank
    |\([\w ]{0,80}pid=\d+[^()]{0,80}\)\            # Ray and vLLM
    |\[pod/[\w./-]+\]\                             # kubectl logs --prefix
    |[\w.-]{1,80}\d\ +\|\                          # docker compose
    |[\w.-]{1,80}\d[\w.-]{0,80}(?:\ \d+)?:\        # a host's name, from pdsh
    ){1,3})""",
    re.VERBOSE,
)
_NUMBER = re.compile(r"(`* *`*)(\d{1,9})(\*? +)(?:- |blastrace |\[[-\d :]*\]|\S*/)?")
_COUNTED = "a number before a record is taken for its count, as `uniq -c` writes it"
_NUMBERED = "a number and two spaces before a record are taken for its place in a shell's history, not for a count"


def rank_of(line: str) -> str:
    found = _RANK.match(line)
    return found[1] if found else ""


def runs_on(first: str, later: str, lines: int) -> bool:
    """Whether what looks like two ranks numbers the lines, as `grep -n` does."""
    start, end = first.strip(": "), later.strip(": ")
    return start.isdecimal() and end.isdecimal() and int(start) > 0 and int(end) == int(start) + lines


class Leading(NamedTuple):
    """A number at the start of a line."""

    value: int
    counts: bool  # or else it numbers the line
    certain: bool


def leading_number(prefix: str) -> Leading | None:
    """`uniq -c` pads to 7 columns, or 4 on BSD, and puts one space. A shell's history pads to 5, and puts two."""
    found = _NUMBER.fullmatch(prefix)
    if not found:
        return None
    width, counts = len(found[1].replace("`", "") + found[2]), found[3] == " "
    return Leading(int(found[2]), counts, found[1].endswith(" ") and width in ((4, 7) if counts else (5,)))


class Counts:
    """Multiplies entries by their counts. Numbers whose padding is lost may as well number the lines."""

    def __init__(self) -> None:
        self._last = (0, 0)  # the line and the value of the last such number
        self._run = 0

    def applied(self, number: Leading, entry: Entry) -> Entry:
        if "count" not in entry._fields:
            return entry
        if not number.certain and isinstance(entry, Record):
            entry = entry._replace(notes=(*entry.notes, _COUNTED if number.counts else _NUMBERED))
        if not number.counts:
            return entry
        if not number.certain and entry.line != self._last[0]:
            self._refuse_run(entry.line, number.value)
        return entry._replace(count=entry.count * max(number.value, 1))  # type: ignore[call-arg, operator]

    def _refuse_run(self, line: int, value: int) -> None:
        self._run = self._run + 1 if value - self._last[1] == line - self._last[0] and self._last[0] else 0
        if self._run >= (1 if value > 20 else 2):
            raise LogError(
                f"line {line}: the numbers before the records are ambiguous. {self._last[1]} and {value} may number "
                "the lines or count the calls. Remove them, or pad counts to 7 columns as `uniq -c` does."
            )
        self._last = line, value
