"""GEMM on NVIDIA's tensor cores: which tilings its kernels take, and how they are launched. See cl/gemm_tensor.cl."""

import re
from dataclasses import replace

from blastrace.kernels.gemm.tiling import ALIGNMENT, LINE, Tiling, lies_in_runs
from blastrace.kernels.runtime.device import Device
from blastrace.kernels.runtime.plan import Argument, Plan, Scalar, View
from blastrace.routines.types import TYPES, is_complex

_AMPERE_SHARED_BYTES = 48 << 10  # a kernel can have more only through CUDA's own interface
_HOPPER_SHARED_BYTES, _HOPPER_RESERVE = 228 << 10, 2 << 10  # of a compute unit, and for each group on it
_OUT_BOX_SHARE = 16 * LINE // 32  # an item's bytes in one box of its warp's outbox
_MAPS_BYTES, _MAP_SETS = 5 * 128, 256


def generation(device: Device) -> str | None:
    """Whose kernels the device runs."""
    if device.nvidia_capability == (9, 0):
        return "hopper"
    return "ampere" if (device.nvidia_capability or ()) >= (8, 0) else None


def one_generation_older(device: Device) -> Device:
    return replace(device, nvidia_capability=(8, 0) if generation(device) == "hopper" else (7, 0))


def takes(plan: Plan, tiling: Tiling, type_name: str) -> bool:
    """Whether the device has a kernel with this tiling for factors of this type."""
    hopper, halves, line = generation(plan.device) == "hopper", type_name != plan.compute, _line(tiling, type_name)
    if not generation(plan.device) or not tiling.aligned or tiling.items not in (128, 256):
        return False
    if halves and (plan.compute != "f32_r" or line not in ((LINE,) if hopper else (LINE, LINE // 2))):
        return False
    if not halves and (line != LINE or not _can_sum_in_fp64(plan, tiling)):
        return False
    if hopper and halves:
        warps_fit = tiling.tile_m == 4 * tiling.item_m and tiling.item_n == 2
    else:
        warps_fit = 16 <= 4 * tiling.item_m <= tiling.tile_m and 16 <= 8 * tiling.item_n <= tiling.tile_n
    ring_fits = _has_room(tiling, halves, residents=1) if hopper else _ring_lines(tiling) * line <= _AMPERE_SHARED_BYTES
    lines_at_once = tiling.tile_k if hopper else max(tiling.tile_k, tiling.items * ALIGNMENT // line)
    return warps_fit and ring_fits and min(tiling.tile_m, tiling.tile_n) >= lines_at_once


def _can_sum_in_fp64(plan: Plan, tiling: Tiling) -> bool:
    """fp32 is widened where that is the faster way. Of Hopper's cards, the H20 and the H800 have slow fp64."""
    widens = generation(plan.device) == "hopper" and bool(re.search("H100|H200", plan.device.name))
    sums_fit = tiling.item_m * tiling.item_n <= (32 if is_complex(plan.compute) else 64)
    return sums_fit and (plan.compute.startswith("f64") or (plan.compute.startswith("f32") and widens))


def multiply(plan: Plan, tiling: Tiling, alpha: Scalar, a: View, b: View, beta: Scalar, c: View, d: View) -> None:
    """d = alpha a b^T + beta c, with a member of d for each slice."""
    hopper, halves = generation(plan.device) == "hopper", a.type != plan.compute
    macros = tiling.macros | {"LINE": _line(tiling, a.type), "HOPPER": int(hopper)}
    for name, factor in (("A", a), ("B", b)):
        macros[f"{name}_ALONG_K"] = int(factor.layout.row_stride != 1)
        macros[f"{name}_CONJUGATED"] = int(factor.conjugated and is_complex(factor.type))
    widest = ALIGNMENT // TYPES[d.type].size
    in_runs = all(lies_in_runs(each, widest if hopper and halves else 2) for each in (c, d))
    macros["OUT_RUN"] = min(widest, 2) if in_runs else 1
    args: list[Argument] = [alpha, a, b, beta, c, d, tiling.slices]
    groups = tiling.tiles(d) * plan.batch_count * tiling.slices
    if hopper:
        step = ["gemm_wgmma.cl", "gemm_outbox.cl"] if halves else ["gemm_mma.cl"]
        files = ["copy_engine.cl", "gemm_ring.cl", *step, "gemm_hopper.cl"]
        macros |= _hopper_macros(tiling, halves, d) | {"MAP_SETS": _MAP_SETS}
        args += [plan.batch_count, plan.scratch("i8_r", _MAPS_BYTES, members=_MAP_SETS, name="tensor maps")]
        if d.layout.full:  # else half of the tiles have no work, and the device shares out the others more evenly
            groups = min(groups, plan.device.compute_units * macros["RESIDENTS"])
    else:
        files = ["gemm_mma_half.cl" if halves else "gemm_mma.cl", "gemm_ampere.cl"]
        macros["GROUP"] = tiling.items
    program = plan.program("gemm_tile.cl", "gemm_tensor.cl", *files, source=a, target=d, **macros)
    plan.launch(program, "gemm", (groups,), (macros["GROUP"],), *args)


def _hopper_macros(tiling: Tiling, halves: bool, d: View) -> dict[str, int]:
    is_small = tiling.items == 128  # then the loader has one warp, and else four, whose registers the others need
    residents = 2 if is_small and _has_room(tiling, halves, residents=2) else 1
    out_boxes = 0
    if halves:  # as many as a warp's part of the tile fills, or else the largest power of two that there is room for
        room = _spare_bytes(tiling, residents) // (tiling.items * _OUT_BOX_SHARE)
        out_boxes = min(tiling.tile_m * TYPES[d.type].size // LINE, 2 ** (room.bit_length() - 1))
    return {"GROUP": tiling.items + (32 if is_small else 128), "RESIDENTS": residents, "OUT_BOXES": out_boxes}


def _line(tiling: Tiling, type_name: str) -> int:
    return tiling.tile_k * TYPES[type_name].size


def _ring_lines(tiling: Tiling) -> int:
    return tiling.stages * (tiling.tile_m + tiling.tile_n)


def _spare_bytes(tiling: Tiling, residents: int) -> int:
    """Of a group's shared memory on Hopper, beside its ring."""
    return _HOPPER_SHARED_BYTES // residents - _HOPPER_RESERVE - _ring_lines(tiling) * LINE


def _has_room(tiling: Tiling, halves: bool, residents: int) -> bool:
    return _spare_bytes(tiling, residents) >= (tiling.items * _OUT_BOX_SHARE if halves else 0)
