"""A session: the open logs of one set of settings, as one observer."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING

from blastrace.formats import Unseen, handle_line, unseen_comment, unseen_event
from blastrace.formats.entries import Operands
from blastrace.layers.naming import BufferNames
from blastrace.layers.observer import End, Need, Observer, Origin, begin_all
from blastrace.layers.settings import Layer, Settings
from blastrace.layers.sinks import TextSink
from blastrace.layers.text_logs import CallLines, Profile
from blastrace.routines import Call, Mode

if TYPE_CHECKING:
    from blastrace.layers.events import EventLog
    from blastrace.layers.inspection import Inspector


class Session:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.names = BufferNames()
        self.lines: CallLines | None = None
        self.profile: Profile | None = None
        self.events: EventLog | None = None
        self.inspector: Inspector | None = None
        self._sinks: dict[Layer, TextSink] = {}
        with ExitStack() as files:
            self._open(files)
            self._files = files.pop_all()
        for sink in set(self._sinks.values()):
            sink.start()
        self._observers: list[Observer] = [*filter(None, (self.lines, self.profile, self.events, self.inspector))]
        self._has_kernel_notes = Layer.INTERNAL in settings.layers

    def _open(self, files: ExitStack) -> None:
        settings, by_path = self.settings, {}
        for layer in settings.layers & ~Layer.CAPTURE:
            destination = dict(settings.destinations).get(layer)
            path = destination and destination.path
            if path not in by_path:
                by_path[path] = TextSink(destination)
                files.callback(by_path[path].close)
            self._sinks[layer] = by_path[path]
        if settings.layers & (Layer.TRACE | Layer.BENCH):
            self.lines = CallLines(self._sinks, settings.style)
        if Layer.PROFILE in settings.layers:
            self.profile = Profile(self._sinks[Layer.PROFILE], settings.style)
        if Layer.EVENTS in settings.layers:
            from blastrace.layers.events import EventLog  # these two are slow to import

            self.events = EventLog(self._sinks[Layer.EVENTS])
        if Layer.CAPTURE in settings.layers or settings.checks_numerics:
            from blastrace.layers.inspection import Inspector

            self.inspector = Inspector(settings)
            files.callback(self.inspector.close)

    def need(self, name: str) -> Need:
        if not self.settings.wants(name):
            return Need.NOTHING
        return self._observers[-1].need(name) if self._observers else Need.NOTHING  # the last needs the most

    def begin(self, call: Call, origin: Origin, before: Operands | None) -> End | None:
        if call.mode.inner and self.settings.outermost:
            return None
        if len(self._observers) == 1:
            return self._observers[0].begin(call, origin, before)
        return begin_all([(observer, call) for observer in self._observers], origin, before)

    def log_handle(self, name: str, value: int | str | None, mode: Mode) -> None:
        if Layer.TRACE in self._sinks and self.settings.routines is None:
            self._sinks[Layer.TRACE].write(handle_line(name, value, mode, self.settings.style) + "\n")

    def wants_notes(self, name: str) -> bool:
        """Whether the kernels of such a call are to be noted."""
        return self._has_kernel_notes and self.settings.wants(name)

    def note(self, kind: str, details: Mapping[str, object]) -> None:
        """An internal line."""
        fields = [f"{key}={value}".replace(",", ";") for key, value in details.items()]
        self._sinks[Layer.INTERNAL].write(",".join(["blastrace_internal", kind, *fields]) + "\n")

    def lines_for(self, unseen: Unseen) -> dict[TextSink, str]:
        """How each text log would say it."""
        events = self._sinks.get(Layer.EVENTS)
        return {
            sink: (unseen_event if sink is events else unseen_comment)(unseen) + "\n" for sink in self._sinks.values()
        }

    def log_unseen(self, unseen: Unseen) -> None:
        for sink, line in self.lines_for(unseen).items():
            sink.write(line)
        if self.inspector:
            self.inspector.log_unseen(unseen)

    def flush(self) -> None:
        """Brings the events up to date, and the profile too if it has a file to itself."""
        if self.events:
            self.events.flush()
        if self.profile and list(self._sinks.values()).count(self._sinks[Layer.PROFILE]) == 1:
            self.profile.rewrite()

    def close(self) -> None:
        with self._files:
            self.flush()
            if self.profile:
                self.profile.write_rest()
