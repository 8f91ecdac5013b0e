"""Which tiling a GPU takes for a product."""

from collections.abc import Iterator
from itertools import product

from blastrace.kernels.gemm import tensor, tuning
from blastrace.kernels.gemm.tiling import ALIGNMENT, Tiling, padded_rows
from blastrace.kernels.runtime.plan import Plan, View, pieces
from blastrace.routines.errors import ResourceError
from blastrace.routines.types import TYPES

_COPY_BYTES = 1 << 30  # of scratch for each factor; a larger one is read where it lies, more slowly
_SLICE_BYTES = 1 << 26  # of scratch for the products of the slices of k
_SLICES = (1, 2, 3, 4, 6, 8, 12, 16, 32, 64, 128, 256)
_LONGEST_LINE = 1 << 26  # elements, since the tensor-core kernels count bytes in 32 bits

_LEAST_TO_CUT, _EVEN = 512, 128  # m, n and k of a product whose edges may be cut off, and a multiple of most tiles

Block = tuple[range, range]  # rows and columns

# Rough costs, which only have to rank the tilings.
_LAUNCH, _QUICKEST_STEP, _BYTE = 14.0, 0.3, 1 / 2e6  # microseconds
_EXTRA_STEPS = 3  # what starting and ending a tile is worth
_BUSY_ITEMS = 150  # a compute unit with fewer runs below its speed


def choose(plan: Plan, a: View, b: View, d: View) -> Tiling:
    """For d = a b^T: the tiling that was tuned for such a product, or else the one that should take least time."""
    times = _times(plan, a, b, d)
    if not times:
        raise ResourceError(
            f"GEMM on a GPU needs work-groups of 32 items and 16 KB of local memory, but {plan.device.name} allows "
            f"{plan.device.max_work_group} items and {plan.device.local_memory:,} bytes"
        )
    plan.must_loop(min(tiling.turns(a.cols) for tiling in times))
    best = min((tiling for tiling in times if plan.can_loop(tiling.turns(a.cols))), key=times.__getitem__)
    tuned = Tiling(**tuning.tuned(plan, SPACE, best._asdict(), a, b.transposed()))
    return tuned if _can_run(plan, tuned, a, b, d) and plan.can_loop(tuned.turns(a.cols)) else best


def blocks(plan: Plan, a: View, b: View, d: View) -> list[Block]:
    """The parts of d to make apart. A ragged edge is one, if its large tiles would cost all the device another turn."""

    def microseconds(parts: list[Block]) -> float:
        total = 0.0
        for rows, cols in parts:
            a_part, b_part = a.part(rows, range(a.cols)), b.part(cols, range(b.cols))
            read = (len(rows) + len(cols)) * a.cols * TYPES[a.type].size * plan.batch_count
            total += min(_times(plan, a_part, b_part, d.part(rows, cols)).values(), default=0) + read * _BYTE + _LAUNCH
        return total

    whole = [(range(d.rows), range(d.cols))]
    is_plain = d.layout.full and a.layout.structure == b.layout.structure == "general"
    if not tensor.generation(plan.device) or not is_plain or min(d.rows, d.cols, a.cols) < _LEAST_TO_CUT:
        return whole
    cuts = []
    for rows, cols in sorted(set(product((d.rows, d.rows // _EVEN * _EVEN), (d.cols, d.cols // _EVEN * _EVEN)))):
        parts = [(range(rows), range(cols)), (range(rows, d.rows), range(cols)), (range(d.rows), range(cols, d.cols))]
        cuts.append([part for part in parts if all(part)])
    return min(cuts, key=microseconds) if len(cuts) > 1 else whole


def shipped(plan: Plan, type_name: str) -> Iterator[tuple[Tiling, int]]:
    """The tilings that the device can run on factors of this type, each with its GFLOP/s on one compute unit."""
    generation = tensor.generation(plan.device)
    for family in ("nvidia", generation) if generation else ("unknown",):
        for types, options in tuning.shipped(SPACE.name, family).items():
            for option in map(dict, options if type_name in types.split() else ()):
                gflops = option.pop("gflops")
                if _fits(plan, option):
                    yield Tiling(**option), gflops


def _times(plan: Plan, a: View, b: View, d: View) -> dict[Tiling, float]:
    """For each tiling that can make the product."""
    return {
        tiling: _microseconds(plan, tiling, gflops, a, b, d)
        for unsliced, gflops in shipped(plan, a.type)
        for tiling in _slicings(plan, unsliced, a, d)
        if _can_run(plan, tiling, a, b, d)
    }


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
    scratch = (_copy_bytes(plan, tiling, a) + _copy_bytes(plan, tiling, b), _slice_bytes(plan, tiling, d))
    extra_launches = sum(_LAUNCH + 2 * size * _BYTE for size in scratch if size)
    turns: float = max(pieces(groups, plan.device.compute_units), 1)
    if not tiling.tensor_cores:  # the portable kernel fetches only one step ahead
        turns = max(turns, _BUSY_ITEMS / tiling.items, _QUICKEST_STEP / step)
    return steps * turns * step + extra_launches


def _copy_bytes(plan: Plan, tiling: Tiling, factor: View) -> int:
    if tiling.can_read(plan, factor):
        return 0
    stored, members = tiling.factor_type(plan, factor), plan.batch_count if factor.batch_stride else 1
    return padded_rows(factor, stored) * factor.cols * members * TYPES[stored].size


def _slice_bytes(plan: Plan, tiling: Tiling, d: View) -> int:
    return d.rows * d.cols * plan.batch_count * tiling.slices * TYPES[plan.compute].size if tiling.slices > 1 else 0


def _can_run(plan: Plan, tiling: Tiling, a: View, b: View, d: View) -> bool:
    """Whether the tiling can make this product, within the limits on scratch memory."""
    if a.cols == 0 and (tiling.aligned or tiling.slices > 1):
        return False
    if tiling.tensor_cores and not (
        tensor.takes(plan, tiling, a.type) and max(a.cols, a.rows, b.rows) <= _LONGEST_LINE
    ):
        return False
    copy = max(_copy_bytes(plan, tiling, a), _copy_bytes(plan, tiling, b))
    share = min(plan.device.max_allocation, plan.device.global_memory // 16)
    return copy <= min(_COPY_BYTES, share) and _slice_bytes(plan, tiling, d) <= min(_SLICE_BYTES, share)


def _fits(plan: Plan, parameters: tuning.Parameters) -> bool:
    tiling, size = Tiling(**parameters), TYPES[plan.compute].size
    if tiling.item_m * tiling.item_n * size > 512 or tiling.items > plan.device.max_work_group:
        return False
    if tiling.tensor_cores:
        return any(tensor.takes(plan, tiling, type_name) for type_name in (plan.compute, "f16_r"))
    width = ALIGNMENT // size
    local_bytes = 2 * tiling.tile_k * (tiling.tile_m + tiling.tile_n + 2 * width) * size
    runs = min(tiling.tile_m, tiling.tile_n) * tiling.tile_k // (width if tiling.aligned else 1)
    items_fit = tiling.item_m <= tiling.tile_m and tiling.item_n <= tiling.tile_n
    return items_fit and tiling.items <= runs and local_bytes < plan.device.local_memory


SPACE = tuning.Space(
    "gemm_gpu",
    {
        "tile_m": (16, 32, 64, 128, 256),
        "tile_n": (16, 32, 64, 128, 256),
        "item_m": (1, 2, 4, 8, 16, 32, 64),
        "item_n": (1, 2, 4, 8, 16),
        "tile_k": (8, 16, 32, 64),
        "slices": _SLICES,
        "stages": (0, 3, 4, 6, 8),
        "aligned": (0, 1),
    },
    _fits,
)
