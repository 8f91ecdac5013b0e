"""Levels 1 and 2, geam and dgmm against the reference: sizes around the edges of tiles, offsets, padding and
increments, with NaN in all memory that must not be read."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import check, engine, make_call

from blastrace.routines import ROUTINES, Ref, Role
from blastrace.routines.defaults import placed

CLASSES = pytest.mark.parametrize("is_gpu", [False, True], ids=["cpu", "gpu"])
SIZES = st.builds(int.__add__, st.sampled_from([2, 4, 8, 16, 32, 64, 128, 256]), st.integers(-1, 1))
SINGLE = {
    precision.name: None
    for routine in ROUTINES.values()
    if not routine.compute_bound or routine.base in ("geam", "dgmm")
    if routine.batching == "strided_batched" and not routine.type_params
    for precision in routine.precisions
    if precision.types[0] in ("f32_r", "f32_c")
}
OTHERS = "daxpy zrot zdotc dznrm2 izamin drotm zrotg dsdot sdsdot zhemv dtbsv haxpy hdot bfdot hshgemv_batched"


@CLASSES
@pytest.mark.parametrize("name", [*SINGLE, *OTHERS.split()])
def test_drawn_calls(name, is_gpu):
    @settings(max_examples=8)
    @given(SIZES, SIZES, st.integers(0, 2**16), st.integers(0, 5))
    def drawn(m, n, seed, offset):
        call = make_call(name, seed=seed, m=m, n=n)
        places = {name: Ref(number, offset) for number, name in enumerate(call.routine.named(Role.OPERAND))}
        check(call.changed(**places), is_gpu=is_gpu)

    drawn()


@CLASSES
@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("sgemv", {"m": 17001, "n": 19}),
        ("sgemv", {"m": 19, "n": 2301}),
        ("cgbmv", {"m": 4500, "n": 4400, "kl": 70, "ku": 3}),
        ("hshgemv_strided_batched", {"m": 5, "n": 600}),
        ("chpmv", {"n": 530}),
        ("ctpmv", {"n": 530}),
        ("ctpsv", {"n": 300}),
        ("ctrsv_strided_batched", {"n": 270}),
        ("stbsv", {"n": 700, "k": 150}),
        ("stbsv", {"n": 700, "k": 128}),
        ("sger", {"m": 17000, "n": 3}),
        ("cdotc_strided_batched", {"n": 70001}),
    ],
)
def test_calls_that_are_cut_into_slices_or_blocks(name, sizes, is_gpu):
    for uplo, transa in itertools.product("UL", "NC"):
        check(make_call(name, **sizes, uplo=uplo, transa=transa, alpha=2, beta=-1), is_gpu=is_gpu)


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("ssymv", {"n": 701}),
        ("chemv", {"n": 650}),
        ("strmv_strided_batched", {"n": 515, "batch_count": 2}),
        ("ssbmv", {"n": 30001, "k": 2}),
        ("stbmv", {"n": 40003, "k": 0}),
        ("chbmv", {"n": 2500, "k": 130}),
        ("sgbmv", {"m": 9000, "n": 2100, "kl": 200, "ku": 0}),
        ("sgbmv", {"m": 700, "n": 9000, "kl": 1, "ku": 30}),
        ("sgbmv", {"m": 5000, "n": 400, "kl": 900, "ku": 100}),
        ("sgbmv", {"m": 15040, "n": 15001, "kl": 21, "ku": 6}),
        ("sgbmv", {"m": 7003, "n": 15001, "kl": 0, "ku": 37}),
        ("chbmv_strided_batched", {"n": 9001, "k": 13, "batch_count": 2}),
        ("ctpsv", {"n": 1101}),
        ("stbsv", {"n": 2700, "k": 1030}),
    ],
)
def test_a_structured_matrix_shared_among_a_cpus_workers(name, sizes):
    for uplo, transa in itertools.product("UL", "NC"):
        check(make_call(name, **sizes, uplo=uplo, transa=transa, alpha=2, beta=-1), is_gpu=False, compute_units=5)


@pytest.mark.parametrize("name", ["caxpy", "zhemv", "ztbsv", "dgbmv", "isamax"])
def test_the_narrowest_cpu(name):
    check(make_call(name, n=67, alpha=2), is_gpu=False, vector_bytes=4)


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("strsv", {"n": 700}),
        ("ctpsv_strided_batched", {"n": 333, "batch_count": 3}),
        ("ztbsv", {"n": 900, "k": 70}),
        ("stbsv", {"n": 300, "k": 0}),
    ],
)
def test_solves_whose_groups_wait_for_each_other(name, sizes):
    for uplo, transa, diag in itertools.product("UL", "NC", "NU"):
        check(make_call(name, **sizes, uplo=uplo, transa=transa, diag=diag), is_gpu=True, nvidia_capability=(7, 0))


@pytest.mark.parametrize(
    ("name", "sizes", "launches"),
    [
        ("ssymv", {"n": 1100}, 1),
        ("zhemv", {"n": 320}, 1),
        ("chpmv_strided_batched", {"n": 200, "batch_count": 3}, 1),
        ("chemv_strided_batched", {"n": 200, "batch_count": 5}, 2),
    ],
)
def test_symmetric_products_whose_groups_wait_for_each_other(name, sizes, launches):
    """Only while a compute unit is left for the groups that are waited for."""
    facts = {"is_gpu": True, "nvidia_capability": (7, 0), "compute_units": 20}
    for uplo in "UL":
        call = make_call(name, **sizes, uplo=uplo, alpha=2, beta=-1)
        assert len(engine(**facts).prepare(placed(call)).launches) == launches
        check(call, **facts)
