"""The wrapper around every routine, which shows each call to the sessions that are open."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import wrapt

from blastrace.formats.entries import Operands
from blastrace.layers.naming import BufferNames
from blastrace.layers.observer import Ending, Need, Origin, begin_all
from blastrace.layers.scopes import regions
from blastrace.layers.session import Session
from blastrace.layers.sites import call_site
from blastrace.routines import Call
from blastrace.routines.errors import Error

_UNKNOWN_ORIGIN = Origin()


class Runnable(Protocol):
    """A call together with its memory, about to run."""

    name: str  # as logged
    sessions: tuple[Session, ...]  # its handle's

    @property
    def library(self) -> Mapping[str, str]: ...

    def logged_call(self, names: BufferNames) -> Call: ...

    def snapshot(self, *, outputs: bool) -> Operands | None:
        """Waits for the operands. None if the call is invalid."""

    def run(self, note: Callable[[str, Mapping[str, object]], None] | None = None) -> Any: ...

    @property
    def ended(self) -> bool: ...

    def device_seconds(self) -> float | None:
        """Waits for the call to end."""


def logged(
    function: Callable[..., Any], bind: Callable[[tuple[Any, ...], dict[str, Any]], Runnable]
) -> Callable[..., Any]:
    """Wraps a routine whose first argument is a handle, and which runs what `bind` makes of its arguments."""

    def wrapper(_wrapped: object, _instance: None, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        invocation = bind(args, kwargs)
        if invocation.sessions or regions:
            return _observed(invocation, (*invocation.sessions, *regions))
        return invocation.run()

    return wrapt.FunctionWrapper(function, wrapper)


def _observed(invocation: Runnable, sessions: Sequence[Session]) -> Any:
    """Logs the call, then runs it."""
    name, most, observed, noting = invocation.name, Need.NOTHING, [], []
    for session in sessions:
        if need := session.need(name):
            observed.append((session, invocation.logged_call(session.names)))
            most = need if need > most else most
        if session.wants_notes(name):
            noting.append(session)
    if most > Need.CALL or noting:
        return _followed(invocation, observed, most, noting)
    for session, call in observed:
        session.begin(call, _UNKNOWN_ORIGIN, None)
    return invocation.run()


def _followed(invocation: Runnable, observed: list[tuple[Session, Call]], need: Need, noting: list[Session]) -> Any:
    """Runs it for sessions that want to know how it goes."""

    def note(kind: str, details: Mapping[str, object]) -> None:
        for session in noting:
            session.note(kind, details)

    origin = Origin(call_site(), invocation.library, threading.current_thread().name)
    end = begin_all(observed, origin, invocation.snapshot(outputs=False) if need is Need.OPERANDS else None)
    start = time.perf_counter()
    try:
        result = invocation.run(note)
    except BaseException as error:
        if end:
            end(Ending(str(error) if isinstance(error, Error) else None, time.perf_counter() - start))
        raise
    host_seconds = time.perf_counter() - start
    if end:
        outputs = invocation.snapshot(outputs=True) if need is Need.OPERANDS else None
        seconds = invocation.device_seconds() if need is Need.OPERANDS or invocation.ended else None
        end(Ending("ok", host_seconds, seconds, outputs, invocation.device_seconds if seconds is None else None))
    return result
