"""Finds the records of every format among a program's other output."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from blastrace.formats.entries import BadLine, Entry, Record, Text
from blastrace.formats.readers import trace
from blastrace.formats.readers.format import Context, Ending, Format
from blastrace.formats.readers.scanning.blocks import TOO_LONG
from blastrace.formats.readers.scanning.folding import folded
from blastrace.formats.readers.scanning.markers import Start, find_starts

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|\(B)|[\0\ufeff]")
_TYPOGRAPHY = {0xA0: " ", 0x2212: "-", 0x2013: "-", 0x2014: "--"}  # as web pages and word processors leave it
_HEADLESS = re.compile(r"[^#]*[,;]atomics_(?:not_)?allowed\W{0,9}")
_FENCE = re.compile(r"[\s>]*(?:```|~~~)")
_NUMBER_FIRST = re.compile(r"[\d.](?:(?! -+[A-Za-z]|=|atomics).)*")
_DIGITS = re.compile(r"\d")
_MOST_LINES = 48  # of one record
_CACHE_SIZE, _CACHED_LENGTH = 8192, 1000


@dataclass
class _Open:
    """A record that may go on: its text as of each line so far, and those lines."""

    start: Start
    texts: list[str]
    lines: list[Text]
    gap: bool = False  # whether a blank line has come since


class Scanner:
    def __init__(self, *, text: bool) -> None:
        self._wants_text = text
        self._open: _Open | None = None
        self._previous: Record | None = None
        self._wrap_width = 80
        self._known: dict[str, tuple[Any, tuple[Any, ...], tuple[Any, ...]]] = {}  # an entry, around its number
        self._resume = 0  # the line from which `_known` takes more
        self._starts: dict[str, list[Start]] = {}
        self._entries: dict[str, Entry | None] = {}

    def scan(self, blocks: Iterable[list[str]], *, fold: bool) -> Iterator[Entry]:
        number = 1
        for block in blocks:
            # A block's last line stays apart, since its twin may begin the next block.
            records = folded(block[:-1], number) if fold and not self._open else None
            if records is None:
                yield from self._lines(block, number)
            else:
                yield from records
                yield from self._lines(block[-1:], number + len(block) - 1)
            number += len(block)
        if self._open:
            yield from self._close(Ending.FILE if self._open.gap else Ending.ABRUPT)

    def _lines(self, lines: list[str], first_number: int) -> Iterator[Entry]:
        # Large logs are mostly clean trace lines, or lines that repeat, so those go past everything else.
        known, new = self._known, tuple.__new__
        for number, line in enumerate(lines, first_number):
            if self._open:
                yield from self._line(number, line)
                continue
            if parts := known.get(line):
                entry = new(parts[0], parts[1] + (number,) + parts[2])
            else:
                entry = trace.read_clean(line, number)
                if entry is None:
                    found = list(self._line(number, line))
                    if self._open or len(found) != 1:
                        yield from found
                        continue
                    entry = found[0]
                if number >= self._resume:
                    if len(known) >= _CACHE_SIZE:  # lines hardly repeat here, so keeping them costs more than it saves
                        known.clear()
                        self._resume = number + 20 * _CACHE_SIZE
                    at = entry._fields.index("line")
                    _remember(known, line, (type(entry), entry[:at], entry[at + 1 :]))
            if type(entry) is Record:
                self._previous = entry
            yield entry

    def _line(self, number: int, line: str) -> Iterator[Entry]:
        if line == TOO_LONG:
            yield from self._close(Ending.MORE)
            yield BadLine(number, "the line is longer than 1 MB")
            return
        if not (line.isascii() and line.isprintable()):
            line = _ESCAPES.sub("", line).translate(_TYPOGRAPHY)
        for part in line.rstrip("\r").split("\r"):  # a progress bar may have been drawn before a record or after it
            starts = self._starts.get(part)
            if starts is None:
                starts = _remember(self._starts, part, find_starts(part))
            if not starts:
                yield from self._other(Text(number, part))
            for start in starts:
                yield from self._close(Ending.MORE)
                self._open = _Open(start, [start.text], [Text(number, part)])
                if start.form.finished(start.text):
                    yield from self._close(Ending.MORE)

    def _other(self, line: Text) -> Iterator[Entry]:
        """Takes a line on which no record begins."""
        record = self._open
        if not line.text.strip(' \t,;"'):
            if record:
                record.gap = True
            return
        if record and _FENCE.match(line.text):
            yield from self._close(Ending.FENCE)
        elif record and (joined := self._joined(record, line.text)):
            record.texts.append(joined)
            record.lines.append(line)
            if record.start.form.finished(joined):
                yield from self._close(Ending.MORE)
            return
        yield from self._close(Ending.MORE)
        if "atomics_" in line.text and _HEADLESS.fullmatch(line.text):
            yield BadLine(line.line, "the line ends as a trace line does, but has no routine's name")
        elif self._wants_text:
            yield line

    def _joined(self, record: _Open, line: str) -> str | None:
        text = record.texts[-1]
        if record.gap or len(record.lines) >= _MOST_LINES or len(text) + len(line) > 1 << 16:
            return None
        # Output such as "3 passed" would lengthen a whole record's last number, so there must be a sign of wrapping.
        if text[-1].isdecimal() and _NUMBER_FIRST.fullmatch(line):
            widths = [self._wrap_width, *(len(earlier.text) for earlier in record.lines)]
            if widths[-1] != widths[-2] and type(self._read(record.start.form, text, Ending.MORE, False)) is Record:
                return None
        # A rank or a time stamp stands before each of the record's lines.
        prefix = record.start.prefix[: record.start.prefix.rfind(" ") + 1]
        if prefix.strip() and _DIGITS.sub("0", line[: len(prefix)]) == _DIGITS.sub("0", prefix):
            line = line[len(prefix) :]
        return record.start.form.join(text, line)

    def _close(self, ending: Ending) -> Iterator[Entry]:
        """Reads the open record from as many of its lines as can be read, and gives back the others."""
        record, self._open = self._open, None
        if record is None:
            return
        used = len(record.texts)
        entry = self._read(record.start.form, record.texts[-1], ending, used > 1)
        for fewer in range(used - 1, 0, -1):
            if entry is not None and type(entry) is not BadLine:
                break
            shorter = self._read(record.start.form, record.texts[fewer - 1], Ending.MORE, fewer > 1)
            # A part of a record that reads with defaults is not better than the whole that does not read.
            if shorter is not None and type(shorter) is not BadLine and not _is_partial(shorter, record, fewer):
                entry, used = shorter, fewer
        if entry is None:
            used = 0
        else:
            if used > 1:
                self._wrap_width = len(record.lines[0].text)
            entry = entry._replace(line=record.lines[0].line)
            if record.start.repeats > 1 and "count" in entry._fields:
                entry = entry._replace(count=entry.count * record.start.repeats)  # type: ignore[call-arg, operator]
            if type(entry) is Record:
                self._previous = entry
            yield entry
        if self._wants_text:
            yield from record.lines[used:]

    def _read(self, form: Format, text: str, ending: Ending, joined: bool) -> Entry | None:
        plain = ending is Ending.MORE and not joined
        if plain and text in self._entries:
            return self._entries[text]
        entry: Entry | None
        try:
            entry = form.read(text, Context() if plain else Context(ending, self._previous))
        except ValueError as error:
            entry = BadLine(0, str(error))
        return _remember(self._entries, text, entry) if plain else entry


def _is_partial(entry: Entry, record: _Open, used: int) -> bool:
    """Whether a command was read with defaults although its next line holds more of its flags."""
    return isinstance(entry, Record) and bool(entry.defaulted) and "--" in record.lines[used].text


def _remember(cache: dict[str, Any], key: str, value: Any) -> Any:
    if len(key) < _CACHED_LENGTH:
        if len(cache) >= _CACHE_SIZE:
            cache.clear()
        cache[key] = value
    return value
