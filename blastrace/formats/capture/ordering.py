"""Joins each call of a capture to its return, and gives the calls in the order in which they began."""

from collections import OrderedDict
from collections.abc import Iterator
from itertools import count

from blastrace.formats.capture.decoding import Return, decoded
from blastrace.formats.capture.framing import Frames
from blastrace.formats.entries import BadLine, Duration, Entry, Record, UnknownCall, Unseen

# Threads return out of turn, so calls wait in memory for an earlier one. Past this many, we look ahead for its return.
MOST_WAITING = 4096


def entries(frames: Frames) -> Iterator[Entry]:
    """A call's place in the file stands in for the number of a line."""
    waiting: OrderedDict[int, Record | UnknownCall] = OrderedDict()
    returns: dict[int, Return] = {}  # of the calls that wait
    late: dict[int, Return] | None = None
    unseen: list[Unseen] = []
    interruption = ""
    lines = count(1)
    for event in decoded(frames):
        if isinstance(event, Unseen):
            unseen.append(event)
        elif isinstance(event, Duration):
            yield event
        elif not isinstance(event, Return):
            waiting[event.number] = event
        elif event.number in waiting:
            returns[event.number] = event
        elif late is None:
            raise frames.damaged(event.position, f"call {event.number} returns, but had not begun")
        if len(waiting) > MOST_WAITING:
            if late is None:
                late, interruption = _looked_ahead(frames)
            number, oldest = waiting.popitem(last=False)
            yield _joined(oldest, late.pop(number, None), next(lines), interruption)
        while returns and next(iter(waiting)) in returns:
            number, oldest = waiting.popitem(last=False)
            yield _joined(oldest, returns.pop(number), next(lines))
    for number, entry in waiting.items():
        yield _joined(entry, returns.get(number), next(lines), _interruption(frames, unseen))
    yield from unseen
    if frames.cut:
        yield BadLine(next(lines), frames.cut)


def _joined(entry: Record | UnknownCall, end: Return | None, line: int, interruption: str = "") -> Record | UnknownCall:
    if end is None:
        return entry._replace(line=line, interruption=interruption)
    if isinstance(entry, UnknownCall):
        return entry._replace(line=line, outcome=end.outcome)
    return entry._replace(line=line, outcome=end.outcome, seconds=end.seconds, load_outputs=end.load_outputs)


def _interruption(frames: Frames, unseen: list[Unseen]) -> str:
    """Why a call may lack its return through no fault of its own. The frames must have been read to their end."""
    if frames.cut:
        return "the capture is cut off"
    return next((each.text for each in unseen if each.kind in ("incomplete", "interrupted")), "")


def _looked_ahead(frames: Frames) -> tuple[dict[int, Return], str]:
    """The returns of the calls during which MOST_WAITING or more others began, and any interruption."""
    recent: OrderedDict[int, None] = OrderedDict()
    late, unseen = {}, []
    for event in decoded(frames):
        if isinstance(event, Record | UnknownCall):
            recent[event.number] = None
            if len(recent) > MOST_WAITING:
                recent.popitem(last=False)
        elif isinstance(event, Return) and event.number not in recent:
            late[event.number] = event
        elif isinstance(event, Unseen):
            unseen.append(event)
    return late, _interruption(frames, unseen)
