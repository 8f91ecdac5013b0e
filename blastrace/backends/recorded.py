"""The library that made a capture, under the kernel and the threads that it had then."""

import ctypes
import random
import signal
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from blastrace.backends import Backend
from blastrace.backends.case import Case
from blastrace.backends.loading import load_library
from blastrace.backends.registry import Setup, device_library
from blastrace.backends.worker import LoadingCrashed, Worker
from blastrace.interfaces.probes import VARIABLES
from blastrace.routines import logged_names
from blastrace.routines.errors import SettingError
from blastrace.verify.sweep import make_call

Tell = Callable[[str], None]

_ON_DEVICES = {"blastrace": "opencl", "CLBlast": "clblast"}
_FACTS = {"library_version": "version", "kernel": "kernel", "threads": "thread count", "device": "device"}
_KERNEL_VARIABLES = ("OPENBLAS_CORETYPE", "MKL_ENABLE_INSTRUCTIONS", "MKL_CBWR", "BLIS_ARCH_TYPE")
_MKL_INSTRUCTIONS = {"AVX-512": "AVX512", "AVX2": "AVX2", "AVX": "AVX", "SSE4.2": "SSE4_2"}
_MOST_THREADS = 1024


def library_in(machine: Mapping[str, str]) -> dict[str, str]:
    """The facts of a captured call that concern its library. No other is ever acted on."""
    return {key: value for key, value in machine.items() if key in ("library", "blas", "driver", *_FACTS, *VARIABLES)}


def recorded_worker(machine: Mapping[str, str], setup: Setup, timeout: float | None, tell: Tell) -> Worker:
    """`tell` is given the path before it is loaded, and whatever could not be made as it was."""
    recorded = library_in(machine)
    name = recorded.get("library")
    if not name:
        raise SettingError("--backend recorded needs a capture that names its library, and this log names none")
    if any("\0" in value for value in recorded.values()):
        raise SettingError("--backend recorded: the capture's facts about its library hold a NUL character")
    blas = recorded.get("blas")
    if "/" in name and device_library(name):
        tell(f"loading {name}, which made the capture")
        _require_files(name)
        worker = _on_device(setup._replace(name=name), recorded.get("device"), timeout)
    elif (ours := blas or name) in _ON_DEVICES:
        tell(f"the capture was made with {ours}")
        setup = setup._replace(name=_ON_DEVICES[ours], under_lapack=bool(blas))
        worker = _on_device(setup, recorded.get("device"), timeout)
    else:
        tell(f"loading {name}, which made the capture" + (f", and its BLAS, {blas}" if blas else ""))
        worker = _on_cpu(setup._replace(name=name, threads=_threads(recorded), blas=blas), recorded, timeout)
    for key, title in _FACTS.items():
        if key in recorded and recorded[key] != worker.library.get(key):
            here = worker.library.get(key, "unknown")
            tell(f"the recorded {title}, {recorded[key]}, cannot be had here, where it is {here}")
    if "kernel" in worker.library and "kernel" not in recorded:
        tell("the capture does not say which kernel and threads it had, so this machine's are used")
    return worker


def _on_device(setup: Setup, recorded_device: str | None, timeout: float | None) -> Worker:
    try:
        return Worker(setup._replace(device=setup.device or recorded_device), timeout=timeout)
    except SettingError:  # no device here has that name
        return Worker(setup, timeout=timeout)


def _threads(recorded: Mapping[str, str]) -> int | None:
    text = recorded.get("threads", "")
    return min(int(text), _MOST_THREADS) if text.isdecimal() and len(text) < 10 else None


def _require_files(*paths: str) -> None:
    for path in paths:
        if "/" in path and not Path(path).exists():
            raise SettingError(f"--backend recorded: the capture was made with {path}, which is not on this machine")


def _on_cpu(setup: Setup, recorded: Mapping[str, str], timeout: float | None) -> Worker:
    _require_files(setup.name, setup.blas or "")
    if recorded.keys() == {"library"}:
        return Worker(setup, timeout=timeout)
    variables = {name: value for name, value in recorded.items() if name in VARIABLES}
    worker = _if_it_runs(setup, variables, timeout)
    if worker is None:
        unforced = {name: value for name, value in variables.items() if name not in _KERNEL_VARIABLES}
        return Worker(setup, timeout=timeout, variables=unforced)
    kernel = recorded.get("kernel")
    if kernel and "kernel" in worker.library and worker.library["kernel"] != kernel:
        with worker:
            forcing = worker.ask(_forcing, kernel)
        forced = _if_it_runs(setup, variables | forcing, timeout) if forcing else None
        if forced and forced.library["kernel"] == kernel:
            return forced
    return worker


def _forcing(backend: Backend, kernel: str) -> dict[str, str]:
    """The variable that makes the library choose the kernel, if there is one. This runs in the worker."""
    version = backend.library.get("library_version", "")
    if "OpenBLAS" in version:
        return {"OPENBLAS_CORETYPE": kernel}
    if "Math Kernel Library" in version:
        named = [value for word, value in _MKL_INSTRUCTIONS.items() if word in kernel]
        return {"MKL_ENABLE_INSTRUCTIONS": named[0]} if named else {}
    name_of = getattr(load_library(backend.library.get("blas", backend.library["library"])), "bli_arch_string", None)
    return _forcing_blis(name_of, kernel.encode()) if name_of else {}


def _forcing_blis(name_of: Any, kernel: bytes) -> dict[str, str]:
    """Older versions take only a kernel's number. The last kernel is the generic one."""
    name_of.restype = ctypes.c_char_p
    number = 0
    while name_of(number) not in (kernel, b"generic"):
        number += 1
    return {"BLIS_ARCH_TYPE": str(number)} if name_of(number) == kernel else {}


def _if_it_runs(setup: Setup, variables: Mapping[str, str], timeout: float | None) -> Worker | None:
    """None if the variables force a kernel that this processor cannot run, whose crashes would be false alarms."""
    if not variables.keys() & _KERNEL_VARIABLES:
        return Worker(setup, timeout=timeout, variables=variables)
    product = make_call(*logged_names()["dgemm"], random.Random(0), tight=True, m=160, n=160, k=160, alpha=1)
    try:
        worker = Worker(setup, timeout=timeout, variables=variables)
    except LoadingCrashed:
        return None
    with worker:  # the capture's calls then get a process that has run nothing
        outcome = worker.run(Case(product, verify=False))
    return None if signal.SIGILL.name in outcome.reason else worker
