"""How a GPU shares out a product: the tiles it can run, and which of them suits a shape."""

from collections.abc import Iterator
from typing import NamedTuple

from blastrace.kernels.gemm import tuning
from blastrace.kernels.runtime.plan import Plan, View, pieces
from blastrace.routines.errors import ResourceError
from blastrace.routines.types import TYPES

ALIGNMENT = 16  # bytes in the widest access
LINE = 128  # bytes in a cache line, and in a step of the tensor-core kernel
COPY_BYTES = 1 << 30  # of scratch for each factor; a larger one is read where it lies, more slowly
SLICE_BYTES = 1 << 26  # of scratch for the products of the slices of k
_SLICES = (1, 2, 3, 4, 6, 8, 12, 16, 32, 64, 128, 256)
_LONGEST_LINE = 1 << 26  # elements, since the copy engine counts bytes in 32 bits
_HOPPER_SHARED_BYTES = 226 << 10

# Rough costs, which only have to rank the tilings.
_LAUNCH, _QUICKEST_STEP, _BYTE = 14.0, 0.3, 1 / 2e6  # microseconds
_EXTRA_STEPS = 3  # what starting and ending a tile is worth
_BUSY_ITEMS = 150  # a compute unit with fewer runs below its speed


class Tiling(NamedTuple):
    """The parameters of the GPU kernels, as defaults/gemm_gpu.toml explains them."""

    tile_m: int
    tile_n: int
    tile_k: int
    item_m: int
    item_n: int
    aligned: int = 0
    stages: int = 0
    slices: int = 1

    @property
    def tensor_cores(self) -> bool:
        return self.stages > 0

    @property
    def group(self) -> int:
        return self.tile_m * self.tile_n // (self.item_m * self.item_n)

    def tiles(self, d: View) -> int:
        return pieces(d.rows, self.tile_m) * pieces(d.cols, self.tile_n)

    def turns(self, k: int) -> int:
        """The most that a work-item's loops take: for each of its terms, to multiply, to read and to copy."""
        terms = pieces(k, self.tile_k * self.slices) * self.tile_k
        return terms * ((self.item_m + 1) * (self.item_n + 1) + 3 * (self.item_m + self.item_n) + 8)

    def factor_type(self, plan: Plan, factor: View) -> str:
        """The type in which an aligned kernel takes this factor."""
        return factor.type if self.tensor_cores else plan.compute


def choose(plan: Plan, a: View, b: View, d: View, tensor_cores: bool) -> Tiling:
    """For d = a b^T: the tiling that was tuned for such a product, or else the one that should take least time."""
    times = {
        tiling: _microseconds(plan, tiling, gflops, a, b, d)
        for unsliced, gflops in shipped(plan, a.type)
        if tensor_cores or not unsliced.tensor_cores
        for tiling in _slicings(plan, unsliced, a, d)
    }
    runnable = [tiling for tiling in times if _can_run(plan, tiling, a, b, d)]
    if not runnable:
        raise ResourceError(
            f"GEMM on a GPU needs work-groups of 32 items and 16 KB of local memory, but {plan.device.name} allows "
            f"{plan.device.max_work_group} items and {plan.device.local_memory:,} bytes"
        )
    plan.must_loop(min(tiling.turns(a.cols) for tiling in runnable))
    best = min((tiling for tiling in runnable if plan.can_loop(tiling.turns(a.cols))), key=times.__getitem__)
    tuned = Tiling(**tuning.tuned(plan, SPACE, best._asdict(), a, b.transposed()))
    is_fit = _can_run(plan, tuned, a, b, d) and plan.can_loop(tuned.turns(a.cols))
    return tuned if is_fit and (tensor_cores or not tuned.tensor_cores) else best


def shipped(plan: Plan, type_name: str) -> Iterator[tuple[Tiling, int]]:
    """The tilings that the device can run on factors of this type, each with its GFLOP/s on one compute unit."""
    for option in map(dict, tuning.shipped_options("gemm_gpu", plan.device, type_name)):
        gflops = option.pop("gflops")
        if _fits(plan, option):
            yield Tiling(**option), gflops


def _slicings(plan: Plan, tiling: Tiling, a: View, d: View) -> Iterator[Tiling]:
    """Slices of k are worth a thought only while there are too few tiles to share out evenly, or loops are too long."""
    tiles = max(tiling.tiles(d) * plan.batch_count, 1)
    most = min(a.cols // (2 * tiling.tile_k), 16 * plan.device.compute_units // tiles)
    if not plan.can_loop(tiling.turns(a.cols)):
        most = max(_SLICES)
    return (tiling._replace(slices=count) for count in _SLICES if count <= max(most, 1))


def _microseconds(plan: Plan, tiling: Tiling, gflops: int, a: View, b: View, d: View) -> float:
    on_diagonal = pieces(d.rows, min(tiling.tile_m, tiling.tile_n))
    tiles = tiling.tiles(d) if d.layout.full else (tiling.tiles(d) + on_diagonal) // 2
    groups = tiles * plan.batch_count * tiling.slices
    steps = pieces(a.cols, tiling.tile_k * tiling.slices) + _EXTRA_STEPS
    step = 2 * tiling.tile_m * tiling.tile_n * tiling.tile_k / (1000 * gflops)
    scratch = (_copy_bytes(plan, tiling, a), _copy_bytes(plan, tiling, b), _slice_bytes(plan, tiling, d))
    extra_launches = sum(_LAUNCH + 2 * size * _BYTE for size in scratch if size)
    turns = max(pieces(groups, plan.device.compute_units), _BUSY_ITEMS / tiling.group, 1)
    return steps * max(turns * step, _QUICKEST_STEP) + extra_launches


def _copy_bytes(plan: Plan, tiling: Tiling, factor: View) -> int:
    stored = tiling.factor_type(plan, factor)
    if not tiling.aligned or is_aligned(factor, stored):
        return 0
    members = plan.batch_count if factor.batch_stride else 1
    return padded_rows(factor, stored) * factor.cols * members * TYPES[stored].size


def _slice_bytes(plan: Plan, tiling: Tiling, d: View) -> int:
    return d.rows * d.cols * plan.batch_count * tiling.slices * TYPES[plan.compute].size if tiling.slices > 1 else 0


def _can_run(plan: Plan, tiling: Tiling, a: View, b: View, d: View) -> bool:
    """Whether the tiling can make this product, within the limits on scratch memory."""
    if a.cols == 0 and (tiling.aligned or tiling.slices > 1):
        return False
    if tiling.tensor_cores and (
        tiling.tile_k * TYPES[a.type].size != LINE or max(a.cols, a.rows, b.rows) > _LONGEST_LINE
    ):
        return False
    copy = max(_copy_bytes(plan, tiling, a), _copy_bytes(plan, tiling, b))
    share = min(plan.device.max_allocation, plan.device.global_memory // 16)
    return copy <= min(COPY_BYTES, share) and _slice_bytes(plan, tiling, d) <= min(SLICE_BYTES, share)


def _fits(plan: Plan, parameters: tuning.Parameters) -> bool:
    tiling, size = Tiling(**parameters), TYPES[plan.compute].size
    if tiling.item_m * tiling.item_n * size > 512 or tiling.group > plan.device.max_work_group:
        return False
    if tiling.tensor_cores:
        return _fits_hopper(plan, tiling)
    width = ALIGNMENT // size
    local_bytes = 2 * tiling.tile_k * (tiling.tile_m + tiling.tile_n + 2 * width) * size
    runs = min(tiling.tile_m, tiling.tile_n) * tiling.tile_k // (width if tiling.aligned else 1)
    items_fit = tiling.item_m <= tiling.tile_m and tiling.item_n <= tiling.tile_n
    return items_fit and tiling.group <= runs and local_bytes < plan.device.local_memory


def _fits_hopper(plan: Plan, tiling: Tiling) -> bool:
    if plan.compute.startswith("f64"):
        warps_fit = 16 <= 4 * tiling.item_m <= tiling.tile_m and 16 <= 8 * tiling.item_n <= tiling.tile_n
    else:
        warps_fit = plan.compute == "f32_r" and tiling.tile_k == 64 and 128 <= tiling.tile_m == 4 * tiling.item_m
        warps_fit &= tiling.item_n == 2
    return (
        plan.device.nvidia_capability == (9, 0)
        and warps_fit
        and tiling.aligned == 1
        and 128 <= tiling.group <= 256
        and tiling.stages * (tiling.tile_m + tiling.tile_n) * LINE <= _HOPPER_SHARED_BYTES
    )


SPACE = tuning.Space(
    "gemm_gpu",
    {
        "tile_m": (16, 32, 64, 128, 256),
        "tile_n": (16, 32, 64, 128, 256),
        "item_m": (1, 2, 4, 8, 16, 32, 64),
        "item_n": (1, 2, 4, 8, 16),
        "tile_k": (8, 16, 32, 64),
        "slices": _SLICES,
        "stages": (0, 3, 4, 6),
        "aligned": (0, 1),
    },
    _fits,
)


def lies_in_runs(view: View, run: int) -> bool:
    """Whether it is a full matrix whose columns consist of whole, aligned runs of this many elements."""
    layout = view.layout
    counts = (layout.rows, layout.start, layout.col_stride, view.batch_stride)
    return layout.row_stride == 1 and layout.full and all(count >= 0 and count % run == 0 for count in counts)


def is_aligned(factor: View, type_name: str) -> bool:
    """Whether an aligned kernel for this type can read the factor where it lies."""
    down = factor if factor.layout.row_stride == 1 else factor.transposed()
    plain = factor.type == type_name and factor.layout.structure == "general"
    return plain and lies_in_runs(down, ALIGNMENT // TYPES[type_name].size)


def padded_rows(factor: View, type_name: str) -> int:
    line = LINE // TYPES[type_name].size
    return pieces(factor.rows, line) * line
