"""Level 2 on infinities and on numbers near the ends of their range. Expected values follow from the formulas."""

import itertools

import numpy as np
import pytest
from support import handle_with

from blastrace import blas

ORDER = 300  # several blocks of a solve, and several squares of a symmetric product
KINDS = {
    "cpu": {"is_gpu": False},
    "gpu": {"is_gpu": True, "nvidia_capability": None},
    "nvidia": {"is_gpu": True, "nvidia_capability": (7, 0), "compute_units": 80},
}


@pytest.fixture(params=KINDS)
def handle(request):
    with handle_with(**KINDS[request.param]) as made:
        yield made


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_quotient_that_is_a_whole_number_is_exact(handle, dtype):
    """49 times its reciprocal is not 1 in fp64, nor is 41 in fp32."""
    diagonal, wanted = np.arange(1, ORDER + 1), np.arange(ORDER) % 7 + 1
    a = np.asfortranarray(np.diag(diagonal) + np.tri(ORDER, k=-1), dtype)
    x = (a @ wanted).astype(dtype)
    blas.trsv(handle, "L", "N", "N", ORDER, a, ORDER, x, 1)
    np.testing.assert_array_equal(x, wanted)


@pytest.mark.parametrize("scale", [2.0**126, 2.0**59, 2.0**-59, 2.0**-126, 2.0**-147])
@pytest.mark.parametrize("pivot", [np.float32(3), np.complex64(1 - 3j)])
def test_division_holds_over_the_whole_range(handle, pivot, scale):
    a = np.asfortranarray(np.eye(ORDER) * pivot * scale, pivot.dtype)
    x = -a.diagonal().copy()
    blas.trsv(handle, "U", "N", "N", ORDER, a, ORDER, x, 1)
    np.testing.assert_allclose(x, -1, rtol=1e-6)


def test_an_infinity_reaches_only_the_unknowns_within_the_band(handle):
    x = np.ones(ORDER, np.float32)
    x[[5, 127]] = np.inf
    expected = x / 2
    blas.tbsv(handle, "L", "N", "N", ORDER, 0, np.full(ORDER, 2, np.float32), 1, x, 1)
    np.testing.assert_array_equal(x, expected)


def test_a_nan_with_every_bit_set_reaches_the_later_unknowns(handle):
    x = np.ones(ORDER, np.float32)
    x.view(np.int32)[63] = -1
    blas.trsv(handle, "L", "N", "U", ORDER, np.ones((ORDER, ORDER), np.float32), ORDER, x, 1)
    np.testing.assert_array_equal(x, [1] + [0] * 62 + [np.nan] * (ORDER - 63))


@pytest.mark.parametrize("uplo", "UL")
def test_symv_never_multiplies_an_infinity_by_the_missing_triangle(handle, uplo):
    x, y = np.ones(ORDER, np.float32), np.zeros(ORDER, np.float32)
    x[[130, ORDER - 1]] = np.inf
    blas.symv(handle, uplo, ORDER, 1, np.ones((ORDER, ORDER), np.float32), ORDER, x, 1, 0, y, 1)
    assert (y == np.inf).all()


def test_symv_leaves_nothing_behind_for_the_next(handle):
    """Sizes and types share the memory for partial sums. One x is a NaN with every bit set."""
    random = np.random.default_rng(0)
    for n, dtype, alpha in itertools.product([ORDER, 700, 129, 1], [np.float32, np.float64], [2, 0, -1]):
        halves = random.integers(-9, 9, (n, n))
        a, x = halves + halves.T, random.integers(-9, 9, n)
        y, nans = np.ones(n, dtype), np.full(n, -1).astype(f"i{dtype().itemsize}").view(dtype)
        blas.symv(handle, "U", n, alpha, a.astype(dtype), n, x.astype(dtype), 1, 3, y, 1)
        np.testing.assert_array_equal(y, alpha * a @ x + 3)
        blas.symv(handle, "L", n, 1, a.astype(dtype), n, nans, 1, 0, y, 1)
        assert np.isnan(y).all()
