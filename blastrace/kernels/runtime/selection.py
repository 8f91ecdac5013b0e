"""Lists the OpenCL devices, and picks a healthy one."""

import os
import re
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import pyopencl as cl

from blastrace.kernels.runtime.health import health_of
from blastrace.routines.errors import DeviceError, NoDeviceError, SettingError

REMEDY = "Install your GPU's OpenCL driver, or for the CPU: sudo apt-get install pocl-opencl-icd gcc"
_owner_pid: list[int] = []


class Candidate(NamedTuple):
    number: int
    device: cl.Device

    def __str__(self) -> str:
        return f"{self.number}: {self.device.name.strip()} ({self.device.platform.name}, {self.device.driver_version})"


def refuse_forked_child() -> None:
    """OpenCL's threads don't survive a fork, so a child that went on would hang."""
    if not _owner_pid:
        _owner_pid.append(os.getpid())
    elif _owner_pid[0] != os.getpid():
        raise DeviceError(
            "OpenCL cannot be used in a child forked after its parent used it; "
            "start workers with multiprocessing.get_context('spawn')"
        )


def candidates() -> list[Candidate]:
    refuse_forked_child()
    found: list[Candidate] = []
    with suppress(cl.Error):  # OpenCL reports "none" as an error
        for runtime in cl.get_platforms():
            with suppress(cl.Error):
                for device in runtime.get_devices():
                    found.append(Candidate(len(found), device))
    return found


def choose(wanted: str | None = None) -> cl.Device:
    """The usable device that `wanted` or the environment names, else the best one."""
    available = candidates()
    if not available:
        raise NoDeviceError(f"no OpenCL device was found. {REMEDY}")
    eligible = sorted(_eligible(available, wanted), key=_rank, reverse=True)
    for candidate in eligible:
        if health_of(candidate.device).fault is None:
            return candidate.device
    reasons = "".join(f"\n  {candidate}: {health_of(candidate.device).fault}" for candidate in eligible)
    raise NoDeviceError(f"no OpenCL device is usable:{reasons}\n{REMEDY}")


def _eligible(available: list[Candidate], wanted: str | None) -> list[Candidate]:
    source = "--device " if wanted else "BLASTRACE_DEVICE="
    if wanted := wanted or os.environ.get("BLASTRACE_DEVICE"):
        text = wanted.strip().lower()
        named = [c for c in available if (str(c.number) == text if text.isdigit() else text in str(c).lower())]
        if not named:
            raise SettingError(f"{source}{wanted!r} matches no device of: {'; '.join(map(str, available))}")
        return named
    if setting := os.environ.get("PYOPENCL_CTX"):
        try:
            chosen = cl.choose_devices(interactive=False, answers=setting.split(":"))
        except (cl.Error, RuntimeError, IndexError) as error:
            raise SettingError(f"PYOPENCL_CTX={setting!r}: {error}") from None
        return [candidate for candidate in available if candidate.device in chosen]
    return available


def _rank(candidate: Candidate) -> tuple[object, ...]:
    device = candidate.device
    version = tuple(map(int, re.findall(r"\d+", device.driver_version)))
    return (bool(device.type & cl.device_type.GPU), device.max_compute_units, version)


@cache
def shared_context(device: cl.Device) -> cl.Context:
    """One context for all handles that bring no queue, so that they share arrays and built kernels."""
    return cl.Context([device])
