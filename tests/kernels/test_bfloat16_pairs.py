"""The CPU's GEMM on pairs of bfloat16, by each method that this processor has. Any has the one in fp32."""

import itertools
import shutil
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from support import check, engine, handle_with, make_call

import blastrace
from blastrace.kernels.gemm import cpu, pairs
from blastrace.kernels.gemm.pairs import Method
from blastrace.kernels.mappings.registry import plans_for
from blastrace.kernels.runtime.build import source_of
from blastrace.routines.defaults import placed

pytestmark = pytest.mark.skipif(engine().device.is_gpu, reason="a CPU's kernels")

TO_BFLOAT, TO_SINGLE = (("bf16_r", "bf16_r", target, target, "f32_r") for target in ("bf16_r", "f32_r"))


@pytest.fixture(params=[Method.FP32, Method.AVX512, Method.AMX], ids=lambda method: method.name)
def method(request, monkeypatch):
    is_wide = engine().device.vector_bytes == 64 or engine().device.hides_avx512
    has = {
        Method.FP32: True,
        Method.AVX512: is_wide and "avx512_bf16" in Path("/proc/cpuinfo").read_text(),
        Method.AMX: is_wide and pairs.fastest_method() == Method.AMX,
    }
    if not has[request.param]:
        pytest.skip("the processor lacks these instructions")
    monkeypatch.setattr(pairs, "method_for", lambda *_: request.param)
    assert cpu._pairs_work(engine().device, request.param)


@pytest.mark.parametrize(
    ("m", "n", "k"),
    [(1, 1, 1), (64, 48, 64), (67, 35, 33), (130, 70, 1571), (1200, 40, 70), (35, 21, 18001), (40, 40, 0)],
)
@pytest.mark.parametrize("types", [TO_BFLOAT, TO_SINGLE], ids=["bf16", "f32"])
def test_every_edge_and_storage_order(method, types, m, n, k):
    for transa, transb in itertools.product("NT", "NT"):
        check(make_call("gemm_ex", types, transa=transa, transb=transb, m=m, n=n, k=k, alpha=2, beta=-1))
    check(make_call("gemm_strided_batched_ex", types, m=m, n=n, k=min(k, 99), alpha=1, beta=0, batch_count=3))


@pytest.mark.parametrize("place", [0, 1, 700, 1298])
@pytest.mark.parametrize(("x", "y"), [(2.0**-130, 2.0**100), (2.0**100, 2.0**-130), (2.0**-64, 2.0**-64)])
def test_subnormal_factors_and_products_are_not_flushed(method, place, x, y):
    a, b = np.zeros((70, 1299), ml_dtypes.bfloat16), np.zeros((1299, 70), ml_dtypes.bfloat16)
    a[:, place], b[place] = x, y
    with handle_with() as handle:
        assert (blastrace.matmul(a, b, handle=handle).astype(float) == x * y).all()


@pytest.mark.skipif(not shutil.which("clang"), reason="needs clang")
@pytest.mark.parametrize(("wanted", "instruction"), [(Method.AVX512, "vdpbf16ps"), (Method.AMX, "tdpbf16ps")])
def test_the_instructions_assemble_on_any_machine(wanted, instruction, monkeypatch):
    monkeypatch.setattr(pairs, "fastest_method", lambda: wanted)
    monkeypatch.setattr(cpu, "_pairs_work", lambda *_: True)
    (plan,) = plans_for(engine(vector_bytes=64).device, placed(make_call("gemm_ex", TO_BFLOAT, m=99, n=99, k=99)))
    clang = "clang -x cl -cl-std=CL1.2 -target x86_64-linux-gnu -march=skylake-avx512 -w -O1 -S -o - -"
    source = source_of(plan.launches[0].program)
    assert instruction in subprocess.run(clang.split(), input=source, capture_output=True, text=True, check=True).stdout
