"""GEMM for CPUs: how a product is shared among workers. cl/gemm_cpu.cl describes the kernel."""

import math
from typing import NamedTuple

from blastrace.kernels import tuning
from blastrace.kernels.plan import Plan, Scalar, View, pieces
from blastrace.routines.types import TYPES, is_complex, real_of

SPACE = tuning.Space(
    "gemm_cpu",
    {
        "band_kib": (64, 128, 192, 256, 384, 512, 768),  # the packed part of a that stays in L2
        "depth": (128, 192, 256, 384, 512),  # of a slice along k
        "vectors": (2, 3, 4),  # down a tile
        "columns": (4, 6, 8, 12),  # across a tile, a complex one counted twice
        "vector_bytes": (16, 32, 64),
    },
    fits=lambda plan, found: found["vectors"] * (found["columns"] + 1) < 32,  # the most registers that any CPU has
)
_LARGEST_BLOCK = 1152  # bounds a worker's scratch
_LEAST_SHARE = 2**19  # multiply-adds; fewer take less time than waking a thread
_PACKING_COST = 16  # of an element, in multiply-adds


class _Blocks(NamedTuple):
    rows: int
    cols: int
    count: int


def width_of(vector_bytes: int, compute: str) -> int:
    """The Reals in a vector."""
    return max(vector_bytes // TYPES[real_of(compute)].size, 4)


def gemm(plan: Plan, alpha: Scalar, a: View, b: View, beta: Scalar, c: View, d: View) -> None:
    found = tuning.tuned(plan, SPACE, tuning.shipped(SPACE.name, plan.device, a.type), a, b)
    parts = 2 if is_complex(plan.compute) else 1
    width = width_of(found["vector_bytes"], plan.compute)
    lanes, depth = width // parts, found["depth"]
    tile_rows, tile_cols = found["vectors"] * lanes, found["columns"] // parts
    panels = max(found["band_kib"] * 1024 // (tile_rows * depth * TYPES[plan.compute].size), 1)
    program = plan.program(
        "simd.cl", "pack_cpu.cl", "gemm_cpu.cl", source=a, target=d,
        WIDTH=width, VECTORS=found["vectors"], COLUMNS=found["columns"], DEPTH=depth, PANELS=panels,
    )  # fmt: skip

    work = plan.batch_count * d.rows * d.cols * max(a.cols, 8) * parts**2
    workers = max(min(plan.device.compute_units, work // _LEAST_SHARE), 1)
    uneven = a.layout.structure == "triangular" or d.layout.structure != "general"
    blocks = _blocks(plan, d, workers, tile_rows, math.lcm(tile_cols, lanes), uneven)
    workers = min(workers, blocks.count)
    scratch = (
        plan.scratch(plan.compute, panels * tile_rows, depth, members=workers, name="a"),
        plan.scratch(plan.compute, depth + lanes, blocks.cols, members=workers, name="b"),
        plan.scratch(plan.compute, blocks.rows, blocks.cols + 2 * tile_cols, members=workers, name="sums"),
    )
    arguments = (alpha, a, b, beta, c, d, *scratch, blocks.rows, blocks.cols, plan.batch_count)
    plan.launch(program, "gemm", (workers,), (1,), *arguments)


def _blocks(plan: Plan, d: View, workers: int, row_unit: int, col_unit: int, uneven: bool) -> _Blocks:
    """The way to cut d that lets the busiest worker finish first."""

    def cut(high: int, wide: int) -> _Blocks:
        rows, cols = pieces(d.rows, high * row_unit) * row_unit, pieces(d.cols, wide * col_unit) * col_unit
        return _Blocks(rows, cols, pieces(d.rows, rows) * pieces(d.cols, cols) * plan.batch_count)

    def cost(blocks: _Blocks) -> int:
        rows, cols = min(blocks.rows, d.rows), min(blocks.cols, d.cols)
        return pieces(blocks.count, workers) * (rows * cols + _PACKING_COST * (rows + cols))

    high, wide = pieces(d.rows, _LARGEST_BLOCK), pieces(d.cols, _LARGEST_BLOCK)
    if uneven and workers > 1:  # each worker gets long rows and short ones
        return cut(pieces(high, 2 * workers) * 2 * workers, wide)
    options = (cut(high + i, wide + j) for i in range(workers) for j in range(pieces(workers, i + 1) + 1))
    return min(options, key=cost)
