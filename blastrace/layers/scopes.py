"""Which sessions see a call: its handle's, from the environment, and those of the open `tracing` regions."""

import atexit
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from os import PathLike

from blastrace.layers.link import under_run
from blastrace.layers.relay import Relay
from blastrace.layers.session import Session
from blastrace.layers.settings import VARIABLES, Settings, read_settings

regions: list[Session] = []
_from_environment: dict[Settings, Session] = {}
_lock = threading.Lock()
_relay = cache(Relay)
os.register_at_fork(after_in_child=_from_environment.clear)  # the parent writes the profile


def environment_sessions() -> tuple[Session, ...]:
    """For a new handle. Those made under the same variables share a session, which lasts until the process ends."""
    settings = read_settings(os.environ)
    with _lock:
        if settings.active and settings not in _from_environment:
            _from_environment[settings] = Session(settings)
        own = [_from_environment[settings]] if settings.active else []
        return (*own, _relay()) if under_run() else tuple(own)


@atexit.register
def _close_sessions() -> None:
    while _from_environment:
        _from_environment.popitem()[1].close()


@contextmanager
def tracing(
    layers: int | str = "trace",
    *,
    path: str | PathLike[str] | None = None,
    trace_path: str | PathLike[str] | None = None,
    bench_path: str | PathLike[str] | None = None,
    profile_path: str | PathLike[str] | None = None,
    events_path: str | PathLike[str] | None = None,
    capture_path: str | PathLike[str] | None = None,
    capture: str | None = None,
    capture_limit: int | str | None = None,
    routines: str | None = None,
    style: str | None = None,
    check_numerics: int | None = None,
) -> Iterator[None]:
    """Logs the calls that any thread makes on any handle within the block.

    Each option means what its BLASTRACE_ variable means, and defaults to it. Logging that BLASTRACE_LAYER turned on
    goes on beside the region's, and keeps the paths in the environment to itself.
    """
    options = {key: value for key, value in locals().items() if key in VARIABLES}
    environment = dict(os.environ)
    if read_settings(environment).layers:
        environment = {name: value for name, value in environment.items() if not name.endswith("_PATH")}
    environment.pop(VARIABLES["check_numerics"], None)  # handles do that check themselves
    with region(read_settings(environment, **options)):
        yield


@contextmanager
def region(settings: Settings) -> Iterator[Session]:
    session = Session(settings)
    regions.append(session)
    try:
        yield session
    finally:
        regions.remove(session)
        session.close()
