"""Counts calls by shape. A profile needs no more, and this is many times quicker than making a call of each."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from struct import Struct

from blastrace.formats import Record, profile_key, shape_key
from blastrace.record.shape import Shape
from blastrace.record.wire import CALL, RECORD, RETURN, SHAPE
from blastrace.routines import Call

_BRIEF_RECORD = Struct(f"<B{SHAPE.size}sq{RECORD.size - SHAPE.size - 9}x")  # kind, shape, nanoseconds
_MOST_SHAPES = 400_000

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
        for kind, shape, nanoseconds in _BRIEF_RECORD.iter_unpack(block):
            if kind == CALL:
                counts[shape] += 1
            elif kind == RETURN:
                times[shape] += nanoseconds
        self._make_room()

    def add_call(self, call: Call) -> None:
        key = (shape_key(call), profile_key(call), call.args.get("beta") == 0)
        self._examples.setdefault(key, call)
        self._counts[key] += 1
        self._make_room()

    def add_time(self, shape: bytes, seconds: float) -> None:
        self._nanoseconds[shape] += round(seconds * 1e9)

    def flush(self) -> None:
        self._deliver(self._records())
        for table in (self._counts, self._nanoseconds, self._examples):
            table.clear()

    def _make_room(self) -> None:
        if len(self._counts) + 10 * len(self._examples) > _MOST_SHAPES:  # an example takes the room of ten
            self.flush()

    def _records(self) -> Iterator[Record]:
        for key, count in self._counts.items():
            call = Shape(key).call if isinstance(key, bytes) else self._examples[key]
            yield Record(call, count, seconds=self._nanoseconds.get(key, 0) / count / 1e9 or None)
