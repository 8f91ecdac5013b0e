"""Takes records from the ring to the logs."""

import os
from collections.abc import Mapping

from blastrace.record.logs import Logs, Ongoing, Origin
from blastrace.record.ring import Ring
from blastrace.record.shape import Shape, shape_of
from blastrace.record.tally import Tally
from blastrace.record.wire import CALL, LIBRARY, RECORD, RETURN, SITE, TEXT


class Reader:
    def __init__(self, ring: Ring, logs: Logs, tally: Tally | None) -> None:
        self._ring, self._logs, self._tally = ring, logs, tally
        self._sites: dict[int, str] = {}
        self._callees: dict[int, Mapping[str, str]] = {}  # the library that each site calls
        self._running: dict[int, tuple[Shape, Ongoing]] = {}  # by thread
        self.libraries: dict[str, Mapping[str, str]] = {}  # by path: all that the program is known to have loaded

    def catch_up(self) -> None:
        for block in self._ring.take():
            self._read_texts(block)
            if self._tally:
                self._tally.add_records(block)
            if self._logs.one_by_one or self._logs.watchers:
                self._read_calls(block)

    def origin(self, process: int, thread: int, site: int) -> Origin:
        return Origin(process, str(thread), self._sites.get(site), self._callees.get(site, {}))

    def _read_texts(self, block: bytes) -> None:
        kinds = block[:: RECORD.size]
        if SITE not in kinds and LIBRARY not in kinds:
            return
        for kind, site, padded in TEXT.iter_unpack(block):
            if kind == SITE:
                self._sites[site] = os.fsdecode(padded.rstrip(b"\0"))
            elif kind == LIBRARY:
                path = os.fsdecode(padded.rstrip(b"\0"))
                self._callees[site] = self.libraries.setdefault(path, {"library": path})

    def _read_calls(self, block: bytes) -> None:
        logs, running = self._logs, self._running
        for kind, packed, nanoseconds, process, thread, site, *values in RECORD.iter_unpack(block):
            if kind == CALL:
                shape = shape_of(packed)
                call = shape.call_with(values[:4], values[4:])
                ongoing = logs.begin(call, self.origin(process, thread, site), None, shape.loggers)
                if ongoing.visits or logs.session.events:
                    running[thread] = shape, ongoing
            elif kind == RETURN and thread in running:
                shape, ongoing = running.pop(thread)
                logs.end(ongoing, None, str(shape.refusal or "ok"), host_seconds=nanoseconds / 1e9)
