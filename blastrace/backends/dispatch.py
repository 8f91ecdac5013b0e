"""Gives each call its worker, for commands in which one --backend may stand for several libraries."""

import os
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Self

from blastrace.backends.host import numpys_lapack
from blastrace.backends.recorded import Tell, library_in, recorded_worker
from blastrace.backends.registry import RECORDED, Setup, is_path
from blastrace.backends.worker import LoadingCrashed, Worker
from blastrace.routines import Call
from blastrace.routines.errors import NoDeviceError, SettingError

DEFAULT = ""  # opencl where a device is usable and has the routine, else host
_HOST = "the backend host, which is NumPy's BLAS"
_LAPACK_ON_HOST = "blastrace has no kernels for LAPACK, so that runs on the backend host, which is NumPy's"


class Dispatcher:
    """The workers behind one --backend. They start when they are first needed, and `tell` is given any notes."""

    def __init__(
        self, setup: Setup, timeout: float | None = None, tell: Tell = lambda text: None, *, lapack_on: str = ""
    ) -> None:
        self._lapack_on = lapack_on or setup.name or "host"
        self._setup, self._timeout, self._tell = setup, timeout, tell
        self.is_default = setup.name == DEFAULT
        self._workers: dict[Hashable, Worker] = {}
        self._told: set[str] = set()
        self._usual: Worker | None = None
        if self.is_default:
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
        if call.routine.lapack:
            return self._for_lapack(call)
        may_fall_back = self.is_default and self.name != "host"
        if may_fall_back and (reason := self._usual.lacks(call)) and not self._named("host").lacks(call):
            self._tell_once(f"{reason}, so it runs on {_HOST}")
            return self._named("host")
        return self._usual

    def _for_lapack(self, call: Call) -> Worker:
        name = self._lapack_on
        if name != self.name:
            self._tell_once(_LAPACK_ON_HOST)
        if name == "host":
            name = numpys_lapack() or name
        if (name == "host" or is_path(name)) and not self._named(name).lacks(call):
            return self._named(name)
        setup = self._setup._replace(name=name, under_lapack=True)
        worker = self._started(setup, lambda: Worker(setup, timeout=self._timeout))
        if not worker.lacks(call):
            self._tell_once(f"LAPACK calls run on the reference LAPACK, {worker.library['library']}, over {name}")
        return worker

    def _tell_once(self, note: str) -> None:
        if note not in self._told:
            self._told.add(note)
            self._tell(note)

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


def dispatcher_for_timing(setup: Setup, calls: Iterable[Call], timeout: float | None, tell: Tell) -> Dispatcher:
    """By default BLAS calls need a device, since the host's times are not the ones that were asked for."""
    if setup.name == RECORDED:
        raise SettingError("--backend recorded needs a capture, so only replay and reduce take it")
    if setup.name != DEFAULT:
        return Dispatcher(setup, timeout, tell)
    if all(call.routine.lapack for call in calls):
        tell(_LAPACK_ON_HOST)
        return Dispatcher(setup._replace(name="host"), timeout, tell)
    return Dispatcher(setup._replace(name="opencl"), timeout, tell, lapack_on="host")
