"""GEMM on a GPU: picks a tile for the shape, copies factors that its kernel cannot read, and cuts a long k."""

from collections.abc import Iterator
from typing import NamedTuple

from blastrace.kernels import tuning
from blastrace.kernels.plan import ZERO, Plan, Scalar, View, pieces
from blastrace.routines.types import TYPES

ALIGNMENT = 16  # bytes in the widest access
COPY_BYTES = 1 << 30  # at most, for each factor; a larger one is read where it lies, more slowly
SLICE_BYTES = 1 << 26  # at most, for the products of the slices of k
_SLICES = (1, 2, 3, 4, 6, 8, 12, 16, 32, 64, 128, 256)

# For comparing tiles: rough costs in microseconds, and what starting and ending a tile is worth in columns of k.
_LAUNCH, _STEP, _BYTE, _OVERHEAD_K = 6.0, 0.4, 1 / 2e6, 32


class Tiling(NamedTuple):
    """How a product is shared out. See defaults/gemm_gpu.toml."""

    tile_m: int
    tile_n: int
    tile_k: int
    item_m: int
    item_n: int
    aligned: int = 0
    slices: int = 1

    @property
    def group(self) -> int:
        return self.tile_m * self.tile_n // (self.item_m * self.item_n)

    def tiles(self, d: View) -> int:
        return pieces(d.rows, self.tile_m) * pieces(d.cols, self.tile_n)


def gemm(plan: Plan, alpha: Scalar, a: View, b: View, beta: Scalar, c: View, d: View) -> None:
    a, b = _labelled(a), _labelled(b.transposed())
    best, _ = min(_options(plan, a, b, d), key=lambda option: _microseconds(plan, *option, a, b, d))
    tiling = Tiling(**tuning.tuned(plan, SPACE, best._asdict(), a, b.transposed()))
    if not _has_room(plan, tiling, a, b, d):
        tiling = best
    if tiling.aligned:
        a, b = _aligned(plan, alpha, a, "a"), _aligned(plan, alpha, b, "b")
    if tiling.slices == 1:
        _multiply(plan, tiling, alpha, a, b, beta, c, d)
        return
    products = plan.scratch(plan.compute, d.rows, d.cols, members=plan.batch_count * tiling.slices, name="slices")
    products = products._replace(layout=products.layout._replace(below=d.layout.below, above=d.layout.above))
    _multiply(plan, tiling, alpha, a, b, ZERO, products, products)
    single = Tiling(tile_m=32, tile_n=2, tile_k=1, item_m=1, item_n=1)
    program = plan.program("gemm_tile.cl", "gemm_slices.cl", source=products, target=d, **_macros(single), OUT_RUN=1)
    groups = single.tiles(d) * plan.batch_count
    plan.launch(program, "add_slices", (groups,), (single.group,), alpha, products, beta, c, d, tiling.slices)


def _multiply(plan: Plan, tiling: Tiling, alpha: Scalar, a: View, b: View, beta: Scalar, c: View, d: View) -> None:
    run = min(_run(d), tiling.item_m)
    in_runs = tiling.aligned and run == _run(d) and d.type == plan.compute and _takes_runs(c, d, run)
    program = plan.program(
        "gemm_tile.cl",
        "gemm_gpu.cl",
        source=a,
        target=d,
        **_macros(tiling),
        ALIGNED=tiling.aligned,
        A_ALONG_K=int(tiling.aligned and a.layout.row_stride != 1),
        B_ALONG_K=int(tiling.aligned and b.layout.row_stride != 1),
        OUT_RUN=run if in_runs else 1,
    )
    groups = tiling.tiles(d) * plan.batch_count * tiling.slices
    plan.launch(program, "gemm", (groups,), (tiling.group,), alpha, a, b, beta, c, d, tiling.slices)


def _macros(tiling: Tiling) -> dict[str, int]:
    return {name.upper(): getattr(tiling, name) for name in (*Tiling._fields[:5], "group")}


# Choosing


def shipped(plan: Plan, type_name: str) -> Iterator[tuple[Tiling, int]]:
    """The tilings that the device can run on factors of this type, each with its GFLOP/s on one compute unit."""
    for option in map(dict, tuning.shipped_options("gemm_gpu", plan.device, type_name)):
        gflops = option.pop("gflops")
        if _fits(plan, option):
            yield Tiling(**option), gflops


def _options(plan: Plan, a: View, b: View, d: View) -> Iterator[tuple[Tiling, int]]:
    for whole, gflops in shipped(plan, a.type):
        cuts = (whole._replace(slices=count) for count in _SLICES if count == 1 or count * 32 <= a.cols)
        yield from ((tiling, gflops) for tiling in cuts if _has_room(plan, tiling, a, b, d))


def _microseconds(plan: Plan, tiling: Tiling, gflops: int, a: View, b: View, d: View) -> float:
    groups = tiling.tiles(d) * plan.batch_count * tiling.slices * d.layout.stored / max(d.rows * d.cols, 1)
    steps = pieces(a.cols, tiling.tile_k * tiling.slices)
    tile_flops = 2 * tiling.tile_m * tiling.tile_n * (steps * tiling.tile_k + _OVERHEAD_K)
    busy = pieces(int(groups) or 1, plan.device.compute_units) * tile_flops / (1000 * gflops)
    detours = [size for size in _scratch_bytes(plan, tiling, a, b, d) if size]
    return max(busy, steps * _STEP) + sum(_LAUNCH + 2 * size * _BYTE for size in detours)


def _scratch_bytes(plan: Plan, tiling: Tiling, a: View, b: View, d: View) -> tuple[int, ...]:
    size = TYPES[plan.compute].size
    copies = (
        _padded_rows(view, plan.compute) * view.cols * _members(plan, view) * size
        if tiling.aligned and not _is_aligned(view, plan.compute)
        else 0
        for view in (a, b)
    )
    return *copies, d.rows * d.cols * plan.batch_count * tiling.slices * size if tiling.slices > 1 else 0


def _has_room(plan: Plan, tiling: Tiling, a: View, b: View, d: View) -> bool:
    *copies, products = _scratch_bytes(plan, tiling, a, b, d)
    share = min(plan.device.max_allocation, plan.device.global_memory // 16)
    has_product = a.cols > 0 or not (tiling.aligned or products)
    return has_product and max(copies) <= min(COPY_BYTES, share) and products <= min(SLICE_BYTES, share)


def _fits(plan: Plan, parameters: tuning.Parameters) -> bool:
    tiling, size = Tiling(**parameters), TYPES[plan.compute].size
    width = ALIGNMENT // size
    local_bytes = 2 * tiling.tile_k * (tiling.tile_m + tiling.tile_n + 2 * width) * size
    runs = min(tiling.tile_m, tiling.tile_n) * tiling.tile_k // (width if tiling.aligned else 1)
    return (
        tiling.item_m <= tiling.tile_m
        and tiling.item_n <= tiling.tile_n
        and tiling.item_m * tiling.item_n * size <= 512
        and tiling.group <= min(plan.device.max_work_group, runs)
        and local_bytes < plan.device.local_memory
    )


SPACE = tuning.Space(
    "gemm_gpu",
    {
        "tile_m": (16, 32, 64, 128, 256),
        "tile_n": (16, 32, 64, 128, 256),
        "item_m": (2, 4, 8, 16),
        "item_n": (2, 4, 8, 16),
        "tile_k": (4, 8, 16, 32),
        "slices": _SLICES,
        "aligned": (0, 1),
    },
    _fits,
)


# Alignment


def _labelled(view: View) -> View:
    """With the structure that kernels go by: "general" only where every element can simply be read."""
    layout = view.layout
    if layout.structure == "general" and not layout.full:
        return view._replace(layout=layout._replace(structure="triangular"))
    return view


def _run(view: View) -> int:
    return ALIGNMENT // TYPES[view.type].size


def _lies_in_runs(view: View, run: int) -> bool:
    """Whether its columns consist of whole, aligned runs of this many elements."""
    layout = view.layout
    whole = all(number % run == 0 for number in (layout.rows, layout.start, layout.col_stride, view.batch_stride))
    return whole and layout.row_stride == 1 and layout.full


def _takes_runs(c: View, d: View, run: int) -> bool:
    return c.layout.row_stride == 1 and _lies_in_runs(d, run)


def _is_aligned(view: View, type_name: str) -> bool:
    down = view if view.layout.row_stride == 1 else view.transposed()
    return view.type == type_name and view.layout.structure == "general" and _lies_in_runs(down, _run(view))


def _padded_rows(view: View, type_name: str) -> int:
    line = 128 // TYPES[type_name].size
    return pieces(view.rows, line) * line


def _members(plan: Plan, view: View) -> int:
    return plan.batch_count if view.batch_stride else 1


def _aligned(plan: Plan, alpha: Scalar, view: View, name: str) -> View:
    """The factor itself, or else a plain copy, which keeps a triangle's bounds so that its zeros can be skipped."""
    if _is_aligned(view, plan.compute):
        return view
    members = _members(plan, view)
    copy = plan.scratch(plan.compute, _padded_rows(view, plan.compute), view.cols, members=members, name=f"copy {name}")
    groups = pieces(copy.rows, 32) * pieces(copy.cols, 8) * members
    plan.launch(plan.program("gemm_align.cl", source=view, target=copy), "align", (groups,), (64,), alpha, view, copy)
    if view.layout.structure == "triangular":
        bounds = copy.layout._replace(structure="triangular", below=view.layout.below, above=view.layout.above)
        copy = copy._replace(layout=bounds)
    return copy if members > 1 else copy._replace(batch_stride=0)
