"""Gives each call its worker, for commands in which one --backend may stand for several libraries."""

import os
from collections.abc import Callable, Hashable, Mapping
from typing import Self

from blastrace.backends.recorded import Tell, library_in, recorded_worker
from blastrace.backends.registry import RECORDED, Setup
from blastrace.backends.worker import LoadingCrashed, Worker
from blastrace.routines import Call
from blastrace.routines.errors import NoDeviceError

DEFAULT = ""  # opencl where a device is usable and has the routine, else host
_HOST = "the backend host, which is NumPy's BLAS"


class Dispatcher:
    """The workers behind one --backend. They start when they are first needed, and `tell` is given any notes."""

    def __init__(self, setup: Setup, timeout: float | None = None, tell: Tell = lambda text: None) -> None:
        self._setup, self._timeout, self._tell = setup, timeout, tell
        self._workers: dict[Hashable, Worker] = {}
        self._fallen_back: set[str] = set()
        self._usual: Worker | None = None
        if setup.name == DEFAULT:
            self._usual = self._device_or_host()
        elif setup.name != RECORDED:
            self._usual = self._named(setup.name)
        self.name = self._usual.setup.name if self._usual else RECORDED

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        for worker in self._workers.values():
            worker.stop()

    @property
    def title(self) -> str:
        return self._usual.title if self._usual else RECORDED

    def worker_for(self, call: Call, machine: Mapping[str, str]) -> Worker:
        """`machine` is what a capture says of the call."""
        if self._usual is None:
            key = frozenset(library_in(machine).items())
            return self._started(key, lambda: recorded_worker(machine, self._setup, self._timeout, self._tell))
        may_fall_back = self._setup.name == DEFAULT and self.name != "host"
        if may_fall_back and (reason := self._usual.lacks(call)) and not self._named("host").lacks(call):
            if reason not in self._fallen_back:
                self._fallen_back.add(reason)
                self._tell(f"{reason}, so it runs on {_HOST}")
            return self._named("host")
        return self._usual

    def _device_or_host(self) -> Worker:
        try:
            return self._named("opencl")
        except (NoDeviceError, LoadingCrashed):
            if self._setup.device or os.environ.get("BLASTRACE_DEVICE") or os.environ.get("PYOPENCL_CTX"):
                raise
        self._tell(f"no OpenCL device is usable (`blastrace info` says why), so calls run on {_HOST}")
        return self._named("host")

    def _named(self, name: str) -> Worker:
        return self._started(name, lambda: Worker(self._setup._replace(name=name), timeout=self._timeout))

    def _started(self, key: Hashable, start: Callable[[], Worker]) -> Worker:
        if key not in self._workers:
            self._workers[key] = start()
        return self._workers[key]
