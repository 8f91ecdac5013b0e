"""Each tile that the GPU GEMM ships for this device, made to run on every kind of operand.

Elements are small integers, so every type gives NumPy's answer exactly. Memory that must not be read holds NaN.
"""

import dataclasses
import itertools
import os
import re
import shutil
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pyopencl as cl
import pytest
from support import engine

from blastrace.kernels.gemm import choice, tensor, trial, tuning
from blastrace.kernels.gemm import gpu as gemm_gpu
from blastrace.kernels.gemm.tiling import Tiling
from blastrace.kernels.runtime import ptx
from blastrace.kernels.runtime.build import source_of
from blastrace.kernels.runtime.plan import Plan, Scalar, View
from blastrace.routines.dtypes import DTYPES
from blastrace.routines.errors import ResourceError
from blastrace.routines.layout import dense
from blastrace.routines.types import is_complex

BATCH = 2


class Form(NamedTuple):
    """How an operand is stored."""

    by_rows: bool = False
    step: int = 1
    start: int = 0
    structure: str = "general"
    lower: bool = True
    conjugated: bool = False
    shared: bool = False  # by the whole batch


PLAIN, BY_ROWS, ODD = Form(), Form(by_rows=True, conjugated=True), Form(step=-3, start=1)
SHARED = Form(shared=True)

# The types of the factors, of the result and of the arithmetic
SINGLE, DOUBLE, COMPLEX, DOUBLE_COMPLEX = [(name,) * 3 for name in ("f32_r", "f64_r", "f32_c", "f64_c")]
HALF, BFLOAT = [(name, name, "f32_r") for name in ("f16_r", "bf16_r")]
HALF_TO_SINGLE, BYTES = ("f16_r", "f32_r", "f32_r"), ("i8_r", "i32_r", "i32_r")

HOPPER = {"is_gpu": True, "nvidia_capability": (9, 0), "compute_units": 132, "local_memory": 48 << 10}

# A CPU takes seconds to build each variant, so it runs a selection. A GPU runs them all.
REAL_GPU = engine().device.is_gpu
only_on_a_gpu = pytest.mark.skipif(not REAL_GPU, reason="too many programs for a CPU to build")


def each(*everywhere):
    others = [SINGLE, DOUBLE, COMPLEX, DOUBLE_COMPLEX, HALF, BFLOAT, HALF_TO_SINGLE, BYTES]
    cases = [pytest.param(types, marks=() if types in everywhere else only_on_a_gpu) for types in others]
    return pytest.mark.parametrize("types", cases, ids=lambda types: "-".join(types[:2]))


@pytest.fixture
def gpu():
    return engine(is_gpu=True)


@pytest.fixture(params=["portable", "ampere", "hopper"])
def family(request):
    if request.param != "portable" and tensor.generation(engine().device) not in ("hopper", request.param):
        pytest.skip("the device lacks these tensor cores")
    return request.param


class Operand:
    def __init__(self, number, type_name, rows, cols, form):
        inner, outer = (cols, rows) if form.by_rows else (rows, cols)
        leading = (inner * abs(form.step) // 16 + 1) * 16
        strides = (leading, form.step) if form.by_rows else (form.step, leading)
        start = 16 + form.start + (leading if form.step < 0 else 0)
        layout = dense(rows, cols, *strides, start)._replace(structure=form.structure)
        if form.structure != "general":
            layout = layout._replace(**{"above" if form.lower else "below": 0})
        stride = leading * (outer + 2)
        self.view = View(number, type_name, layout, 0 if form.shared else stride, form.conjugated)
        member, i, j = np.indices((BATCH, rows, cols))
        self.stored = (i - j <= layout.below) & (j - i <= layout.above)
        self.places = start + member * self.view.batch_stride + i * strides[0] + j * strides[1]
        self.memory = np.full(BATCH * stride + 32, 99 if type_name[0] == "i" else np.nan, DTYPES[type_name])
        real, imaginary = np.random.default_rng(number).integers(-3, 4, (2, self.stored.sum()))
        self.memory[self.places[self.stored]] = real + 1j * imaginary if is_complex(type_name) else real

    def matrices(self):
        wide = complex if is_complex(self.view.type) else float
        values = np.where(self.stored, self.memory[self.places].astype(wide), 0)
        if self.view.layout.structure == "symmetric":
            values = np.where(self.stored, values, values.mT)
        if self.view.layout.structure == "hermitian":
            values = real_diagonal(np.where(self.stored, values, values.mT.conj()))
        return values.conj() if self.view.conjugated else values


def real_diagonal(matrices):
    return np.where(np.eye(matrices.shape[-1], dtype=bool), matrices.real, matrices)


def planned(gpu, compute, parameters, *args):
    """The plan with these parameters in force, as if tuning had found them."""
    with tuning.trying({}) as questions:
        gemm_gpu.gemm(Plan(gpu.device, compute, BATCH), *args)
    plan = Plan(gpu.device, compute, BATCH)
    with tuning.trying({questions[0].problem: parameters}):
        gemm_gpu.gemm(plan, *args)
    return plan


def check(gpu, types, parameters, sizes, a=PLAIN, b=PLAIN, c=PLAIN, d=None, alpha=2, beta=-3, repeats=1):
    """Runs one product, with these parameters, holds all of d's memory against NumPy, and returns the plan."""
    (source, target, compute), (m, n, k) = types, sizes
    a, b, c = Operand(0, source, m, k, a), Operand(1, source, k, n, b), Operand(2, target, m, n, c)
    d = Operand(3, target, m, n, d) if d else c
    result = repeats * alpha * (a.matrices() @ b.matrices()) + beta * c.matrices()
    if d.view.layout.structure == "hermitian":
        result = real_diagonal(result)
    expected = d.memory.copy()
    if (alpha and k) or beta != 1 or d is not c:
        expected[d.places[d.stored]] = result[d.stored]
    for operand, factor in ((a, alpha), (b, alpha), (c, beta)):
        if factor == 0 and source != "i8_r":
            operand.memory[operand.places[operand.stored]] = np.nan

    plan = planned(gpu, compute, parameters, Scalar(alpha), a.view, b.view, Scalar(beta), c.view, d.view)
    macros, *_ = (dict(launch.program.defines) for launch in plan.launches if launch.kernel == "gemm")
    assert k == 0 or all(macros[name.upper()] == value for name, value in parameters.items() if name != "slices")
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    buffers = [cl.Buffer(gpu.queue.context, flags, hostbuf=x.memory.view(np.uint8)) for x in (a, b, c, d)]
    recipe = gpu.recipe("gemm", [plan], {})
    for _ in range(repeats):
        gpu.run(recipe, buffers, {}, [])
    cl.enqueue_copy(gpu.queue, d.memory.view(np.uint8), buffers[d.view.buffer])
    np.testing.assert_array_equal(d.memory.astype(complex), expected.astype(complex), err_msg=str(parameters))
    return plan


def tiles(family, types):
    """The family's tilings for these types, each with an engine that runs it."""
    gpu = engine(is_gpu=True, **({"nvidia_capability": (8, 0)} if family == "ampere" else {}))
    tilings = [tiling for tiling, _ in choice.shipped(Plan(gpu.device, types[2], BATCH), types[0])]
    found = [(gpu, tiling._asdict()) for tiling in tilings if tiling.tensor_cores == (family != "portable")]
    return found or pytest.skip("the tensor cores do not take this type")


@each(SINGLE)
def test_every_storage_order(family, types):
    for (gpu, tile), a, b in itertools.product(tiles(family, types), (PLAIN, BY_ROWS), (PLAIN, BY_ROWS)):
        plan = check(gpu, types, tile, (264, 136, 344), a, b)
        assert len(plan.launches) == 1 or types[0] != types[2], "aligned factors need no copy"


@each(SINGLE, DOUBLE_COMPLEX, BYTES)
def test_misaligned_reversed_and_shared_operands(family, types):
    for gpu, tile in tiles(family, types):
        check(gpu, types, tile, (67, 35, 21), a=ODD, b=ODD._replace(shared=True), c=Form(by_rows=True), d=ODD)
        check(gpu, types, tile, (1, 1, 1))
        check(gpu, types, tile, (32, 16, 16), a=SHARED, b=SHARED._replace(by_rows=True), c=ODD)


@each(DOUBLE_COMPLEX)
@pytest.mark.parametrize("slices", [1, 3])
def test_structured_operands(family, types, slices):
    for (gpu, tile), lower in itertools.product(tiles(family, types), (True, False)):
        for structure in ("symmetric", "hermitian", "triangular"):
            form = Form(structure=structure, lower=lower, conjugated=lower)
            check(gpu, types, {**tile, "slices": slices}, (270, 41, 270), a=form, b=BY_ROWS)
            check(gpu, types, {**tile, "slices": slices}, (41, 270, 270), b=form)
        check(
            gpu,
            types,
            {**tile, "slices": slices},
            (270, 270, 19),
            b=BY_ROWS,
            c=Form(structure="hermitian", lower=lower),
        )


@each(DOUBLE_COMPLEX)
@pytest.mark.parametrize("slices", [1, 3])
def test_zero_scalars_and_the_quick_return(family, types, slices):
    for (gpu, tile), (alpha, beta, k) in itertools.product(
        tiles(family, types), [(0, 2, 16), (0, 1, 16), (1, 0, 16), (1, 1, 0)]
    ):
        for forms in ({"c": Form(structure="hermitian")}, {"d": PLAIN}):
            check(gpu, types, {**tile, "slices": slices}, (40, 40, k), b=BY_ROWS, alpha=alpha, beta=beta, **forms)


@each(HALF)
def test_slices_of_a_long_k_are_rounded_once(family, types):
    """With this alpha the sums pass 2048, beyond which a half cannot hold every integer."""
    for gpu, tile in tiles(family, types):
        plan = check(gpu, types, {**tile, "slices": 12}, (9, 8, 3001), b=BY_ROWS, alpha=7)
        assert plan.launches[-1].kernel == "add_slices"


@each()
@pytest.mark.parametrize("family", ["hopper"], indirect=True)
def test_groups_that_take_several_tiles(family, types):
    for (gpu, tile), beta in itertools.product(tiles(family, types), (0, -3)):
        check(gpu, types, tile, (2056, 1300, 72), a=BY_ROWS, beta=beta)


@pytest.mark.skipif(not REAL_GPU, reason="only a GPU has a copy engine to race with")
@pytest.mark.parametrize("types", [SINGLE, DOUBLE, DOUBLE_COMPLEX, HALF_TO_SINGLE], ids=str)
def test_no_stage_is_refilled_while_it_is_read(family, types):
    """Scattered writes hold up other groups' reads of shared memory. One late read in any repeat spoils the sum."""
    for gpu, tile in tiles(family, types):
        if tile["stages"]:
            check(gpu, types, tile, (2049, 2049, 1040), c=Form(by_rows=True), alpha=1, beta=1, repeats=300)


@each(SINGLE)
def test_ragged_edges_are_made_apart(types, monkeypatch):
    monkeypatch.setattr(choice, "_LEAST_TO_CUT", 1)
    monkeypatch.setattr(choice, "_LAUNCH", -1e6)  # so that the most parts win
    gpu = engine() if tensor.generation(engine().device) else engine(**HOPPER)
    for c in PLAIN, ODD:
        plan = check(gpu, types, {}, (261, 131, 40), b=BY_ROWS, c=c)
        assert [launch.kernel for launch in plan.launches].count("gemm") == 3


def test_each_kernel_on_a_small_product():
    for gpu, tile in tiles("portable", SINGLE):
        check(gpu, SINGLE, tile, (36, 5, 40))
        check(gpu, SINGLE, {**tile, "slices": 2}, (35, 5, 35), a=Form(structure="symmetric"), b=BY_ROWS)


@pytest.mark.skipif(not shutil.which("oclgrind"), reason="needs oclgrind")
def test_no_race_or_stray_access(tmp_path):
    log, test = tmp_path / "findings", f"{__file__}::test_each_kernel_on_a_small_product"
    command = ["oclgrind", "--data-races", "--log", log, sys.executable, "-m", "pytest", "-q", test]
    done = subprocess.run(command, env=os.environ | {"BLASTRACE_DEVICE": "oclgrind"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert log.read_text() == ""


@pytest.mark.parametrize(("size", "is_cut"), [(2048, False), (2049, True), (2047, False), (129, False)])
def test_an_edge_is_cut_off_only_where_that_saves_a_turn(size, is_cut, monkeypatch):
    monkeypatch.setattr(gemm_gpu, "_tensor_cores_work", lambda *_: True)
    plan = product_plan(engine(**HOPPER).device, DOUBLE_COMPLEX, size, size, 4096)
    assert ([launch.kernel for launch in plan.launches].count("gemm") > 1) == is_cut


def product_plan(device, types, m, n, k):
    a = View(0, types[0], dense(m, k, 1, m + 1))
    b, c = View(1, types[0], dense(k, n, 1, k + 1)), View(2, types[1], dense(m, n, 1, m))
    plan = Plan(device, types[2], 1)
    gemm_gpu.gemm(plan, Scalar(1), a, b, Scalar(0), c, c)
    return plan


@pytest.mark.parametrize("k", [10**3, 10**5, 10**7, 10**10])
@pytest.mark.parametrize("size", [8, 200, 5000])
def test_scratch_is_bounded(gpu, size, k):
    device = dataclasses.replace(gpu.device, global_memory=1 << 40, max_allocation=1 << 40)
    assert sum(product_plan(device, SINGLE, size, size, k).scratch_bytes.values()) <= (2 << 30) + (64 << 20)


@pytest.mark.parametrize("types", [SINGLE, DOUBLE, COMPLEX, DOUBLE_COMPLEX, HALF, BFLOAT, BYTES], ids=str)
def test_the_smallest_device(gpu, types):
    small = dataclasses.replace(gpu.device, nvidia_capability=None, max_work_group=32, local_memory=16 << 10)
    for sizes in (999, 999, 999), (9, 9, 99_999):
        assert {launch.group_size for launch in product_plan(small, types, *sizes).launches} == {(32,)}
    with pytest.raises(ResourceError, match="allows 16 items"):
        product_plan(dataclasses.replace(small, max_work_group=16), types, 999, 999, 999)


@pytest.mark.skipif(REAL_GPU, reason="the tensor cores may work")
def test_the_portable_kernel_takes_over_when_the_probe_fails():
    pretender = engine(**HOPPER)
    gemm_gpu._tensor_cores_work.cache_clear()
    with pytest.warns(UserWarning, match="f64_r products on .* will not use") as warned:
        plan = check(pretender, DOUBLE, {}, (1024, 512, 256))
    assert [re.search(r"(\w+)'s tensor cores", str(each.message))[1] for each in warned] == ["Hopper", "Ampere"]
    assert "gemm_gpu.cl" in plan.launches[0].program.files


def test_the_probe_tells_a_right_product_from_a_wrong_one(gpu):
    def fault(alpha):
        plan = Plan(gpu.device, "f32_r", 1)
        return trial.fault(
            plan, "f32_r", lambda a, b, d: gemm_gpu.gemm(plan, Scalar(alpha), a, b.transposed(), Scalar(0), d, d)
        )

    assert fault(1) is None
    assert fault(1.001) == "a test product came out wrong"


@pytest.mark.parametrize("types", [DOUBLE, DOUBLE_COMPLEX, HALF], ids=str)
def test_every_hopper_tiling_that_a_released_tuning_file_may_hold_is_kept(types):
    plan, kept = Plan(engine(**HOPPER).device, types[2], 1), 0
    tile_sides, size = (16, 32, 64, 128, 256), DTYPES[types[0]].itemsize
    for m, n, item_m, item_n, stages in itertools.product(
        tile_sides, tile_sides, (4, 8, 16, 32, 64), (2, 4, 8, 16), (3, 4, 6)
    ):
        sums = item_m * item_n
        warps_fit = m == 4 * item_m >= 128 and item_n == 2 if types is HALF else 4 * item_m <= m and 8 * item_n <= n
        has_room = sums * DTYPES[types[2]].itemsize <= 512 and stages * (m + n) * 128 <= 226 << 10
        if warps_fit and has_room and 128 * sums <= m * n <= 256 * sums:
            assert tensor.takes(plan, Tiling(m, n, 128 // size, item_m, item_n, 1, stages), types[0])
            kept += 1
    assert kept >= 10


def instructions_of(types, **facts):
    """The tensor-core instructions in a large product's kernel, which the OpenCL compiler must not see."""
    device = dataclasses.replace(engine().device, **HOPPER | facts)
    source = source_of(product_plan(device, types, 2048, 2048, 2048).launches[-1].program)
    clang = ["clang-15", "-x", "cl", "-cl-std=CL1.2", "-target", "nvptx64-nvidia-nvcl", "-O1", "-S", "-o", "-", "-"]
    hidden = subprocess.run(clang, input=source.encode(), capture_output=True, check=True).stdout
    instruction = re.compile(rb"^\s*(wgmma)\.mma_async|^\s*mma\.sync\.aligned\.(\w+)|\.target (sm_90a)", re.MULTILINE)
    assert not instruction.search(hidden)
    return {b"".join(found).decode() for found in instruction.findall(ptx.uncovered(hidden))}


@pytest.mark.skipif(not shutil.which("clang-15"), reason="needs clang-15")
@pytest.mark.parametrize(
    ("name", "capability", "types", "wanted"),
    [
        ("NVIDIA H100 PCIe", (9, 0), DOUBLE, {"m16n8k8", "sm_90a"}),
        ("NVIDIA H100 PCIe", (9, 0), DOUBLE_COMPLEX, {"m16n8k8", "sm_90a"}),
        ("NVIDIA H100 PCIe", (9, 0), SINGLE, {"m16n8k8", "sm_90a"}),
        ("NVIDIA GH200 480GB", (9, 0), COMPLEX, {"m16n8k8", "sm_90a"}),
        ("NVIDIA H20", (9, 0), SINGLE, set()),
        ("NVIDIA H800", (9, 0), COMPLEX, set()),
        ("NVIDIA H20", (9, 0), HALF, {"wgmma", "sm_90a"}),
        ("NVIDIA H200", (9, 0), BFLOAT, {"wgmma", "sm_90a"}),
        ("NVIDIA H200", (9, 0), HALF_TO_SINGLE, {"wgmma", "sm_90a"}),
        ("NVIDIA A100", (8, 0), DOUBLE, {"m8n8k4"}),
        ("NVIDIA A100", (8, 0), DOUBLE_COMPLEX, {"m8n8k4"}),
        ("NVIDIA A100", (8, 0), SINGLE, set()),
        ("NVIDIA GeForce RTX 4090", (8, 9), BFLOAT, {"m16n8k16"}),
        ("NVIDIA GeForce RTX 5090", (12, 0), HALF, {"m16n8k16"}),
        ("Tesla T4", (7, 5), HALF, set()),
    ],
)
def test_each_card_gets_only_instructions_that_it_has(name, capability, types, wanted, monkeypatch):
    monkeypatch.setattr(gemm_gpu, "_tensor_cores_work", lambda *_: True)
    assert instructions_of(types, name=name, nvidia_capability=capability) == wanted
