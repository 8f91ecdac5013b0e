"""GEMM on a GPU: copies the factors that the chosen kernel cannot read, multiplies, and adds up any slices of k."""

import warnings
from functools import cache

from blastrace.kernels.gemm import tensor_probe
from blastrace.kernels.gemm.tiling import ALIGNMENT, Tiling, choose, is_aligned, lies_in_runs, padded_rows, shipped
from blastrace.kernels.runtime.device import Device
from blastrace.kernels.runtime.plan import ONE, ZERO, Argument, Plan, Scalar, View, pieces
from blastrace.routines.types import TYPES, is_complex


def gemm(plan: Plan, alpha: Scalar, a: View, b: View, beta: Scalar, c: View, d: View) -> None:
    a, b = _with_true_structure(a), _with_true_structure(b.transposed())
    tiling = choose(plan, a, b, d, tensor_cores=True)
    if tiling.tensor_cores and not _tensor_cores_work(plan.device, plan.compute, a.type):
        tiling = choose(plan, a, b, d, tensor_cores=False)
    if tiling.aligned:
        stored = tiling.factor_type(plan, a)
        a, b = _aligned(plan, alpha, a, stored, "aligned a"), _aligned(plan, alpha, b, stored, "aligned b")
    if tiling.slices == 1:
        _multiply(plan, tiling, alpha, a, b, beta, c, d)
        return
    products = plan.scratch(plan.compute, d.rows, d.cols, members=plan.batch_count * tiling.slices, name="slices")
    products = products.relaid(below=d.layout.below, above=d.layout.above)
    _multiply(plan, tiling, alpha, a, b, ZERO, products, products)
    single = Tiling(tile_m=32, tile_n=min(plan.device.max_work_group // 32, 2), tile_k=1, item_m=1, item_n=1)
    program = plan.program("gemm_tile.cl", "gemm_slices.cl", source=products, target=d, **_macros(single), OUT_RUN=1)
    groups = single.tiles(d) * plan.batch_count
    plan.launch(program, "add_slices", (groups,), (single.group,), alpha, products, beta, c, d, tiling.slices)


def _multiply(plan: Plan, tiling: Tiling, alpha: Scalar, a: View, b: View, beta: Scalar, c: View, d: View) -> None:
    """d = alpha a b^T + beta c, with a member of d for each slice."""
    args: list[Argument] = [alpha, a, b, beta, c, d, tiling.slices]
    macros, run = _macros(tiling), ALIGNMENT // TYPES[plan.compute].size
    for name, factor in (("A", a), ("B", b)):
        macros[f"{name}_ALONG_K"] = int(tiling.aligned and factor.layout.row_stride != 1)
        if tiling.tensor_cores:
            macros[f"{name}_CONJUGATED"] = int(factor.conjugated and is_complex(factor.type))
    if tiling.tensor_cores:
        files = ["gemm_hopper.cl", "gemm_mma.cl" if a.type == plan.compute else "gemm_wgmma.cl"]
        args += [plan.batch_count, plan.scratch("i8_r", 256, members=1, name="tensor maps")]
        run = min(run, 2)
    else:
        files = ["gemm_gpu.cl"]
        run = run if tiling.aligned and tiling.item_m >= run and d.type == plan.compute else 1
    macros["OUT_RUN"] = run if c.layout.row_stride == 1 and lies_in_runs(d, run) else 1
    program = plan.program("gemm_tile.cl", *files, source=a, target=d, **macros)
    plan.launch(program, "gemm", (tiling.tiles(d) * plan.batch_count * tiling.slices,), (tiling.group,), *args)


def _macros(tiling: Tiling) -> dict[str, int]:
    return {name.upper(): getattr(tiling, name) for name in (*Tiling._fields, "group") if name != "slices"}


def _with_true_structure(factor: View) -> View:
    """With the structure that the kernels go by, which is "general" only where every element can simply be read."""
    if factor.layout.structure == "general" and not factor.layout.full:
        return factor.relaid(structure="triangular")
    return factor


def _aligned(plan: Plan, alpha: Scalar, factor: View, type_name: str, name: str) -> View:
    """The factor itself, or else a plain copy, which keeps a triangle's bounds so that its zeros can be skipped."""
    if is_aligned(factor, type_name):
        return factor
    members = plan.batch_count if factor.batch_stride else 1
    copy = plan.scratch(type_name, padded_rows(factor, type_name), factor.cols, members=members, name=name)
    groups = pieces(copy.rows, 32) * pieces(copy.cols, 8) * members
    program = plan.program("gemm_align.cl", source=factor, target=copy)
    plan.launch(program, "align", (groups,), (64,), alpha, factor, copy)
    if factor.layout.structure == "triangular":
        copy = copy.relaid(structure="triangular", below=factor.layout.below, above=factor.layout.above)
    return copy if members > 1 else copy._replace(batch_stride=0)


@cache
def _tensor_cores_work(device: Device, compute: str, type_name: str) -> bool:
    plan = Plan(device, compute, 1)
    tiling = next(tiling for tiling, _ in shipped(plan, type_name) if tiling.tensor_cores)
    fault = tensor_probe.fault(plan, type_name, lambda a, b, d: _multiply(plan, tiling, ONE, a, b, ZERO, d, d))
    if fault:
        warnings.warn(f"{type_name} products on {device.name} will not use its tensor cores: {fault}", stacklevel=1)
    return fault is None
