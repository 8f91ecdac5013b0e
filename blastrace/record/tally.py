"""Counts calls by shape. A profile needs no more, and this is many times quicker than making a call of each."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator

from blastrace.formats import Record, profile_key
from blastrace.record.shape import Shape
from blastrace.record.wire import BRIEF_RECORD, CALL, CLASSES, RETURN
from blastrace.routines import Call

_MOST_SHAPES = 200_000

Consumer = Callable[[Iterable[Record]], None]


class Tally:
    """Hands its counts to `deliver` when it is full, and on `flush`."""

    def __init__(self, deliver: Consumer) -> None:
        self._deliver = deliver
        self._counts: defaultdict[Hashable, int] = defaultdict(int)
        self._nanoseconds: defaultdict[Hashable, int] = defaultdict(int)
        self._examples: dict[Hashable, Call] = {}  # for the calls that came by no record

    def add_records(self, block: bytes) -> None:
        counts, times = self._counts, self._nanoseconds
        for kind, shape, nanoseconds in BRIEF_RECORD.iter_unpack(block):
            if kind == CALL:
                counts[shape] += 1
            elif kind == RETURN:
                times[shape] += nanoseconds
        self._make_room()

    def add_call(self, call: Call) -> None:
        key = (call.shape, profile_key(call), call.args.get("beta") == 0)
        self._examples.setdefault(key, call)
        self._counts[key] += 1
        self._make_room()

    def add_time(self, record: bytes, seconds: float) -> None:
        self._nanoseconds[BRIEF_RECORD.unpack(record)[1]] += round(seconds * 1e9)

    def flush(self) -> None:
        self._deliver(self._records())
        for table in (self._counts, self._nanoseconds, self._examples):
            table.clear()

    def _make_room(self) -> None:
        if len(self._counts) + 10 * len(self._examples) > _MOST_SHAPES:  # an example takes the room of ten
            self.flush()

    def _records(self) -> Iterator[Record]:
        for key, count in self._counts.items():
            call = _example(key) if isinstance(key, bytes) else self._examples[key]
            yield Record(call, count, seconds=self._nanoseconds.get(key, 0) / count / 1e9 or None)


def _example(key: bytes) -> Call:
    """With the classes of its scalars for their values."""
    call = Shape(key[CLASSES.size :]).call
    return call.changed(**dict(zip(call.routine.scalars, map(float, CLASSES.unpack_from(key)), strict=False)))
