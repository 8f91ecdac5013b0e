"""A result 2% inside the outer limit of docs/verdicts.md keeps to it, and one 2% outside does not, in every type.

The data cancels, so the right answer is 0 and any type can hold an error of just the size that a test wants.
"""

import ml_dtypes
import numpy as np
import pytest
from support import make_call

from blastrace.verify import judge
from blastrace.verify.evaluate import Evidence, claims
from blastrace.verify.limits import OuterLimit
from blastrace.verify.tally import Tally

HALF, BFLOAT = np.float16, ml_dtypes.bfloat16
SINGLE, DOUBLE, COMPLEX, DOUBLE_COMPLEX = np.float32, np.float64, np.complex64, np.complex128
NAMES = {HALF: "f16_r", BFLOAT: "bf16_r", SINGLE: "f32_r", DOUBLE: "f64_r", COMPLEX: "f32_c", DOUBLE_COMPLEX: "f64_c"}
LETTERS = {"s": SINGLE, "d": DOUBLE, "c": COMPLEX, "z": DOUBLE_COMPLEX}
LENGTHS = [2, 64, 8192]  # at the last, fp32's share of a half's bound is as large as the output's


def documented_bound(length, magnitude, compute, output):
    u_compute, u_output = (float(ml_dtypes.finfo(dtype).eps) / 2 for dtype in (compute, output))
    widening = {SINGLE: 1, DOUBLE: 2, COMPLEX: 3, DOUBLE_COMPLEX: 6}[compute]
    return (widening * (length + 2) * u_compute + u_output) * magnitude


def row(values, dtype):
    return np.array([values]).astype(dtype)


def alternating(size, dtype, scale=1):
    return row(scale * (-1.0) ** np.arange(size), dtype)


def is_within(call, before, after):
    """A long sum is also held to a narrower limit, which other tests try."""
    evidence = Evidence(call, before, after)
    (claim,) = claims(evidence).values()
    with np.errstate(all="ignore"):
        return not Tally(OuterLimit(evidence, claim)).wrong


def assert_bound_is(bound, dtype, passes):
    """`passes` takes an error. A complex one counts by its modulus."""
    for direction in (1, -1j, 0.6 + 0.8j) if np.dtype(dtype).kind == "c" else (1, -1):
        assert passes(0.98 * bound * direction)
        assert not passes(1.02 * bound * direction)


@pytest.mark.parametrize("n", LENGTHS)
@pytest.mark.parametrize(
    ("name", "data", "compute", "output"),
    [
        ("sdot", SINGLE, SINGLE, SINGLE),
        ("ddot", DOUBLE, DOUBLE, DOUBLE),
        ("cdotu", COMPLEX, COMPLEX, COMPLEX),
        ("zdotc", DOUBLE_COMPLEX, DOUBLE_COMPLEX, DOUBLE_COMPLEX),
        ("hdot", HALF, SINGLE, HALF),
        ("bfdot", BFLOAT, SINGLE, BFLOAT),
        ("dsdot", SINGLE, DOUBLE, DOUBLE),
    ],
)
def test_a_dot_product(name, data, compute, output, n):
    call = make_call(name, n=n, incx=1, incy=1)
    before = {"x": alternating(n, data), "y": row([2] * n, data)}
    bound = documented_bound(n, 2 * n, compute, output)  # a term meets one product and n - 1 sums
    assert_bound_is(bound, output, lambda error: is_within(call, before, {"result": row([error], output)}))


@pytest.mark.parametrize("k", LENGTHS)
@pytest.mark.parametrize(
    ("data", "output", "asked", "compute"),
    [
        *((dtype,) * 4 for dtype in LETTERS.values()),
        (HALF, HALF, HALF, SINGLE),
        (HALF, HALF, SINGLE, SINGLE),
        (HALF, SINGLE, SINGLE, SINGLE),
        (BFLOAT, BFLOAT, SINGLE, SINGLE),
        (BFLOAT, SINGLE, SINGLE, SINGLE),
    ],
)
def test_a_matrix_product_whose_rows_differ_in_size(data, output, asked, compute, k):
    """The first row is 64 times the second, and lends it none of its bound."""
    types = tuple(NAMES[dtype] for dtype in (data, data, output, output, asked))
    call = make_call("gemm_ex", types, transa="T", transb="N", m=2, n=1, k=k, alpha=-0.25, beta=0.5)
    a = np.hstack([row([16] * k, data), row([0.25] * k, data)])
    before = {"a": a, "b": alternating(k, data), "c": row([0, 0], output)}
    bound = documented_bound(k + 2, 0.25 * 0.25 * k, compute, output)  # alpha and the sum with C add a rounding each
    assert_bound_is(bound, output, lambda error: is_within(call, before, {"d": row([0, error], output)}))


@pytest.mark.parametrize(("letter", "dtype"), [*LETTERS.items(), ("h", HALF)])
def test_an_update_counts_the_old_output_in_its_magnitude(letter, dtype):
    call = make_call(f"{letter}axpy", n=1, alpha=-2, incx=1, incy=1)
    before = {"x": row([3], dtype), "y": row([6], dtype)}
    bound = documented_bound(2, 12, SINGLE if dtype is HALF else dtype, dtype)
    assert_bound_is(bound, dtype, lambda error: is_within(call, before, {"y": row([error], dtype)}))


@pytest.mark.parametrize(("letter", "dtype"), LETTERS.items())
def test_a_solve_by_its_residual(letter, dtype):
    """[[1, 0], [3, 1]] x = [1, 3] has x = [1, 0], and an error in x[1] is its own residual."""
    call = make_call(f"{letter}trsv", uplo="L", transa="N", diag="N", n=2)
    before = {"a": row([1, 3, 1], dtype), "x": row([1, 3], dtype)}
    bound = documented_bound(3, 3 + 3, dtype, dtype)  # a product, a sum, and the difference from the right side
    assert_bound_is(bound, dtype, lambda error: is_within(call, before, {"x": row([1, error], dtype)}))


@pytest.mark.parametrize(("letter", "dtype"), LETTERS.items())
def test_underflow_may_give_zero_but_hides_nothing_larger(letter, dtype):
    call, smallest = make_call(f"{letter}scal", n=1, alpha=0.5, incx=1), np.finfo(dtype).smallest_normal
    assert not judge(call, {"x": row([smallest], dtype)}, {"x": row([0], dtype)})
    assert judge(call, {"x": row([smallest * 64], dtype)}, {"x": row([0], dtype)})


def test_a_half_result_may_not_flush_to_zero():
    call, before = make_call("hdot", n=1, incx=1, incy=1), {"x": row([2**-11], HALF), "y": row([2**-12], HALF)}
    assert not judge(call, before, {"result": row([2**-23], HALF)})
    assert judge(call, before, {"result": row([0], HALF)})


@pytest.mark.parametrize(("letter", "dtype"), LETTERS.items())
def test_copies_and_swaps_are_exact(letter, dtype):
    one, two, near = (row([value], dtype) for value in (1, 2, 1 + np.finfo(dtype).eps))
    copy, swap = (make_call(letter + name, n=1, incx=1, incy=1) for name in ("copy", "swap"))
    assert not judge(copy, {"x": one}, {"y": one})
    assert judge(copy, {"x": one}, {"y": near})
    assert not judge(swap, {"x": two, "y": one}, {"x": one, "y": two})
    assert judge(swap, {"x": two, "y": one}, {"x": near, "y": two})


@pytest.mark.parametrize("error", [-1, 0, 1])
def test_integers_are_exact_even_past_fp32(error):
    k, types = 4096, ("i8_r", "i8_r", "i32_r", "i32_r", "i32_r")
    call = make_call("gemm_ex", types, transa="T", transb="N", m=1, n=1, k=k, alpha=1, beta=1)
    before = {"a": row([127] * k, np.int8), "b": row([127] * k, np.int8), "c": row([1], np.int32)}
    assert bool(judge(call, before, {"d": row([127 * 127 * k + 1 + error], np.int32)})) == bool(error)
