"""Level 3 on infinities and on numbers near the ends of their range. Expected values follow from the formulas."""

import itertools

import numpy as np
import pytest

from blastrace import blas

ORDER = 150  # several tiles, and several diagonal blocks


def triangle(uplo, dtype):
    return (np.triu if uplo == "U" else np.tril)(np.ones((ORDER, ORDER), dtype)).copy("F")


@pytest.mark.parametrize(("side", "uplo"), list(itertools.product("LR", "UL")))
def test_trmm_never_multiplies_an_infinity_by_the_missing_triangle(either_handle, side, uplo):
    a, b = triangle(uplo, np.float32), np.ones((ORDER, ORDER), np.float32, order="F")
    b[70, 75] = np.inf
    left, right = (a, b) if side == "L" else (b, a)
    terms = np.broadcast_arrays(left[:, :, None], right[None])
    expected = np.multiply(*terms, out=np.zeros(terms[0].shape), where=(terms[0] != 0) & (terms[1] != 0)).sum(axis=1)
    blas.trmm(either_handle, side, uplo, "N", "N", ORDER, ORDER, 1, a, ORDER, b, ORDER, b, ORDER)
    np.testing.assert_array_equal(b, expected)


def test_trsm_spreads_a_nan_only_to_the_unknowns_that_depend_on_it(either_handle):
    b = np.ones((ORDER, 20), np.float32, order="F")
    b[69, 3] = np.nan
    expected = np.zeros_like(b)
    expected[0], expected[69:, 3] = 1, np.nan
    blas.trsm(either_handle, "L", "L", "N", "N", ORDER, 20, 1, triangle("L", np.float32), ORDER, b, ORDER)
    np.testing.assert_array_equal(b, expected)


def test_the_padding_of_a_tile_makes_no_nan_of_an_infinity(either_handle):
    a, b = np.full((5, 3), np.inf, np.float32, order="F"), np.full((3, 7), np.inf, np.float32, order="F")
    c = np.zeros((5, 7), np.float32, order="F")
    blas.gemm(either_handle, "N", "N", 5, 7, 3, 1, a, 5, b, 3, 0, c, 5)
    assert (c == np.inf).all()


@pytest.mark.parametrize("scale", [2.0**126, 2.0**70, 2.0**-70, 2.0**-126, 2.0**-147])
@pytest.mark.parametrize("pivot", [3 + 2j, 1 - 3j, 3j])
def test_complex_division_holds_over_the_whole_range(either_handle, pivot, scale):
    a = np.asfortranarray(np.eye(ORDER) * pivot * scale, np.complex64)
    b = np.full((ORDER, 9), pivot * 1j * scale, np.complex64, order="F")
    blas.trsm(either_handle, "L", "U", "N", "N", ORDER, 9, 1, a, ORDER, b, ORDER)
    np.testing.assert_allclose(b, 1j, rtol=1e-6)


def test_a_half_result_is_rounded_once(either_handle):
    """The sum passes 65504, the largest half, on its way to 3."""
    k = 1203
    a = np.concatenate([np.full(600, 200), np.full(600, -200), np.ones(3)]).astype(np.float16)
    c = np.zeros(1, np.float16)
    blas.gemm(either_handle, "N", "N", 1, 1, k, 1, a, 1, np.ones(k, np.float16), k, 0, c, 1)
    assert c[0] == 3
