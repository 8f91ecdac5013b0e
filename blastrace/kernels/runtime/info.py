"""Describes the machine for a bug report."""

import os
import platform
from importlib.metadata import distributions

import pyopencl as cl

from blastrace.kernels.runtime import cache
from blastrace.kernels.runtime.device import Device
from blastrace.kernels.runtime.health import health_of
from blastrace.kernels.runtime.selection import Candidate, candidates, choose
from blastrace.routines.errors import Error

_PACKAGES = ("blastrace", "pyopencl", "pocl-binary-distribution", "numpy")
_VARIABLES = ("BLASTRACE_", "PYOPENCL_", "POCL_", "OCL_ICD_", "CUDA_VISIBLE_DEVICES", "CUDA_CACHE_")


def report() -> str:
    """Versions, devices with their health, and the variables that matter. Bad settings are reported, not raised."""
    versions = [f"{name} {found.version}" for name in _PACKAGES for found in list(distributions(name=name))[:1]]
    sections = {
        "Versions": [*versions, f"Python {platform.python_version()}", platform.platform()],
        "Devices": [line for candidate in candidates() for line in _described(candidate)],
        "Default device": _choice().splitlines(),
        "Kernel caches": [str(cache.binaries_folder()), f"{cache.pocl_folder()} (PoCL's)"],
        "Variables": [f"{name}={value!r}" for name, value in sorted(os.environ.items()) if name.startswith(_VARIABLES)],
    }
    return "\n\n".join("\n  ".join([title, *(lines or ["none"])]) for title, lines in sections.items())


def _choice() -> str:
    try:
        chosen = choose()
    except Error as error:
        return f"none: {error}"
    return next(str(candidate) for candidate in candidates() if candidate.device == chosen)


def _described(candidate: Candidate) -> list[str]:
    trouble = health_of(candidate.device).fault
    facts = [f"unusable: {trouble}" if trouble else "usable: a test kernel ran and gave the right values"]
    try:
        device = Device.of(candidate.device)
    except Error as error:
        facts.append(str(error))
    else:
        kind = "GPU" if candidate.device.type & cl.device_type.GPU else "CPU"
        facts += [
            f"{kind} by {device.vendor}, {device.compute_units} compute units, "
            f"{'with' if device.has_fp64 else 'without'} fp64",
            f"memory: {device.global_memory >> 20:,} MiB, {device.max_allocation >> 20:,} MiB in one buffer",
            f"work-group: {device.max_work_group} items, {device.local_memory >> 10:,} KiB of local memory",
            f"workarounds: {', '.join(sorted(device.workarounds)) or 'none'}",
        ]
        if device.loop_limit:
            facts.append(f"it ends loops after {device.loop_limit:,} turns, so calls that need more are refused")
    return [str(candidate), *(f"   {fact}" for fact in facts)]
