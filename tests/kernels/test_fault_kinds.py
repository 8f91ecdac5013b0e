"""Each kind of fault in edge-cases.json, for every routine that it can apply to.

`check` puts NaN in all memory that a call must not read, and gives each operand its smallest legal buffer.
"""

import math

import numpy as np
import pytest
from support import check, engine, make_call

from blastrace import blas
from blastrace.backends.case import Case, run_case
from blastrace.backends.opencl import OpenCL
from blastrace.kernels.mappings.registry import plans_for
from blastrace.operands.seeding import seeded
from blastrace.routines import ROUTINES, Role
from blastrace.routines.defaults import placed

CLASSES = pytest.mark.parametrize("is_gpu", [False, True], ids=["cpu", "gpu"])


def routines(applies=lambda routine: True, batching="single"):
    """Each in single precision, real and complex."""
    names = {
        precision.name: None
        for routine in ROUTINES.values()
        if routine.batching == batching and not routine.type_params and applies(routine)
        for precision in routine.precisions
        if precision.types[0] in ("f32_r", "f32_c")
    }
    return pytest.mark.parametrize("name", names)


def busy_call(name, **fixed):
    return make_call(name, **{"m": 37, "n": 41, "k": 19, "alpha": 2 - 1j, "beta": -3 + 1j, **fixed})


@CLASSES
@routines(lambda routine: any(operand.factor for operand in routine.operands.values()))
def test_a_zero_factor_leaves_its_operand_unread(name, is_gpu):
    for alpha, beta in (0, 3), (2, 0), (0, 0), (0, 1):
        check(busy_call(name, alpha=alpha, beta=beta), is_gpu=is_gpu)


@CLASSES
@routines(lambda routine: routine.named(Role.SIZE))
def test_empty_dimensions(name, is_gpu):
    for size in busy_call(name).routine.named(Role.SIZE):
        check(busy_call(name, **{size: 0}), is_gpu=is_gpu)


@CLASSES
@routines(lambda routine: routine.named(Role.INCREMENT))
def test_negative_unequal_and_zero_increments(name, is_gpu):
    routine = busy_call(name).routine
    zeros = [(0, 1), (1, 0), (0, 0)] if routine.zero_increments else []
    for incx, incy in [(-1, 2), (3, -2), (-1, -1), *zeros]:
        check(busy_call(name, n=19, incx=incx, incy=incy), is_gpu=is_gpu)


@CLASSES
@routines(lambda routine: routine.has_matrix or routine.result)
def test_scratch_memory_carries_nothing_over(name, is_gpu):
    call = busy_call(name, n=70001 if busy_call(name).routine.elementwise else 41)
    poisoned = {
        operand: np.full_like(elements, np.nan) for operand, elements in seeded(call).items() if operand != "result"
    }
    outcome = run_case(OpenCL(engine(is_gpu=is_gpu)), Case(call, seeded(call) | poisoned, verify=False))
    assert outcome.status == "passed"
    check(call, is_gpu=is_gpu)


@CLASSES
@routines(batching="strided_batched")
def test_a_strided_batch_takes_as_many_launches_as_one_call(name, is_gpu):
    def launches(name):
        call = placed(busy_call(name, batch_count=50))
        (plan,) = plans_for(engine(is_gpu=is_gpu).device, call)
        # A GPU copies misaligned factors first when the work is large enough to repay it, batched or not.
        return sum(launch.kernel != "align" for launch in plan.launches)

    assert launches(name) == launches(name.removesuffix("_strided_batched")) > 0


@pytest.mark.parametrize("n", [2, 100, 70001])
@pytest.mark.parametrize("dtype", [np.float32, np.complex64, np.float64])
def test_nrm2_holds_over_the_whole_range(either_handle, dtype, n):
    limits = np.finfo(dtype)
    sizes = [limits.smallest_normal, limits.smallest_normal**0.5, 1, limits.max**0.5, limits.max / 512]
    for first in sizes:
        for rest in sizes:
            x = np.full(n, rest * (1j if dtype is np.complex64 else 1), dtype)
            x[0] = first
            wanted = math.hypot(abs(x[0]), float(abs(x[1])) * math.sqrt(n - 1))
            assert blas.nrm2(either_handle, n, x, 1) == pytest.approx(wanted, rel=(n + 4) * float(limits.eps), abs=0)
    x[0] = -np.inf
    assert blas.nrm2(either_handle, n, x, 1) == np.inf
    x[-1] = np.nan
    assert math.isnan(blas.nrm2(either_handle, n, x, 1))


@pytest.mark.parametrize("dtype", [np.float32, np.complex64, np.float64])
@pytest.mark.parametrize(("search", "extreme"), [(blas.iamax, -np.inf), (blas.iamin, 0)], ids=["iamax", "iamin"])
def test_the_first_extreme_wins_and_before_it_the_first_nan(either_handle, search, extreme, dtype):
    x = np.ones(70001, dtype)
    assert search(either_handle, x.size, x, 1) == 1
    for value in extreme, np.nan:
        for index in 70000, 40000, 33, 18, 17:
            x[index - (value != value)] = value
            assert search(either_handle, x.size, x, 1) == index + (value == value)


def test_scal_and_copy_keep_special_values(either_handle):
    x = np.tile(np.float32([np.nan, np.inf, 2]), 40)
    blas.scal(either_handle, x.size, 0, x, 1)
    np.testing.assert_array_equal(x, np.tile([np.nan, np.nan, 0], 40))
    z = np.tile(np.float32([np.inf, -0.0]), 40).view(np.complex64)
    copied = np.zeros_like(z)
    blas.copy(either_handle, z.size, z, 1, copied, 1)
    blas.scal(either_handle, z.size, 2, copied, 1, alpha_type="f32_r")
    assert copied.tobytes() == z.tobytes()


@pytest.mark.parametrize("uplo", "UL")
@pytest.mark.parametrize("trans", "NT")
def test_an_infinity_never_meets_the_missing_triangle(either_handle, uplo, trans):
    n, ones = 41, np.ones(41 * 41, np.float32)
    lower = (uplo == "L") == (trans == "N")
    for function in blas.trmv, blas.trsv:
        x = np.ones(n, np.float32)
        x[20] = np.inf
        function(either_handle, uplo, trans, "N", n, ones, n, x, 1)
        assert np.isfinite(x).tolist() == [i < 20 if lower else i > 20 for i in range(n)]


@pytest.mark.parametrize("scale", [2.0**126, 2.0**70, 2.0**-70, 2.0**-126, 2.0**-147])
@pytest.mark.parametrize("pivot", [3 + 2j, 1 - 3j, 3])
def test_solves_divide_safely(either_handle, pivot, scale):
    a = np.complex64([pivot * scale])
    for solve, sizes in (blas.trsv, (1, a, 1)), (blas.tbsv, (1, 0, a, 1)), (blas.tpsv, (1, a)):
        x = np.complex64([(3 + 3j) * scale])
        solve(either_handle, "U", "N", "N", *sizes, x, 1)
        np.testing.assert_allclose(x, (3 + 3j) / pivot, rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("pivot", [3 + 2j, 1 - 3j])
def test_a_tiny_number_over_a_small_pivot_keeps_its_digits(either_handle, pivot, dtype):
    kind, scale = np.finfo(dtype), 2.0**-60
    a, tiny = np.array([pivot * scale], dtype), float(kind.smallest_subnormal)
    x, b = np.full((2, 1), (5 + 7j) * tiny, dtype)
    blas.trsv(either_handle, "U", "N", "N", 1, a, 1, x, 1)
    blas.trsm(either_handle, "L", "U", "N", "N", 1, 1, 1, a, 1, b, 1)
    np.testing.assert_allclose([x, b], (5 + 7j) / pivot * (tiny / scale), rtol=4 * kind.eps)


def test_trsv_substitutes_where_an_inverse_would_overflow(either_handle):
    n = 300
    a = np.asfortranarray(np.eye(n) - 1024 * np.eye(n, k=-1), np.float32)
    x = a.sum(axis=1)
    blas.trsv(either_handle, "L", "N", "N", n, a, n, x, 1)
    assert (x == 1).all()
