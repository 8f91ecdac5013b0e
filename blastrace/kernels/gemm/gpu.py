"""GEMM on a GPU: copies the factors that the chosen kernel cannot read, multiplies, and adds up any slices of k."""

import warnings
from functools import cache, partial

from blastrace.kernels.gemm import tensor, trial
from blastrace.kernels.gemm.choice import blocks, choose, shipped
from blastrace.kernels.gemm.tiling import ALIGNMENT, LINE, Tiling, lies_in_runs, padded_rows
from blastrace.kernels.runtime.device import Device
from blastrace.kernels.runtime.plan import ONE, ZERO, Plan, Scalar, View, pieces
from blastrace.routines.types import TYPES


def gemm(plan: Plan, alpha: Scalar, a: View, b: View, beta: Scalar, c: View, d: View) -> None:
    a, b = _with_true_structure(a), _with_true_structure(b.transposed())
    terms = range(a.cols)
    for rows, cols in blocks(plan, a, b, d):
        _make_block(plan, alpha, a.part(rows, terms), b.part(cols, terms), beta, c.part(rows, cols), d.part(rows, cols))


def _make_block(plan: Plan, alpha: Scalar, a: View, b: View, beta: Scalar, c: View, d: View) -> None:
    """d = alpha a b^T + beta c"""
    tiling = choose(plan, a, b, d)
    while tiling.tensor_cores and not _tensor_cores_work(plan.device, plan.compute, a.type):
        plan.device = tensor.one_generation_older(plan.device)
        tiling = choose(plan, a, b, d)
    a, b = _readable(plan, tiling, alpha, [a, b])
    multiply = partial(tensor.multiply if tiling.tensor_cores else _multiply, plan, tiling)
    if tiling.slices == 1:
        multiply(alpha, a, b, beta, c, d)
        return
    products = plan.scratch(plan.compute, d.rows, d.cols, members=plan.batch_count * tiling.slices, name="slices")
    products = products.relaid(below=d.layout.below, above=d.layout.above)
    multiply(alpha, a, b, ZERO, products, products)
    single = Tiling(tile_m=32, tile_n=min(plan.device.max_work_group // 32, 4), tile_k=1, item_m=1, item_n=1)
    macros = single.macros | {"GROUP": single.items, "OUT_RUN": 1}
    program = plan.program("gemm_tile.cl", "gemm_slices.cl", source=products, target=d, **macros)
    groups = single.tiles(d) * plan.batch_count
    plan.launch(program, "add_slices", (groups,), (single.items,), alpha, products, beta, c, d, tiling.slices)


def _multiply(plan: Plan, tiling: Tiling, alpha: Scalar, a: View, b: View, beta: Scalar, c: View, d: View) -> None:
    """d = alpha a b^T + beta c in the portable kernel, with a member of d for each slice."""
    macros, run = tiling.macros | {"GROUP": tiling.items}, ALIGNMENT // TYPES[plan.compute].size
    for name, factor in (("A", a), ("B", b)):
        macros[f"{name}_ALONG_K"] = int(tiling.aligned and factor.layout.row_stride != 1)
    makes_runs = tiling.aligned and tiling.item_m >= run and d.type == plan.compute
    macros["OUT_RUN"] = run if makes_runs and c.layout.row_stride == 1 and lies_in_runs(d, run) else 1
    program = plan.program("gemm_tile.cl", "gemm_gpu.cl", source=a, target=d, **macros)
    groups = tiling.tiles(d) * plan.batch_count * tiling.slices
    plan.launch(program, "gemm", (groups,), (tiling.items,), alpha, a, b, beta, c, d, tiling.slices)


def _with_true_structure(factor: View) -> View:
    """With the structure that the kernels go by, which is "general" only where every element can simply be read."""
    if factor.layout.structure == "general" and not factor.layout.full:
        return factor.relaid(structure="triangular")
    return factor


def _readable(plan: Plan, tiling: Tiling, alpha: Scalar, factors: list[View]) -> list[View]:
    """The factors, with a plain copy in place of any that the kernel cannot read. One launch makes both copies."""
    group, readable = min(1 << plan.device.max_work_group.bit_length() - 1, 256), list(factors)
    pairs, groups = [], []
    for number, factor in enumerate(factors):
        if tiling.can_read(plan, factor):
            continue
        stored, members = tiling.factor_type(plan, factor), plan.batch_count if factor.batch_stride else 1
        copy = plan.scratch(stored, padded_rows(factor, stored), factor.cols, members=members, name=f"factor {number}")
        pairs.append((factor, copy))
        groups.append(copy.rows * TYPES[stored].size // LINE * pieces(copy.cols, group // 8) * members)
        if factor.layout.structure == "triangular":  # so that its zeros can still be skipped
            copy = copy.relaid(structure="triangular", below=factor.layout.below, above=factor.layout.above)
        readable[number] = copy if members > 1 else copy._replace(batch_stride=0)
    if pairs:
        program = plan.program("gemm_align.cl", source=pairs[0][0], target=pairs[0][1], GROUP=group)
        plan.launch(program, "align", (sum(groups),), (group,), alpha, groups[0], *pairs[0], *pairs[-1])
    return readable


@cache
def _tensor_cores_work(device: Device, compute: str, type_name: str) -> bool:
    plan = Plan(device, compute, 1)
    *_, (largest, _) = shipped(plan, type_name)  # it asks the most of the device
    fault = trial.fault(plan, type_name, lambda a, b, d: tensor.multiply(plan, largest, ONE, a, b, ZERO, d, d))
    if fault:
        kernels = str(tensor.generation(device)).title()
        warnings.warn(
            f"{type_name} products on {device.name} will not use {kernels}'s tensor cores: {fault}", stacklevel=1
        )
    return fault is None
