"""The wrapper around every routine, which shows each call to the layers."""

import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any, Protocol

import wrapt

from blastrace.layers.naming import BufferNames
from blastrace.layers.relay import Relay
from blastrace.layers.scopes import regions
from blastrace.layers.session import Logger, Session
from blastrace.routines import Call
from blastrace.routines.errors import Error

if TYPE_CHECKING:
    from blastrace.operands import Snapshot

_PACKAGE = str(Path(__file__).parents[1]) + "/"


class Invocation(Protocol):
    """A call together with its memory, about to run."""

    session: Session | None  # its handle's

    @property
    def call(self) -> Call:
        """Its scalars and operands are placeholders; `logged_args` gives the real ones."""

    @property
    def loggers(self) -> dict[Session, Logger | None]:
        """A cache that invocations of the same shape share."""

    @property
    def library(self) -> Mapping[str, str]: ...

    def logged_args(self, names: BufferNames) -> dict[str, Any]: ...

    def snapshot(self, *, outputs: bool) -> "Snapshot | None":
        """Waits for the operands. None if the call is invalid."""

    def run(self, note: Callable[[str, Mapping[str, object]], None] | None = None) -> Any: ...

    @property
    def ended(self) -> bool: ...

    def device_seconds(self) -> float | None:
        """Waits for the call to end."""


def logged(
    function: Callable[..., Any], bind: Callable[[tuple[Any, ...], dict[str, Any]], Invocation]
) -> Callable[..., Any]:
    """Wraps a routine whose first argument is a handle, and which runs what `bind` makes of its arguments."""

    def wrapper(_wrapped: object, _instance: None, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        invocation = bind(args, kwargs)
        session = invocation.session
        if session is None and not regions:
            return invocation.run()
        return observe(invocation, (session, *regions) if session else tuple(regions))

    return wrapt.FunctionWrapper(function, wrapper)


def observe(invocation: Invocation, sessions: Iterable[Session]) -> Any:
    """Logs the call, then runs it."""
    watchers: list[tuple[Session, dict[str, Any]]] = []
    loggers = invocation.loggers
    for session in sessions:
        if session not in loggers:
            for finished in [each for each in list(loggers) if each.closed]:
                loggers.pop(finished, None)
            loggers[session] = session.logger(invocation.call) if session.wants(invocation.call) else None
        if log := loggers[session]:
            args = {}
            if session.logs_calls:
                log(args := invocation.logged_args(session.names))
            if session.notes or session.events or session.inspector:
                watchers.append((session, args))
    return _watch(invocation, watchers) if watchers else invocation.run()


def _watch(invocation: Invocation, watchers: Sequence[tuple[Session, dict[str, Any]]]) -> Any:
    def note(kind: str, details: Mapping[str, object]) -> None:
        for session, _ in watchers:
            if session.notes:
                session.note(kind, details)

    site = _call_site()
    with ExitStack() as layers:
        for session, args in watchers:
            call = invocation.call.changed(**args)
            if isinstance(session, Relay):
                layers.enter_context(session.watch(invocation, call, site))
            if session.events:
                layers.enter_context(_event(session, invocation, call, site))
            if session.inspector:
                layers.enter_context(_inspection(session, invocation, call, site))
        return invocation.run(note)


@contextmanager
def _event(session: Session, invocation: Invocation, call: Call, site: str | None) -> Iterator[None]:
    assert session.events
    start, outcome = time.perf_counter(), "ok"
    try:
        yield
    except Error as error:
        outcome = str(error)
        raise
    finally:
        thread = threading.current_thread().name
        facts = {"host_seconds": time.perf_counter() - start, "thread": thread, "site": site, "outcome": outcome}
        if outcome == "ok" and invocation.ended:
            facts["device_seconds"] = invocation.device_seconds()
        session.events.write(call, facts, None if invocation.ended else invocation.device_seconds)


@contextmanager
def _inspection(session: Session, invocation: Invocation, call: Call, site: str | None) -> Iterator[None]:
    inspector = session.inspector
    assert inspector
    wanted = inspector.wants_operands
    visit = inspector.begin(call, invocation.snapshot(outputs=False) if wanted else None, site, invocation.library)
    try:
        yield
    except Error as error:
        inspector.end(visit, None, str(error))
        raise
    if wanted:
        inspector.end(visit, invocation.snapshot(outputs=True), seconds=invocation.device_seconds())
    else:
        inspector.end(visit, None)


def _call_site() -> str | None:
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else None
