"""Level 3 against the reference, around the edges of tiles, with NaN in all memory that must not be read."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import check, engine, make_call

from blastrace.kernels.mappings.registry import plans_for
from blastrace.routines import Ref
from blastrace.routines.defaults import placed

CPUS = {
    "native": {"is_gpu": False},
    "avx2": {"is_gpu": False, "vector_bytes": 32, "hides_avx512": False, "compute_units": 5},
    "unknown": {"is_gpu": False, "vector_bytes": 4, "hides_avx512": False, "local_memory": 16384},
}
DEVICES = {"cpu": {"is_gpu": False}, "gpu": {"is_gpu": True}}
COMPLEX = "cgemm cgemmt csymm chemm csyrk cherk csyrkx cherkx csyr2k cher2k ctrmm ctrsm"
REAL = "sgemm_strided_batched ssymm ssyr2k_batched strmm_strided_batched strsm_strided_batched"
EDGES = st.builds(lambda edge, step: edge + step, st.sampled_from([2, 6, 8, 16, 32, 48, 64, 128]), st.integers(-1, 1))


def check_drawn_calls(name, facts, types=None, examples=25):
    @settings(max_examples=examples)
    @given(EDGES, EDGES, EDGES | st.sampled_from([0, 385, 790]), st.integers(0, 2**32), st.integers(0, 3))
    def drawn(m, n, k, seed, offset):
        call = make_call(name, types, seed, m=m, n=n, k=k)
        places = {operand: Ref(number, offset) for number, operand in enumerate(call.routine.operands)}
        check(call.changed(**places), **facts)

    drawn()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", [*COMPLEX.split(), *REAL.split()])
def test_routines(name, device):
    check_drawn_calls(name, DEVICES[device])


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("name", ["sgemm", "dsyrk", "chemm", "zgemm", "zherk", "strmm", "dtrsm", "ztrsm"])
def test_every_vector_width(name, cpu):
    check_drawn_calls(name, CPUS[cpu], examples=15)


@pytest.mark.parametrize(
    "types", ["f16 f16 f32", "f16 f32 f32", "bf16 bf16 f32", "bf16 f32 f32", "i8 i32 i32"], ids=lambda types: types
)
def test_narrow_types(types):
    source, target, compute = (f"{name}_r" for name in types.split())
    check_drawn_calls("gemm_ex", DEVICES["cpu"], (source, source, target, target, compute))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["ctrmm", "ctrsm"])
def test_every_triangle(name, device):
    for side, uplo, transa, diag in itertools.product("LR", "UL", "NTC", "NU"):
        call = make_call(name, side=side, uplo=uplo, transa=transa, diag=diag, m=139, n=70, alpha=2 - 1j, tight=True)
        check(call.changed(b=Ref(0), c=Ref(0)) if "c" in call.args else call, **DEVICES[device])


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("sgemm", {"m": 1200, "n": 1170, "k": 20}),  # more than the largest block
        ("sgemm", {"m": 700, "n": 50, "k": 600}),  # several bands and slices
        ("sgemm", {"m": 300, "n": 150, "k": 100, "transb": "N", "ldb": 1024}),  # columns that share cache sets
        ("sgemm", {"m": 2, "n": 69900, "k": 1}),
        ("ssyrk", {"n": 500, "k": 300}),
        ("ssymm", {"m": 400, "n": 300}),
        ("strmm", {"m": 600, "n": 560}),
        ("sgemm_strided_batched", {"m": 70, "n": 70, "k": 70, "batch_count": 13}),
    ],
)
def test_work_is_shared_among_workers(name, sizes):
    for seed in range(4):
        call = make_call(name, seed=seed, alpha=1.5, **sizes)
        check(call, **CPUS["avx2"])


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize(("m", "n", "k"), [(2, 20, 461), (1, 1, 64), (192, 2, 80), (190, 8, 400), (64, 140, 70)])
def test_skinny_products_read_factors_where_they_lie(m, n, k, cpu):
    for transa, transb in itertools.product("NT", "NT"):
        check(make_call("sgemm", transa=transa, transb=transb, m=m, n=n, k=k, alpha=2, beta=-1), **CPUS[cpu])


@pytest.mark.parametrize(("name", "alpha"), [("sgemm", 2), ("sgemm", 0), ("cherk", 2)])
def test_workers_share_a_long_k(name, alpha):
    call = make_call(name, m=35, n=21, k=9001, alpha=alpha, beta=-2)
    assert [launch.kernel for launch in plan_of(call, **CPUS["avx2"]).launches] == ["gemm", "add_shares"]
    check(call, **CPUS["avx2"])


def plan_of(call, **facts):
    (plan,) = plans_for(engine(**facts).device, placed(call))
    return plan


@pytest.mark.parametrize("name", ["dgemm", "dgemm_strided_batched", "zhemm", "ssyrk"])
@pytest.mark.parametrize("size", [3, 3000])
def test_a_product_is_one_launch_on_a_cpu(name, size):
    assert len(plan_of(make_call(name, m=size, n=size, k=size), is_gpu=False).launches) == 1


@pytest.mark.parametrize("name", ["zgemm", "ztrsm"])
@pytest.mark.parametrize("cpu", CPUS)
def test_scratch_is_at_most_32_mib_a_core(name, cpu):
    for size, k in itertools.product((100, 1152, 9216), (10**3, 10**9)):
        plan = plan_of(make_call(name, m=size, n=size, k=k), **CPUS[cpu])
        assert sum(plan.scratch_bytes.values()) <= plan.device.compute_units * 32 * 2**20
