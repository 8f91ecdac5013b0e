"""Gathers the lines of each record, and has its format read them."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from blastrace.formats.entries import BadLine, Entry, MathMode, Record, Text
from blastrace.formats.readers import clblast, trace
from blastrace.formats.readers.format import Ambiguous, Boundary, Context, Format, Reading
from blastrace.formats.readers.scanning.blocks import TOO_LONG
from blastrace.formats.readers.scanning.folding import folded
from blastrace.formats.readers.scanning.markers import FirstLine, records_begun
from blastrace.formats.readers.scanning.prefixes import Counts, rank_of, runs_on

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|\(B)|[\0\ufeff]")
_TYPOGRAPHY = {0xA0: " ", 0x2212: "-", 0x2013: "-", 0x2014: "--"}  # as web pages and word processors leave it
_HEADLESS = re.compile(r"[^#]*[,;]atomics_(?:not_)?allowed(?:[,;]inner)?\W{0,9}")
_FENCE = re.compile(r"[\s>]*(?:```|~~~)")
_NUMBER_FIRST = re.compile(r"[\d.](?:(?! -+[A-Za-z]|=|atomics).)*")
_DIGITS = re.compile(r"\d")
_MOST_LINES, _LONGEST = 48, 1 << 16  # of one record; the first holds only where a terminal wrapped it
_MOST_RANKS = 4096  # that are each in the middle of a record
_CACHE_SIZE, _CACHED_LENGTH = 8192, 1000


@dataclass
class _Unfinished:
    """A record that may go on: its text as of each line so far, and those lines."""

    first: FirstLine
    texts: list[str]
    lines: list[Text]
    gap: bool = False  # whether a blank line has come since


class Scanner:
    def __init__(self, *, text: bool) -> None:
        self._wants_text = text
        self._unfinished: _Unfinished | None = None
        self._waiting: dict[str, _Unfinished] = {}  # by rank, records that another rank's lines have interrupted
        self._counts = Counts()
        self._previous: Record | None = None
        self._wrap_width = 80
        self._repeats: dict[str, Callable[[int], Entry]] = {}  # for lines that were a whole entry
        self._keep_repeats_from = 0  # a line's number
        self._begun: dict[str, list[FirstLine]] = {}
        self._entries: dict[str, Reading] = {}

    def scan(self, blocks: Iterable[list[str]], *, fold: bool) -> Iterator[Entry]:
        number = 1
        for block in blocks:
            # A block's last line stays apart, since the same call's bench line may begin the next block.
            records = folded(block[:-1], number) if fold and not (self._unfinished or self._waiting) else None
            if records is None:
                yield from self._lines(block, number)
            else:
                yield from records
                yield from self._lines(block[-1:], number + len(block) - 1)
            number += len(block)
        last = [*self._waiting.values(), *filter(None, [self._unfinished])]
        for record in sorted(last, key=lambda record: record.lines[0].line):
            self._unfinished = record
            yield from self._close(Boundary.ABRUPT if record.lines[-1].line == number - 1 else Boundary.FILE)

    def _lines(self, lines: list[str], first_number: int) -> Iterator[Entry]:
        # Large logs are mostly clean trace lines, or lines that repeat, so those go past everything else.
        repeats = self._repeats
        for number, line in enumerate(lines, first_number):
            if self._unfinished or self._waiting:
                yield from self._line(number, line)
                continue
            if on_line := repeats.get(line):
                entry = on_line(number)
            else:
                clean = trace.read_clean(line, number)
                if clean is None:
                    found = list(self._line(number, line))
                    if self._unfinished or self._waiting or len(found) != 1:
                        yield from found
                        continue
                entry = clean or found[0]
                if number >= self._keep_repeats_from:
                    if len(repeats) >= _CACHE_SIZE:  # lines hardly repeat, so keeping them costs more than it saves
                        self._keep_repeats_from = number + 20 * _CACHE_SIZE
                    _remember(repeats, line, _copier(entry))
            if type(entry) is Record:
                self._previous = entry
            yield entry

    def _line(self, number: int, line: str) -> Iterator[Entry]:
        if line == TOO_LONG:
            yield from self._close(Boundary.MORE)
            yield BadLine(number, "the line is longer than 1 MB")
            return
        if not (line.isascii() and line.isprintable()):
            line = _ESCAPES.sub("", line).translate(_TYPOGRAPHY)
        if "**" in line:  # Markdown's bold. At the end it shows that a command is whole.
            words = line.rstrip("* ")
            line = words.replace("**", "") + line[len(words) :]
        for part in line.rstrip("\r").split("\r"):  # a progress bar may have been drawn before a record or after it
            begun = self._begun.get(part)
            if begun is None:
                begun = _remember(self._begun, part, records_begun(part))
            if self._waiting or (self._unfinished and self._unfinished.first.rank):
                yield from self._turn_to(rank_of(part), begins=bool(begun))
            if not begun:
                yield from self._other(Text(number, part))
            for first in begun:
                yield from self._close(Boundary.MORE)
                self._unfinished = _Unfinished(first, [first.text], [Text(number, part)])
                if first.format.finished(first.text):
                    yield from self._close(Boundary.MORE)

    def _turn_to(self, rank: str, begins: bool) -> Iterator[Entry]:
        """Makes this rank's record the one that the next line may add to. A line without a rank was wrapped."""
        record = self._unfinished
        if record and rank in (record.first.rank, "") and not (begins and rank != record.first.rank):
            return
        if record and not begins and rank not in self._waiting and runs_on(record.first.rank, rank, len(record.lines)):
            return
        if record and record.first.format.many_lines and len(self._waiting) < _MOST_RANKS:
            self._waiting[record.first.rank] = record
        else:
            yield from self._close(Boundary.MORE)
        self._unfinished = self._waiting.pop(rank, None)

    def _other(self, line: Text) -> Iterator[Entry]:
        """Takes a line on which no record begins."""
        record = self._unfinished
        if not line.text.strip(' \t,;"'):
            if record:
                record.gap = True
            return
        if record and _FENCE.match(line.text):
            yield from self._close(Boundary.FENCE)
        elif record and (joined := self._joined(record, line.text)):
            record.texts.append(joined)
            record.lines.append(line)
            if record.first.format.finished(joined):
                yield from self._close(Boundary.MORE)
            return
        yield from self._close(Boundary.MORE)
        if "atomics_" in line.text and _HEADLESS.fullmatch(line.text):
            yield BadLine(line.line, "the line ends as a trace line does, but has no routine's name")
        elif "ms_1" in line.text and clblast.is_header(line.text):
            yield BadLine(line.line, "the table of a CLBlast client names no routine: put its command before it")
        elif self._wants_text:
            yield line

    def _joined(self, record: _Unfinished, line: str) -> str | None:
        text, format = record.texts[-1], record.first.format
        if len(text) > _LONGEST:
            return None
        if not format.many_lines and (record.gap or len(record.lines) >= _MOST_LINES):
            return None
        # Output such as "3 passed" would lengthen a whole record's last number, so there must be a sign of wrapping.
        if text[-1].isdecimal() and not format.many_lines and _NUMBER_FIRST.fullmatch(line):
            widths = [self._wrap_width, *(len(earlier.text) for earlier in record.lines)]
            wrapped = widths[-1] == widths[-2]
            if not wrapped and type(self._read(format, text, Boundary.MORE, joined=False)) is Record:
                return None
        # A rank or a time stamp stands before each of the record's lines.
        prefix = record.first.prefix[: record.first.prefix.rfind(" ") + 1]
        if prefix.strip() and _DIGITS.sub("0", line[: len(prefix)]) == _DIGITS.sub("0", prefix):
            line = line[len(prefix) :]
        elif record.first.rank and line.startswith(rank := rank_of(line)):
            line = line[len(rank) :]
        return format.join(text, line)

    def _close(self, boundary: Boundary) -> Iterator[Entry]:
        """Reads the open record from as many of its lines as can be read, and gives back the others."""
        record, self._unfinished = self._unfinished, None
        if record is None:
            return
        reading, used = self._longest_reading(record, boundary)
        if used > 1:
            self._wrap_width = len(record.lines[0].text)
        first, number = record.first, record.lines[0].line
        for found in reading if isinstance(reading, list) else filter(None, [reading]):
            entry = _copier(found)(number)
            if first.number:
                entry = self._counts.applied(first.number, entry)
            if first.rank and isinstance(entry, Record | MathMode):
                entry = entry._replace(rank=first.rank)
            if type(entry) is Record:
                self._previous = entry
            yield entry
        if self._wants_text:
            yield from record.lines[used:]

    def _longest_reading(self, record: _Unfinished, boundary: Boundary) -> tuple[Reading, int]:
        """The entry, and how many of the record's lines it takes."""
        format, lines = record.first.format, len(record.texts)
        whole = self._read(format, record.texts[-1], boundary, joined=lines > 1)
        if whole is None or type(whole) is BadLine:
            for used in range(lines - 1, 0, -1):
                part = self._read(format, record.texts[used - 1], Boundary.MORE, joined=used > 1)
                # A command that reads with defaults is no good if its next line holds more of its flags.
                lacks_flags = isinstance(part, Record) and part.defaulted and "--" in record.lines[used].text
                if part is not None and type(part) is not BadLine and not lacks_flags:
                    return part, used
        return whole, 0 if whole is None else lines

    def _read(self, format: Format, text: str, boundary: Boundary, joined: bool) -> Reading:
        plain = boundary is Boundary.MORE and not joined
        if plain and text in self._entries:
            return self._entries[text]
        entry: Reading
        try:
            entry = format.read(text, Context() if plain else Context(boundary, self._previous))
        except Ambiguous as error:
            entry = [BadLine(0, str(error))]  # as a list it is a whole reading, and no shorter one is tried
        except ValueError as error:
            entry = BadLine(0, str(error))
        return _remember(self._entries, text, entry) if plain else entry


def _copier(entry: Entry) -> Callable[[int], Entry]:
    """A function that gives the entry on another line, several times faster than `_replace`."""
    kind, fields, place = type(entry), list(entry), entry._fields.index("line")

    def on_line(number: int) -> Entry:
        fields[place] = number
        return tuple.__new__(kind, fields)

    return on_line


def _remember(cache: dict[str, Any], key: str, value: Any) -> Any:
    if len(key) < _CACHED_LENGTH:
        if len(cache) >= _CACHE_SIZE:
            cache.clear()
        cache[key] = value
    return value
