"""Lists the OpenCL devices, checks their health and picks one."""

import os
import platform
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import platformdirs
import pyopencl as cl
import xxhash

from blastrace.routines.errors import DeviceError, NoDeviceError, SettingError

REMEDY = "Install your GPU's OpenCL driver, or for the CPU: sudo apt-get install pocl-opencl-icd gcc"
_PROBE_SECONDS = 120
_owner_pid: list[int] = []


class Candidate(NamedTuple):
    number: int
    device: cl.Device
    address: tuple[int, int]  # the platform's index, and the device's within it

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
        for p, runtime in enumerate(cl.get_platforms()):
            with suppress(cl.Error):
                for d, device in enumerate(runtime.get_devices()):
                    found.append(Candidate(len(found), device, (p, d)))
    return found


@cache
def fault(candidate: Candidate) -> str | None:
    """Why the device is unusable, or None. Only a pass is kept on disk, so that a repair takes effect at once."""
    device = candidate.device
    facts = (device.name, device.driver_version, device.platform.version, cl.VERSION, platform.node())
    toolchain = (sys.prefix, shutil.which("ld"), shutil.which("cc"), os.environ.get("PYOPENCL_BUILD_OPTIONS"))
    passed = (
        platformdirs.user_cache_path("blastrace")
        / "probes"
        / xxhash.xxh3_64_hexdigest(repr(facts + toolchain).encode())
    )
    if passed.exists():
        return None
    command = [sys.executable, "-P", str(Path(__file__).with_name("probe.py")), *map(str, candidate.address)]
    try:
        probe = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=_PROBE_SECONDS
        )
    except subprocess.TimeoutExpired:
        return f"a test kernel did not finish in {_PROBE_SECONDS} s"
    if probe.returncode:
        return (probe.stderr.strip().splitlines() or [f"a test kernel ended with status {probe.returncode}"])[-1]
    with suppress(OSError):
        passed.parent.mkdir(parents=True, exist_ok=True)
        passed.touch()
    return None


def choose(wanted: str | None = None) -> cl.Device:
    """The usable device that `wanted` or the environment names, else the best one."""
    available = candidates()
    if not available:
        raise NoDeviceError(f"no OpenCL device was found. {REMEDY}")
    eligible = sorted(_eligible(available, wanted), key=_rank, reverse=True)
    for candidate in eligible:
        if fault(candidate) is None:
            return candidate.device
    reasons = "".join(f"\n  {candidate}: {fault(candidate)}" for candidate in eligible)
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
