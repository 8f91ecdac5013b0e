"""Calls that other libraries got wrong. The cases in edge-cases.json follow public bug reports; Netlib 3.11 gave
their expected values."""

import json
import math
from pathlib import Path

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest

from blastrace import blas
from blastrace.routines import logged_names
from blastrace.routines.dtypes import DTYPES

CASES = json.loads(Path(__file__).with_name("edge-cases.json").read_text())
NETLIB_NAMES = {"trans": "transa", "ap": "a"}


def decoded(value, dtype):
    parts = np.array(value, dtype=object).astype(float).ravel()
    return (parts.view(complex) if dtype.kind == "c" else parts).astype(dtype)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_reported_case(either_handle, case):
    routine, precision = logged_names()[case["routine"]]
    args = {NETLIB_NAMES.get(name, name): value for name, value in case["args"]}
    args |= {name: decoded(args[name], DTYPES[kind]) for name, kind in precision.of.items() if name in args}
    args |= {name: args[name].item() for name in routine.scalars}
    args["result"] = getattr(blas, routine.name)(either_handle, **args)
    for name, value in case["expect"].items():
        got = np.atleast_1d(args[name])
        wanted = decoded(value, got.dtype)
        if not np.isfinite(wanted).all():  # a NaN in one part must not excuse the other
            got, wanted = got.view(got.real.dtype), wanted.view(got.real.dtype)
        np.testing.assert_allclose(got, wanted, rtol=case["rtol"], err_msg=name)


def rotmg(handle, *inputs, dtype=np.float64):
    param = np.zeros(5, dtype)
    blas.rotmg(handle, *(np.array([value], dtype) for value in inputs), param)
    return param


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rotmg_rescales_twice(handle, dtype):
    np.testing.assert_allclose(rotmg(handle, 1.6e9, 8e8, 8, 7, dtype=dtype), [-1, 4096, -3584, 1792, 4096], rtol=1e-6)


def test_rotmg_returns_for_an_infinite_weight(handle):
    np.testing.assert_array_equal(rotmg(handle, math.inf, 1, 2, 1), [0, 0, -0.5, 0, 0])


def test_a_long_sum_does_not_stall(either_handle):
    ones = np.ones(2**25, np.float32)
    assert blas.dot(either_handle, ones.size, ones, 1, ones, 1) == 2**25


def test_a_half_dot_accumulates_in_fp32(either_handle):
    ones = np.ones(4096, np.float16)
    assert blas.dot(either_handle, ones.size, ones, 1, ones, 1) == 4096


def test_operands_at_odd_offsets_in_one_buffer(either_handle):
    host = np.random.default_rng(0).integers(-3, 4, 200).astype(np.float32)
    memory = cl.array.to_device(either_handle.queue, host)
    blas.gemm(either_handle, "T", "T", 5, 7, 6, 1, memory[1:], 6, memory[33:], 7, 0, memory[101:], 5)
    host[101:136] = (host[1:31].reshape(5, 6) @ host[33:75].reshape(6, 7)).T.ravel()
    np.testing.assert_array_equal(memory.get(), host)


def test_byte_offsets_past_32_bits(either_handle):
    queue, far = either_handle.queue, 2**30 + 3
    if queue.device.max_mem_alloc_size < 4 * (far + 2):
        pytest.skip("the device has no room")
    a = cl.array.empty(queue, far + 2, np.float32)  # its pages are never touched, but for two
    a[:2], a[far:] = np.float32([1, 2]), np.float32([3, 4])
    x, y = cl.array.to_device(queue, np.float32([1, 10, 0, 1])), cl.array.empty(queue, 4, np.float32)
    assert blas.dot(either_handle, 2, a, -far, x, 1) == 13
    blas.gemv(either_handle, "N", 2, 2, 1, a, far, x, 1, 0, y, 1)
    assert y.get()[:2].tolist() == [31, 42]
    blas.gemm(either_handle, "N", "N", 2, 2, 2, 1, a, far, x, 2, 0, y, 2)
    assert y.get().tolist() == [31, 42, 3, 4]
    blas.scal(either_handle, 2, 2, a, far)
    assert a[far:].get().tolist() == [6, 4]


def test_very_tall_and_very_wide(either_handle):
    m, n = 2**23 + 1, 69900
    a, y = np.arange(m, dtype=np.float32), np.full(m, np.nan, np.float32)
    blas.gemv(either_handle, "N", m, 1, 1, a, m, np.float32([2]), 1, 0, y, 1)
    np.testing.assert_array_equal(y, 2 * a)
    blas.gemm(either_handle, "N", "N", 2, n, 1, 1, np.float32([3, 5]), 2, a[:n], 1, 0, y[: 2 * n], 2)
    np.testing.assert_array_equal(y[: 2 * n], np.outer(a[:n], [3, 5]).ravel())
