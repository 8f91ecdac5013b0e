"""The handle: a queue, its modes and its logs."""

import atexit
import os
from collections.abc import Hashable
from functools import cache
from types import TracebackType
from typing import Any, Literal, Self
from weakref import WeakSet

import pyopencl as cl

from blastrace.blas.abandoned import abandoned_queues, keep_when_abandoned
from blastrace.kernels.runtime.engine import Engine
from blastrace.kernels.runtime.health import health_of
from blastrace.kernels.runtime.selection import choose, shared_context
from blastrace.layers.scopes import environment_sessions, regions
from blastrace.routines import Mode
from blastrace.routines.errors import ArgumentError, NoDeviceError

_ATOMICS_MODES: dict[object, bool] = {
    True: True,
    False: False,
    "allowed": True,
    "not_allowed": False,
    "atomics_allowed": True,
    "atomics_not_allowed": False,
}
_handles: "WeakSet[Handle]" = WeakSet()


def new_queue(device: str | None = None) -> cl.CommandQueue:
    """A queue that can time its commands, on the named device or the one that the environment picks."""
    chosen = choose(device)
    return cl.CommandQueue(shared_context(chosen), chosen, cl.command_queue_properties.PROFILING_ENABLE)


class Handle:
    """What every BLAS function takes first. The BLASTRACE_ variables are read when it is created.

    Without `queue` it makes its own, on the best usable device. With `ilp64`, logs show the _64 names.
    """

    def __init__(self, queue: cl.CommandQueue | None = None, *, ilp64: bool = False) -> None:
        if queue is not None and not isinstance(queue, cl.CommandQueue):
            raise ArgumentError("Handle", "queue", queue, "it must be a pyopencl.CommandQueue")
        self._engine = Engine(queue or new_queue())
        if (health := health_of(self.queue.device)).computes_wrongly:
            raise NoDeviceError(f"{self._engine.device.name} is unusable: {health.fault}")
        self._context = self.queue.context
        self._mode = Mode(ilp64=bool(ilp64))
        self._checked_calls: dict[Hashable, Any] = {}
        self._closed: str | None = None  # why it takes no more calls
        self._sessions = environment_sessions()
        _handles.add(self)
        keep_when_abandoned(self.queue, self)
        self._log("create_handle")

    @property
    def queue(self) -> cl.CommandQueue:
        return self._engine.queue

    def close(self) -> None:
        """Frees the scratch memory and brings the logs up to date. Calls already made still run."""
        if self._closed:
            return
        self._log("destroy_handle")
        self._closed = "it is closed"
        self._checked_calls.clear()
        self._engine = Engine(self.queue, self._engine.device)
        for session in self._sessions:
            session.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()

    def set_pointer_mode(self, mode: Literal["host", "device"]) -> None:
        """For the logs, as in rocBLAS. A scalar may be a number or a one-element array in either mode."""
        if mode not in ("host", "device"):
            raise ArgumentError("set_pointer_mode", "mode", mode, "it must be 'host' or 'device'")
        self._log("set_pointer_mode", int(mode == "device"))
        self._mode = self._mode._replace(device_pointers=mode == "device")

    def get_pointer_mode(self) -> Literal["host", "device"]:
        self._log("get_pointer_mode", int(self._mode.device_pointers))
        return "device" if self._mode.device_pointers else "host"

    def set_atomics_mode(self, mode: Literal["allowed", "not_allowed"] | bool) -> None:
        """Allows results that differ from run to run. No kernel takes that freedom, so only the logs change."""
        if not isinstance(mode, str | int) or mode not in _ATOMICS_MODES:
            raise ArgumentError("set_atomics_mode", "mode", mode, "it must be 'allowed' or 'not_allowed'")
        allowed = _ATOMICS_MODES[mode]
        self._log("set_atomics_mode", "atomics_allowed" if allowed else "atomics_not_allowed")
        self._mode = self._mode._replace(atomics=allowed)

    def get_atomics_mode(self) -> Literal["allowed", "not_allowed"]:
        mode: Literal["allowed", "not_allowed"] = "allowed" if self._mode.atomics else "not_allowed"
        self._log("get_atomics_mode", f"atomics_{mode}")
        return mode

    def _log(self, name: str, value: int | str | None = None) -> None:
        if self._closed:
            raise ArgumentError(name, "handle", self, self._closed)
        for session in (*self._sessions, *regions):
            session.log_handle(name, value, self._mode)


@cache
def default_handle() -> Handle:
    """The handle that array functions use when they are given none."""
    return Handle()


def _disown_handles() -> None:
    for handle in _handles:
        handle._closed = "it was made before a fork, and OpenCL cannot be used in a forked child; use 'spawn' instead"
    _handles.clear()


@atexit.register
def finish_queues() -> None:
    # PoCL compiles in its own threads, and crashes if the process exits under them.
    for queue in [handle.queue for handle in _handles] + abandoned_queues():
        queue.finish()


os.register_at_fork(after_in_child=_disown_handles)
