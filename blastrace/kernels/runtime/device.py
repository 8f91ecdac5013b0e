"""What kernels need to know about a device."""

import os
from dataclasses import dataclass

import pyopencl as cl

from blastrace.kernels.runtime.health import health_of
from blastrace.routines.errors import SettingError

EMPTY_KERNEL = "empty-kernel"
WORKAROUNDS = (EMPTY_KERNEL,)
_SOUTHERN_ISLANDS = ("hainan", "oland", "capeverde", "cape verde", "verde", "pitcairn", "tahiti")


@dataclass(frozen=True)
class Device:
    name: str
    vendor: str
    driver: str
    is_gpu: bool  # or is treated as one, since it cannot run the long loops of a CPU's kernels
    loop_limit: int | None
    compute_units: int
    max_work_group: int
    local_memory: int
    global_memory: int
    max_allocation: int
    vector_bytes: int  # the width of a CPU's registers
    hides_avx512: bool  # it has wider ones, for functions that ask for them and pass none to a built-in
    has_fp64: bool
    nvidia_capability: tuple[int, int] | None
    workarounds: frozenset[str]

    @classmethod
    def of(cls, device: cl.Device) -> "Device":
        extensions = device.extensions.split()
        nvidia = "cl_nv_device_attribute_query" in extensions
        loop_limit = health_of(device).loop_limit
        return cls(
            name=device.name.strip(),
            vendor=device.vendor.strip(),
            driver=device.driver_version.strip(),
            is_gpu=bool(device.type & cl.device_type.GPU or loop_limit),
            loop_limit=loop_limit,
            compute_units=device.max_compute_units,
            max_work_group=min(device.max_work_group_size, device.max_work_item_sizes[0]),
            local_memory=device.local_mem_size,
            global_memory=device.global_mem_size,
            max_allocation=device.max_mem_alloc_size,
            vector_bytes=_vector_bytes(device),
            hides_avx512=_vector_bytes(device) == 32 and device.native_vector_width_float == 16,
            has_fp64="cl_khr_fp64" in extensions,
            nvidia_capability=(device.compute_capability_major_nv, device.compute_capability_minor_nv)
            if nvidia
            else None,
            workarounds=workarounds_for(device.name),
        )


def _vector_bytes(device: cl.Device) -> int:
    # On Zen 4, PoCL 3.0 compiles for AVX2 but links built-ins made for AVX-512. The two pass
    # 64-byte vectors differently, so such kernels crash or give wrong values.
    mismatched = "AMD" in device.vendor and device.driver_version.startswith("3.0")
    return min(4 * device.native_vector_width_float, 32 if mismatched else 64)


def workarounds_for(device_name: str) -> frozenset[str]:
    setting = os.environ.get("BLASTRACE_WORKAROUNDS", "")
    forced = frozenset(setting.lower().replace(",", " ").split())
    if forced == {"none"}:
        return frozenset()
    if not forced.issubset(WORKAROUNDS):
        raise SettingError(f"BLASTRACE_WORKAROUNDS={setting!r}: expected {', '.join(WORKAROUNDS)} or none")
    southern_islands = any(chip in device_name.lower() for chip in _SOUTHERN_ISLANDS)
    return forced | {EMPTY_KERNEL} if southern_islands else forced
