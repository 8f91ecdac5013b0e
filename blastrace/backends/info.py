"""Describes the machine for a bug report, with OpenCL or without."""

from importlib import import_module

from blastrace.backends import described
from blastrace.backends.registry import Setup, open_backend, require_pyopencl
from blastrace.layers.machine import this_machine
from blastrace.routines.errors import NoDeviceError, SettingError


def report() -> str:
    return f"{_versions_and_devices()}\n\nThe backend host\n  {_host()}"


def _versions_and_devices() -> str:
    try:
        require_pyopencl()
    except NoDeviceError as error:
        versions = "".join(f"\n  {name} {value}" for name, value in this_machine().items() if name != "host")
        return f"Versions{versions}\n\nDevices\n  none: {error}"
    return str(import_module("blastrace.kernels.runtime.info").report())  # it needs pyopencl


def _host() -> str:
    try:
        return described(open_backend(Setup("host")).library)
    except SettingError as error:
        return f"none: {error}"
