"""A verdict allows what a call's terms permit and no more, and knows its fused steps."""

import math

import ml_dtypes
import numpy as np
import pytest
from support import make_call

from blastrace.routines import Terms
from blastrace.verify import assess

M, N = 24, 16
HALF, BFLOAT, FP8 = np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn
NAMES = {np.float32: "f32_r", HALF: "f16_r", BFLOAT: "bf16_r", FP8: "f8_r"}


def noise(dtype, *shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def verdict(a, b, d, terms, compute=np.float32, **fused):
    """Of d as the product of a and b."""
    output = NAMES[d.dtype.type]
    types = [NAMES[a.dtype.type]] * 2 + [output.replace("f8", "bf16"), output, NAMES[compute]]
    sizes = {"m": M, "n": N, "k": len(b), "lda": M, "ldb": len(b), "ldc": M, "ldd": M}
    call = make_call("gemm_ex", types, transa="N", transb="N", alpha=1, beta=0, **sizes).on_terms(terms)
    before = {name: values.T.reshape(1, -1) for name, values in {"a": a, "b": b, **fused}.items()}
    return assess(call, before, {"d": d.T.reshape(1, -1)})


def word(found):
    return found.mismatch.cause or "wrong" if found.mismatch else "weak" if found.weak else "right"


def with_bits(values, kept, added):
    """`added` is 1/2 to round, and 0 to truncate."""
    step = 1 << (24 - kept)
    return ((values.view(np.uint32) + int(added * step)) // step * step).view(np.float32)


def in_pieces(a, b, length, dtype):
    total = np.zeros((M, N), dtype)
    for start in range(0, len(b), length):
        total += (a[:, start : start + length].astype(float) @ b[start : start + length].astype(float)).astype(dtype)
    return total


@pytest.mark.parametrize("added", [0, 0.5], ids=["truncated", "rounded"])
@pytest.mark.parametrize("k", [8, 256, 8192])
def test_tf32_is_right_only_if_it_was_permitted_and_hides_no_lost_term(k, added):
    a, b = noise(np.float32, M, k), noise(np.float32, k, N)
    x, y = with_bits(a, 11, added), with_bits(b, 11, added)
    assert word(verdict(a, b, x @ y, Terms())) == "tf32"
    assert word(verdict(a, b, x @ y, Terms("tf32"))) == word(verdict(a, b, a @ b, Terms("tf32"))) == "right"
    assert verdict(a, b, x[:, 1:] @ y[1:], Terms("tf32")).mismatch
    assert word(verdict(a, b, with_bits(a, 8, 0.5) @ with_bits(b, 8, 0.5), Terms("tf32"))) == "bfloat16"


@pytest.mark.parametrize("dtype", [HALF, BFLOAT])
@pytest.mark.parametrize(("k", "length"), [(64, 32), (1024, 32), (1024, 256), (8192, 2048)])
def test_a_sum_in_pieces_is_right_only_if_it_was_permitted(dtype, k, length):
    a, b, terms = noise(dtype, M, k), noise(dtype, k, N), Terms(sums=NAMES[dtype].removesuffix("_r"))
    assert not verdict(a, b, in_pieces(a, b, length, dtype), terms).mismatch
    whole = verdict(a, b, in_pieces(a, b, k, dtype), terms)
    assert (whole.mismatch, whole.why_weak) == (None, "")
    if k == 1024:
        assert verdict(a, b, in_pieces(a, b, length, dtype), Terms()).mismatch


def test_a_pass_that_needs_its_permission_says_so():
    a, b = noise(BFLOAT, M, 1024), noise(BFLOAT, 1024, N)
    assert "lower precision" in verdict(a, b, in_pieces(a, b, 256, BFLOAT), Terms(sums="bf16")).why_weak


def test_half_precision_as_the_compute_type_may_round_after_every_term():
    a, b = np.full((M, 600), 0.1, HALF), np.ones((600, N), HALF)
    assert not verdict(a, b, in_pieces(a, b, 1, HALF), Terms(sums="f16"), compute=HALF).mismatch
    assert verdict(a, b, in_pieces(a, b, 1, HALF), Terms(), compute=HALF).mismatch


def test_sums_that_all_fall_short_in_an_fp8_accumulator_are_no_missing_terms():
    a, b, total = abs(noise(FP8, M, 2048)), abs(noise(FP8, 2048, N)), np.zeros((M, N), np.float32)
    for column, row in zip(a.T.astype(np.float32), b.astype(np.float32), strict=True):
        total = with_bits(total + np.outer(column, row), 14, 0)
    assert not verdict(a, b, total.astype(BFLOAT), Terms(sums="fast")).mismatch


def gelu(x):
    return x * (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2


@pytest.mark.parametrize("k", [4, 700])
@pytest.mark.parametrize("dtype", [np.float32, BFLOAT])
def test_each_epilogue_is_told_from_the_others(dtype, k):
    a, b, bias = noise(dtype, M, k) / dtype(k**0.5), noise(dtype, k, N), noise(dtype, M, 1)
    product = a.astype(float) @ b.astype(float)
    biased = product + bias.astype(float)
    results = {"none": product, "relu": product.clip(0), "bias": biased, "bias+relu": biased.clip(0)}
    results["bias+gelu"] = np.vectorize(gelu)(biased)
    for asked in results:
        added = {"bias": bias} if "bias" in asked else {}
        verdicts = {
            given: verdict(a, b, d.astype(dtype), Terms(epilogue=asked), **added) for given, d in results.items()
        }
        assert [given for given, each in verdicts.items() if not each.mismatch] == [asked]


def test_scales_multiply_and_an_fp8_result_saturates():
    a, b, terms = noise(FP8, M, 64), noise(FP8, 64, N), Terms(scales="a+b+d")
    scales = {name: np.float32([[value]]) for name, value in {"a_scale": 2, "b_scale": 5, "d_scale": 4}.items()}
    product = a.astype(float) @ b.astype(float)
    assert abs(40 * product).max() > 448
    assert not verdict(a, b, (40 * product).clip(-448, 448).astype(FP8), terms, **scales).mismatch
    assert verdict(a, b, (10 * product).clip(-448, 448).astype(FP8), terms, **scales).mismatch
