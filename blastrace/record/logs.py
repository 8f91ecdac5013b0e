"""The sessions that a run's calls go to: its own, and those that processes have opened to watch themselves."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from blastrace.layers.session import Logger, Session
from blastrace.layers.settings import Layer
from blastrace.record.wire import Route
from blastrace.routines import Call
from blastrace.routines.errors import NumericsError

if TYPE_CHECKING:
    from blastrace.layers.inspection import Inspector, Visit
    from blastrace.operands import Snapshot


class Origin(NamedTuple):
    process: int
    thread: str
    site: str | None
    library: Mapping[str, str]


class Ongoing(NamedTuple):
    call: Call
    origin: Origin
    visits: "list[tuple[Inspector, Visit]]"


class Logs:
    """The caller keeps threads apart."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.watchers: dict[Session, int] = {}  # each with the process that it watches
        settings = session.settings
        self.one_by_one = bool(settings.layers & ~Layer.PROFILE) or settings.checks_numerics  # else a tally will do
        self.calls = 0  # that the run's own session has been shown
        self._owed: dict[int, Ongoing] = {}  # the calls whose events are yet to be written

    def wants(self, name: str) -> bool:
        return self.session.settings.routines is None or name in self.session.settings.routines

    def sessions(self, process: int | None, name: str) -> list[Session]:
        """Those that take the calls of this name one by one, from this process or from any.

        The run's own is last, since it alone may raise.
        """
        watching = [session for session, watched in self.watchers.items() if process in (watched, None)]
        return [*watching, self.session] if self.one_by_one and self.wants(name) else watching

    def want_operands(self, process: int | None, name: str) -> bool:
        return any(session.inspector and session.inspector.wants_operands for session in self.sessions(process, name))

    def route(self, name: str) -> Route:
        """The cheapest that serves the sessions that take calls one by one."""
        sessions = self.sessions(None, name)
        if self.want_operands(None, name):
            return Route.ASK
        if any(session.events or session.inspector for session in sessions):
            return Route.TIME
        return Route.LIST if sessions else Route.IGNORE

    def begin(self, call: Call, origin: Origin, before: "Snapshot | None", loggers: dict[Session, Logger]) -> Ongoing:
        """`loggers` is a cache that calls of one shape share."""
        ongoing = Ongoing(call, origin, [])
        if self.session.events and self.wants(call.name):
            self._owed[id(ongoing)] = ongoing
        for session in self.sessions(origin.process, call.name):
            self.calls += session is self.session
            if session not in loggers:
                loggers[session] = session.logger(call)
            loggers[session](call.args)
            if inspector := session.inspector:
                try:
                    ongoing.visits.append((inspector, inspector.begin(call, before, origin.site, origin.library)))
                except NumericsError as error:
                    self.end(ongoing, None, str(error))
                    raise
        return ongoing

    def end(self, ongoing: Ongoing, after: "Snapshot | None", outcome: str, **times: float | None) -> None:
        """`times` are host_seconds and device_seconds."""
        self._write_event(ongoing, outcome, **times)
        for inspector, visit in ongoing.visits:
            inspector.end(visit, after, outcome, times.get("device_seconds") or times.get("host_seconds"))

    def close(self) -> None:
        for ongoing in list(self._owed.values()):
            self._write_event(ongoing, "it never returned")
        for session in (*self.watchers, self.session):
            session.close()

    def _write_event(self, ongoing: Ongoing, outcome: str, **times: float | None) -> None:
        call, origin, _ = ongoing
        if self.session.events and self._owed.pop(id(ongoing), None):
            facts: dict[str, Any] = {"process": origin.process, "thread": origin.thread, "site": origin.site}
            self.session.events.write(call, {"host_seconds": None, **times, **facts, "outcome": outcome})
