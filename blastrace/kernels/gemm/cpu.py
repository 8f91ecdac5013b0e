"""GEMM on a CPU: how a product is shared among workers. cl/gemm_cpu.cl describes the kernel."""

import math
from functools import cache
from typing import NamedTuple

from blastrace.kernels.gemm import pairs, trial, tuning
from blastrace.kernels.runtime.device import Device
from blastrace.kernels.runtime.plan import ONE, ZERO, Plan, Scalar, View, pieces
from blastrace.routines.types import TYPES, is_complex, real_of


def _defaults(device: Device) -> tuning.Parameters:
    family = "avx512" if device.hides_avx512 else {64: "avx512", 32: "avx2"}.get(device.vector_bytes, "unknown")
    return tuning.shipped("gemm_cpu", family)


def _fits(plan: Plan, chosen: tuning.Parameters) -> bool:
    """Whether the device has such vectors, and a tile would fit in 32 registers."""
    widest = _defaults(plan.device)["vector_bytes"]
    return chosen["vector_bytes"] <= widest and chosen["vectors"] * (chosen["columns"] + 1) < 32


SPACE = tuning.Space(
    "gemm_cpu",
    {
        "band_kib": (64, 128, 192, 256, 384, 512, 768),  # the packed part of a that stays in L2
        "depth": (128, 192, 256, 384, 512),  # of a slice of k
        "vectors": (2, 3, 4),  # down a tile
        "columns": (4, 6, 8, 12),  # across a tile, a complex one counted twice
        "vector_bytes": (16, 32, 64),
    },
    _fits,
)
_LARGEST_BLOCK = 1152  # rows or columns; it bounds a worker's scratch
_LEAST_SHARE = 2**20  # multiply-adds; fewer take less time than waking a thread
_PACKING_COST = 16  # of an element, in multiply-adds
_LONG_K = 4096


class _Blocks(NamedTuple):
    rows: int
    cols: int
    total: int


def width_of(vector_bytes: int, compute: str) -> int:
    """The Reals in a vector."""
    return max(vector_bytes // TYPES[real_of(compute)].size, 4)


def gemm(plan: Plan, alpha: Scalar, a: View, b: View, beta: Scalar, c: View, d: View) -> None:
    chosen = tuning.tuned(plan, SPACE, _defaults(plan.device), a, b)
    method = pairs.method_for(chosen["vector_bytes"], a, b)
    if method and not _pairs_work(plan.device, method):
        method = pairs.Method.NONE
    _multiply(plan, chosen, method, alpha, a, b, beta, c, d)


@cache
def _pairs_work(device: Device, method: pairs.Method) -> bool:
    """Not every runtime's compiler takes assembly language."""
    plan, chosen = Plan(device, "f32_r", 1), _defaults(device)

    def multiply(a: View, b: View, d: View) -> None:
        _multiply(plan, chosen, method, ONE, a, b.transposed(), ZERO, d, d)

    return trial.fault(plan, "bf16_r", multiply) is None


def _multiply(
    plan: Plan,
    chosen: tuning.Parameters,
    method: pairs.Method,
    alpha: Scalar,
    a: View,
    b: View,
    beta: Scalar,
    c: View,
    d: View,
) -> None:
    files = ["wide.cl", "pack_pairs_cpu.cl" if method else "pack_cpu.cl", "tile_cpu.cl"]
    if method == pairs.Method.AMX:
        chosen = {**chosen, **pairs.AMX_TILE}
        files.append("tile_amx_cpu.cl")
    k = pieces(a.cols, 2) if method else a.cols
    parts = 2 if is_complex(plan.compute) else 1
    width = width_of(chosen["vector_bytes"], plan.compute)
    lanes, depth = width // parts, chosen["depth"]
    tile_rows, tile_cols = chosen["vectors"] * lanes, chosen["columns"] // parts
    panels = max(chosen["band_kib"] * 1024 // (tile_rows * depth * TYPES[plan.compute].size), 1)
    macros = {name.upper(): chosen[name] for name in ("vectors", "columns", "depth")}
    macros |= {"WIDTH": width, "GROUP": 1, "PANELS": panels, "PAIRS": int(method)}
    if plan.device.hides_avx512:
        macros["ASK_FOR_AVX512"] = 1
    program = plan.program(*files, "gemm_cpu.cl", source=a, target=d, **macros)

    work = plan.batch_count * max(d.rows, lanes) * max(d.cols, tile_cols) * max(k, 8) * parts**2
    workers = max(min(plan.device.compute_units, work // _LEAST_SHARE), 1)
    splits_k = workers > 1 and plan.batch_count == 1 and k >= _LONG_K and max(d.rows, d.cols) <= 128
    uneven = a.layout.structure == "triangular" or d.layout.structure != "general"
    blocks = _blocks(plan, d, 1 if splits_k else workers, tile_rows, math.lcm(tile_cols, lanes), uneven)
    share = pieces(k, workers * lanes) * lanes if splits_k else 0
    workers = workers if splits_k else min(workers, blocks.total)

    tile, band_of_a = tile_rows * tile_cols, tile_rows * panels * depth
    sums, slice_of_b = blocks.rows * blocks.cols, (depth + lanes) * blocks.cols
    scratch = plan.scratch(plan.compute, tile + band_of_a + sums + slice_of_b, members=workers, name="workers")
    product = (alpha, a, b, beta, c, d, scratch)
    plan.launch(program, "gemm", (workers,), (1,), *product, blocks.rows, blocks.cols, plan.batch_count, share)
    if splits_k:
        tiles = (pieces(d.rows, tile_rows), pieces(d.cols, tile_cols))
        plan.launch(program, "add_shares", tiles, (1, 1), *product, workers)


def _blocks(plan: Plan, d: View, workers: int, row_unit: int, col_unit: int, uneven: bool) -> _Blocks:
    """The way to cut d that lets the busiest worker finish first."""

    def cut(blocks_m: int, blocks_n: int) -> _Blocks:
        rows, cols = pieces(d.rows, blocks_m * row_unit) * row_unit, pieces(d.cols, blocks_n * col_unit) * col_unit
        return _Blocks(rows, cols, pieces(d.rows, rows) * pieces(d.cols, cols) * plan.batch_count)

    def cost(blocks: _Blocks) -> int:
        rows, cols = min(blocks.rows, d.rows), min(blocks.cols, d.cols)
        return pieces(blocks.total, workers) * (rows * cols + _PACKING_COST * (rows + cols))

    blocks_m, blocks_n = pieces(d.rows, _LARGEST_BLOCK), pieces(d.cols, _LARGEST_BLOCK)
    if uneven and workers > plan.batch_count:  # each worker gets long rows and short ones
        return cut(pieces(blocks_m, 2 * workers) * 2 * workers, blocks_n)
    finer = (cut(blocks_m + i, blocks_n + j) for i in range(workers) for j in range(pieces(workers, i + 1)))
    return min(finer, key=cost)
