"""Counts equal calls. A profile needs no more, and this is many times quicker than making a call of each."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from blastrace.formats import Record
from blastrace.record.listings import BRIEF_LISTING, brief_call_of
from blastrace.record.schema import Event

_MOST_KEYS, _BATCH = 200_000, 10_000

Consumer = Callable[[Iterable[Record]], None]


class Batches:
    """Hands on single calls many at a time."""

    def __init__(self, deliver: Consumer) -> None:
        self._deliver = deliver
        self._records: list[Record] = []

    def add(self, record: Record) -> None:
        self._records.append(record)
        if len(self._records) == _BATCH:
            self.flush()

    def flush(self) -> None:
        if self._records:
            self._deliver(self._records)
            self._records = []


class Tally:
    """Hands its counts to `deliver` when it is full, and on `flush`."""

    def __init__(self, deliver: Consumer) -> None:
        self._deliver = deliver
        self._counts: defaultdict[bytes, int] = defaultdict(int)
        self._nanoseconds: defaultdict[bytes, int] = defaultdict(int)

    def add(self, block: bytes) -> None:
        counts, times, began = self._counts, self._nanoseconds, int(Event.BEGAN)
        for event, nanoseconds, key in BRIEF_LISTING.iter_unpack(block):
            if event == began:
                counts[key] += 1
            else:
                times[key] += nanoseconds
        if len(counts) > _MOST_KEYS:
            self.flush()

    def flush(self) -> None:
        if self._counts:
            self._deliver(
                Record(brief_call_of(key), count, seconds=self._nanoseconds.get(key, 0) / count / 1e9 or None)
                for key, count in self._counts.items()
            )
        self._counts.clear()
        self._nanoseconds.clear()
