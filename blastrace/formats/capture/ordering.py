"""Joins each call of a capture to its return, and gives the calls in the order in which they began."""

from collections import OrderedDict
from collections.abc import Iterator

from blastrace.formats.capture.decoding import Return, decoded
from blastrace.formats.capture.framing import Frames
from blastrace.formats.entries import BadLine, Entry, Record, UnknownCall

# Threads return out of turn, so calls wait in memory for an earlier one. Past this many, we look ahead for its return.
MOST_WAITING = 4096


def entries(frames: Frames) -> Iterator[Entry]:
    """A call's place in the file stands in for the number of a line."""
    waiting: OrderedDict[int, Record | UnknownCall] = OrderedDict()
    late: dict[int, Return] | None = None
    line = 0
    for event in decoded(frames):
        if not isinstance(event, Return):
            line += 1
            waiting[event.number] = event._replace(line=line)
        elif event.number in waiting:
            waiting[event.number] = _returned(waiting[event.number], event)
        elif late is None:
            raise frames.damaged(event.position, f"call {event.number} returns, but had not begun")
        if len(waiting) > MOST_WAITING:
            late = _late_returns(frames) if late is None else late
            number, oldest = waiting.popitem(last=False)
            yield _returned(oldest, late.pop(number)) if number in late else oldest
        while waiting and next(iter(waiting.values())).outcome is not None:
            yield waiting.popitem(last=False)[1]
    yield from waiting.values()
    if frames.cut:
        yield BadLine(line + 1, frames.cut)


def _returned(entry: Record | UnknownCall, end: Return) -> Record | UnknownCall:
    if isinstance(entry, UnknownCall):
        return entry._replace(outcome=end.outcome)
    return entry._replace(outcome=end.outcome, seconds=end.seconds, load_outputs=end.load_outputs)


def _late_returns(frames: Frames) -> dict[int, Return]:
    """Of the calls during which MOST_WAITING or more others began."""
    recent: OrderedDict[int, None] = OrderedDict()
    late = {}
    for event in decoded(frames):
        if not isinstance(event, Return):
            recent[event.number] = None
            if len(recent) > MOST_WAITING:
                recent.popitem(last=False)
        elif event.number not in recent:
            late[event.number] = event
    return late
