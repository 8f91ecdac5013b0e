"""What the probe finds out about a device."""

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

import pyopencl as cl
import xxhash

from blastrace.kernels.runtime import probe
from blastrace.kernels.runtime.cache import probes_folder

_PROBE_SECONDS = 120


class Health(NamedTuple):
    fault: str | None = None  # why the device is unusable
    loop_limit: int | None = None  # the turns after which it silently ends all loops of a work-item

    @property
    def computes_wrongly(self) -> bool:
        """Any other fault may be the probe's alone, as on a GPU that admits only one process."""
        return (self.fault or "").startswith(probe.WRONG_VALUES)


@cache
def health_of(device: cl.Device) -> Health:
    """Only a pass is kept on disk, so that a repair takes effect at once."""
    if device not in device.platform.get_devices() and (whole := device.parent_device):
        return health_of(whole)
    passed = _pass_file(device)
    with suppress(OSError, ValueError):
        return Health(loop_limit=int(passed.read_text()) or None)
    health = _probed(device)
    if not health.fault:
        with suppress(OSError):
            passed.parent.mkdir(parents=True, exist_ok=True)
            passed.write_text(str(health.loop_limit or 0))
    return health


def _pass_file(device: cl.Device) -> Path:
    facts = (device.name, device.driver_version, device.platform.version, cl.VERSION, platform.node())
    toolchain = (sys.prefix, shutil.which("ld"), shutil.which("cc"), os.environ.get("PYOPENCL_BUILD_OPTIONS"))
    return probes_folder() / xxhash.xxh3_64_hexdigest(repr(facts + toolchain).encode())


def _probed(device: cl.Device) -> Health:
    address = (cl.get_platforms().index(device.platform), device.platform.get_devices().index(device))
    command = [sys.executable, "-P", probe.__file__, *map(str, address)]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=_PROBE_SECONDS
        )
    except OSError as error:
        return Health(f"the probe did not start: {error}")
    except subprocess.TimeoutExpired:
        return Health(f"a test kernel did not finish in {_PROBE_SECONDS} s")
    found = re.search(r"loop limit: (\d+)", done.stdout)
    if done.returncode or not found:
        return Health((done.stderr.strip().splitlines() or [f"a test kernel ended with status {done.returncode}"])[-1])
    return Health(loop_limit=int(found[1]) or None)
