"""The observers of a run, and the cheapest route by which each call reaches them."""

import random
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from blastrace.formats import Unseen
from blastrace.formats.capture.framing import Kind
from blastrace.layers.observer import Observer, Origin
from blastrace.layers.session import Session
from blastrace.layers.settings import Layer, Numerics, Settings
from blastrace.record.auditing import Auditor
from blastrace.record.capture_file import CaptureFile
from blastrace.record.channel import Channel
from blastrace.record.schema import DEVICE_FUNCTIONS, ENTRIES, FIRST_UNLOGGED, Route
from blastrace.routines import Call


class Watch(NamedTuple):
    """Logs that a process has opened for its own calls."""

    session: Session
    process: int
    has_operands: bool
    mark: int  # of the findings, when it began


class Logs:
    """The run's own settings are split three ways: text that needs only listings, checks that need operands now and
    then, and a capture that the program writes itself.
    """

    def __init__(
        self, channel: Channel, directory: Path, settings: Settings, auditor: Auditor | None, *, offloads: bool
    ) -> None:
        self._control, self.settings, self._offloads = channel.control, settings, offloads
        self._auditor = auditor
        self._shapes_met: set[int] = set()
        self._draw = random.Random(0).random
        self.watches: dict[int, Watch] = {}
        self.capture: CaptureFile | None = None
        captures = settings.layers & Layer.CAPTURE
        with ExitStack() as files:
            if captures and not settings.only_nonfinite:
                destination = dict(settings.destinations)[Layer.CAPTURE]
                self.capture = CaptureFile(channel, directory, destination, settings.capture_limit)
                files.callback(self.capture.close)
            checks = replace(settings, layers=Layer(0) if self.capture else captures)
            self.checks = files.enter_context(closing(Session(checks)))
            text = replace(settings, layers=settings.layers & ~Layer.CAPTURE, numerics=Numerics(0))
            self.text = files.enter_context(closing(Session(text)))
            self._files = files.pop_all()
        self._control.scans_subnormals = settings.checks_subnormals
        self._control.asks_libraries = not offloads
        self.set_routes()

    @property
    def summarizes(self) -> bool:
        """With no layer, a summary takes the place of the logs."""
        return not self.settings.layers and not self._auditor

    def listed(self, process: int, name: str, *, is_own: bool = True) -> list[Observer]:
        """Those that take a call from the ring."""
        own = [self.text] if is_own and self.text.need(name) else []
        return [*self._watching(process, has_operands=False), *own]

    def asked(self, process: int, name: str, *, is_own: bool = True) -> list[Observer]:
        """Those that take it with its operands. Those that may raise come last."""
        own: list[Observer] = [self.checks] if is_own and self.checks.need(name) else []
        if is_own and self._auditor and self.settings.wants(name):
            own.append(self._auditor)
        return [*self._watching(process, has_operands=True), *own]

    def everyone(self, process: int, name: str) -> list[Observer]:
        """For a call that the recorder has not seen."""
        capture = [self.capture] if self.capture and self.settings.wants(name) else []
        return [*self.listed(process, name), *capture, *self.asked(process, name)]

    def of_device_call(self, call: Call, origin: Origin) -> list[Observer]:
        """Those that take it with its operands. The recorder cannot tell its shape, so the sample is drawn here."""
        is_own = (origin.number or 0) < FIRST_UNLOGGED
        capture = [self.capture] if is_own and self.capture and self.settings.wants(call.name) else []
        observers = [*capture, *self.asked(origin.process or 0, call.name, is_own=is_own)]
        if self._auditor and hash(call.shape) in self._shapes_met and self._draw() >= self._auditor.sample:
            return [each for each in observers if each is not self._auditor]
        self._shapes_met.add(hash(call.shape))
        return observers

    def _watching(self, process: int, *, has_operands: bool) -> list[Session]:
        return [
            each.session
            for each in self.watches.values()
            if (each.process, each.has_operands) == (process, has_operands)
        ]

    def set_routes(self) -> None:
        watched = Route(0)
        for watch in self.watches.values():
            watched |= Route.ASK if watch.has_operands else Route.LIST | Route.TIME
        sample = self._auditor.sample if self._auditor and not self._offloads and Route.ASK not in watched else 1
        self._control.unsampled = min(round((1 - sample) * 2**32), 2**32 - 1)
        own = self._own_route()
        self._holds = Route.HOLD in own
        if Route.LIST not in watched and not (self.text.lines or self.text.events):
            own |= Route.BRIEF
        routes = cache(partial(self._routes, own, watched))  # for thousands of entry points, flags are slow
        pairs = [
            routes(self.settings.wants(entry.precision.name), not entry.routine.lapack, bool(entry.routine.opaque))
            for entry in ENTRIES
        ]
        on_devices = [
            routes(any(map(self.settings.wants, each.logged_names)), False, False) for each in DEVICE_FUNCTIONS
        ]
        self._control.routes[:] = [usual for usual, _ in pairs + on_devices]
        self._control.unlogged_routes[:] = [unlogged for _, unlogged in pairs]

    def _routes(self, own: Route, watched: Route, wanted: bool, has_kernels: bool, opaque: bool) -> tuple[int, int]:
        """An entry point's usual route, and the one that it takes inside a call that is taken whole."""
        unlogged = watched | Route.ASK if self._offloads and has_kernels else watched
        usual = (own & ~Route.ASK if opaque else own) if wanted else Route(0)
        if self.settings.outermost or (self._auditor and wanted and not opaque):
            usual |= Route.WHOLE
        return usual | unlogged, unlogged

    def drop_spent_routes(self) -> None:
        """Once a capture of the non-finite calls is full, the program need hold no more inputs."""
        if self._holds and not (self.checks.inspector and self.checks.inspector.keeps_operands):
            self.set_routes()

    def _own_route(self) -> Route:
        route, inspector = Route.LOGGED, self.checks.inspector
        if self.text.lines or self.text.profile:
            route |= Route.LIST
        if self.text.events or self.summarizes:
            route |= Route.LIST | Route.TIME
        if self.capture:
            route |= Route.CAPTURE
        if self._auditor:
            route |= Route.ASK
        if self.settings.checks_numerics:
            route |= Route.ASK if Numerics.EVERY in self.settings.numerics else Route.SCAN
        if inspector and inspector.keeps_operands:
            route |= Route.SCAN | Route.HOLD
        return route

    def finish(self, unseen: list[Unseen], seconds: float) -> None:
        if self.text.events:
            self.text.events.log_duration(seconds)
        for each in unseen:
            self.text.log_unseen(each)
            self.checks.log_unseen(each)
        if self.capture:
            self.capture.writer.write_fields(Kind.DURATION, {"seconds": seconds})
            self.capture.finish(unseen)

    def close(self) -> None:
        with self._files:
            for watch in self.watches.values():
                watch.session.close()
