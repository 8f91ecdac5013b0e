"""A session: the open logs of one set of settings."""

import threading
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from contextlib import ExitStack
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from blastrace.formats import bench_template, handle_line, profile_key, profile_line, trace_template
from blastrace.layers.naming import BufferNames
from blastrace.layers.settings import Layer, Settings
from blastrace.layers.sinks import TextSink
from blastrace.routines import Call, Mode, Role

if TYPE_CHECKING:
    from blastrace.layers.events import EventLog
    from blastrace.layers.inspection import Inspector

Logger = Callable[[Mapping[str, Any]], None]
_LINES_KEPT = 16


class Session:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.names = BufferNames()
        self.closed = False
        self.events: EventLog | None = None
        self.inspector: Inspector | None = None
        self._sinks: dict[Layer, TextSink] = {}
        self._lock = threading.Lock()
        self._counts: Counter[Hashable] = Counter()
        self._profiled: dict[Hashable, Call] = {}
        self._counts_written: Counter[Hashable] = Counter()
        with ExitStack() as files:
            self._open(files)
            self._files = files.pop_all()
        for sink in set(self._sinks.values()):
            sink.start()
        self.notes = Layer.INTERNAL in settings.layers
        self.logs_calls = bool(settings.layers & ~Layer.INTERNAL) or settings.checks_numerics

    def _open(self, files: ExitStack) -> None:
        destinations, by_path = dict(self.settings.destinations), {}
        for layer in self.settings.layers & ~Layer.CAPTURE:
            destination = destinations.get(layer)
            path = destination and destination.path
            if path not in by_path:
                by_path[path] = TextSink(destination)
                files.callback(by_path[path].close)
            self._sinks[layer] = by_path[path]
        if Layer.EVENTS in self._sinks:
            from blastrace.layers.events import EventLog

            self.events = EventLog(self._sinks[Layer.EVENTS])
        if Layer.CAPTURE in self.settings.layers or self.settings.checks_numerics:
            from blastrace.layers.inspection import Inspector

            self.inspector = Inspector(self.settings)
            files.callback(self.inspector.close)

    def wants(self, call: Call) -> bool:
        return self.settings.routines is None or call.name in self.settings.routines

    def logger(self, call: Call) -> Logger:
        """Writes the trace and bench lines, and counts for the profile, of calls that differ from this one only
        in scalars and operands. It takes their arguments."""
        style, sinks = self.settings.style, self._sinks
        trace = trace_template(call, style) if Layer.TRACE in sinks else None
        bench = bench_template(call, style) if Layer.BENCH in sinks else None
        lines = [(sinks[layer], line) for layer, line in ((Layer.TRACE, trace), (Layer.BENCH, bench)) if line]
        if trace and bench and sinks[Layer.TRACE] is sinks[Layer.BENCH]:  # twins stay together, whatever threads do
            lines = [(sinks[Layer.TRACE], lambda args: f"{trace(args)}\n{bench(args)}")]
        profiles = Layer.PROFILE in sinks
        operands = itemgetter(*call.routine.named(Role.OPERAND))
        scalars = itemgetter(*call.routine.scalars) if call.routine.scalars else bool
        recent: dict[Hashable, list[tuple[TextSink, bytes]]] = {}  # loops repeat their calls exactly

        def log(args: Mapping[str, Any]) -> None:
            key = (operands(args), repr(scalars(args)))  # repr tells -0 from 0
            texts = recent.get(key)
            if texts is None:
                if len(recent) >= _LINES_KEPT:
                    recent.clear()
                texts = recent[key] = [(sink, f"{line(args)}\n".encode()) for sink, line in lines]
            for sink, text in texts:
                sink.write_bytes(text)
            if profiles:
                self.count(call.changed(**args))

        return log

    def count(self, call: Call, times: int = 1) -> None:
        """Adds to the profile."""
        key = profile_key(call)
        with self._lock:
            self._profiled.setdefault(key, call)
            self._counts[key] += times

    def log_handle(self, name: str, value: int | str | None, mode: Mode) -> None:
        if Layer.TRACE in self._sinks and self.settings.routines is None:
            self._sinks[Layer.TRACE].write(handle_line(name, value, mode, self.settings.style) + "\n")

    def note(self, kind: str, details: Mapping[str, object]) -> None:
        """An internal line."""
        fields = [f"{key}={value}".replace(",", ";") for key, value in details.items()]
        self._sinks[Layer.INTERNAL].write(",".join(["blastrace_internal", kind, *fields]) + "\n")

    def flush(self) -> None:
        """Brings the events up to date, and the profile too if it has a file to itself."""
        if self.events:
            self.events.flush()
        sink = self._sinks.get(Layer.PROFILE)
        with self._lock:
            if sink and list(self._sinks.values()).count(sink) == 1 and sink.rewrite(self._profile(self._counts)):
                self._counts_written = self._counts.copy()

    def close(self) -> None:
        self.closed = True
        with self._files:
            self.flush()
            if unwritten := self._counts - self._counts_written:
                self._sinks[Layer.PROFILE].write(self._profile(unwritten))

    def _profile(self, counts: Counter[Hashable]) -> str:
        style = self.settings.style
        return "".join(profile_line(self._profiled[key], count, style) + "\n" for key, count in counts.items())
