import inspect
import pydoc

import numpy as np
import pyopencl as cl
import pytest
from pyopencl.array import to_device
from support import python

import blastrace
from blastrace import blas


def test_arguments_by_name_and_flags_in_either_case(handle):
    a, b, c = np.array([1.0, 2, 3, 4]), np.array([5.0, 6, 7, 8]), np.ones(4)
    blas.gemm(handle, "t", "N", 2, 2, k=2, alpha=2, a=a, lda=2, b=b, ldb=2, beta=np.array([1.0]), c=c, ldc=2)
    assert c.tolist() == [35, 79, 47, 107]


def test_signatures_are_real():
    assert list(inspect.signature(blas.dot).parameters) == ["handle", "n", "x", "incx", "y", "incy", "result"]
    assert "transa: str" in pydoc.render_doc(blas.gemm)
    with pytest.raises(TypeError, match=r"axpy.*missing.*'incy'"):
        blas.axpy(None, 1, 1, None, 1, None)


def test_device_views_keep_their_offsets(handle):
    whole = to_device(handle.queue, np.arange(10, dtype=np.float32))
    blas.axpy(handle, 3, whole[2:3], whole[1:], 1, whole[6:], 1)
    assert whole.get().tolist() == [0, 1, 2, 3, 4, 5, 8, 11, 14, 9]


def test_a_call_on_device_arrays_does_not_block(handle):
    x, alpha, result = (to_device(handle.queue, np.full(size, 2.0)) for size in (4, 1, 1))
    blas.scal(handle, 4, alpha, x, 1)
    gate = cl.UserEvent(handle.queue.context)
    x.events.append(gate)
    for _ in range(20):
        blas.scal(handle, 4, alpha, x, 1)
    blas.nrm2(handle, 4, x, 1, result=result)
    assert result.events[-1].command_execution_status != cl.command_execution_status.COMPLETE
    gate.set_status(cl.command_execution_status.COMPLETE)
    assert result.get()[0] == 2 * 2**22


def test_results_are_returned_or_stored(handle):
    x = np.array([3.0, -4, 0, 1])
    assert blas.nrm2(handle, 2, x, 1) == 5
    assert blas.iamax_strided_batched(handle, 2, x, 1, 2, 2).tolist() == [2, 2]
    for dtype in (np.int32, np.int64):
        blas.iamax(handle, 4, x, 1, result=(index := np.zeros(1, dtype)))
        assert index[0] == 2
    assert blas.dot(handle, 0, x, 1, x, 1) == 0


@pytest.mark.parametrize("place", ["host", "device"])
def test_batched_operands_are_lists(handle, place):
    xs = [np.full(2, 1.0), np.full(3, 2.0)]
    ys = [np.zeros(2), np.ones(2)]
    if place == "device":
        xs, ys = ([to_device(handle.queue, array) for array in arrays] for arrays in (xs, ys))
    blas.axpy_batched(handle, 2, 3, xs, 1, ys, 1, 2)
    assert [(y if place == "host" else y.get()).tolist() for y in ys] == [[3, 3], [7, 7]]


def test_rows_of_one_host_matrix_are_swapped(handle):
    a = np.arange(6.0)
    blas.swap(handle, 3, a, 2, a[1:], 2)
    assert a.tolist() == [1, 0, 3, 2, 5, 4]


def test_a_real_type_picks_the_real_variant(handle, tmp_path):
    x = np.ones(2, np.complex64)
    with blastrace.tracing(trace_path=tmp_path / "t"):
        blas.scal(handle, 2, 2, x, 1)
        blas.scal(handle, 2, 2, x, 1, alpha_type="f32_r")
    assert [line.split(",")[0] for line in (tmp_path / "t").read_text().split()] == [
        "blastrace_cscal",
        "blastrace_csscal",
    ]
    assert x.tolist() == [4, 4]


FROZEN = np.ones(4)
FROZEN.flags.writeable = False


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"transa": "x"}, "dgemv: transa = 'x', but it must be one of N, T, C"),
        ({"m": -1}, "m = -1, but it must not be negative"),
        ({"m": 2.0}, "m = 2.0, but it must be an integer"),
        ({"m": [2]}, "it must be an integer"),
        ({"lda": 1}, "lda = 1, but it must be at least 2"),
        ({"lda": 3}, "a.size = 4, but these sizes need at least 5"),
        ({"x": np.ones(2, np.float32)}, "x.dtype = 'float32', but it must be float64"),
        ({"a": np.ones(4, int)}, "a.dtype = 'int64'"),
        ({"a": np.ones(4, ">f8")}, "a.dtype = '>f8'"),
        ({"a": [1, 2, 3, 4]}, "NumPy or pyopencl array"),
        ({"a": [np.ones(4)]}, "it must be one array"),
        ({"a": np.ones(8)[::2]}, "contiguous"),
        ({"y": FROZEN}, "writeable"),
        ({"alpha": 1j}, "alpha = 1j, but it must be real"),
        ({"alpha": "1"}, "it must be a number"),
        ({"alpha": np.ones(2)}, "one-element array"),
        ({"handle": None}, "it must be a blastrace.Handle"),
    ],
)
def test_a_refused_call_says_why_and_changes_nothing(handle, changes, message):
    y = np.zeros(2)
    args = {"handle": handle, "transa": "N", "m": 2, "n": 2, "alpha": 1, "a": np.ones(4), "lda": 2}
    args |= {"x": np.ones(2), "incx": 1, "beta": 0, "y": y, "incy": 1}
    blas.gemv(**args)
    y[:] = 7
    for _ in range(2):
        with pytest.raises(blastrace.Error) as refusal:
            blas.gemv(**args | changes)
        assert message in str(refusal.value)
    assert y.tolist() == [7, 7]


def test_arrays_of_another_context_and_closed_handles_are_refused(handle):
    foreign = to_device(cl.CommandQueue(cl.Context([handle.queue.device])), np.ones(2))
    with pytest.raises(blastrace.Error, match="context"):
        blas.scal(handle, 2, 2, foreign, 1)
    handle.close()
    with pytest.raises(blastrace.Error, match="closed"):
        blas.scal(handle, 2, 2, np.ones(2), 1)


def test_modes(handle):
    assert (handle.get_pointer_mode(), handle.get_atomics_mode()) == ("host", "not_allowed")
    handle.set_pointer_mode("device")
    handle.set_atomics_mode("allowed")
    assert (handle.get_pointer_mode(), handle.get_atomics_mode()) == ("device", "allowed")
    with pytest.raises(blastrace.Error, match="mode = 'gpu'"):
        handle.set_pointer_mode("gpu")


def test_importing_the_package_is_light():
    code = "import sys, blastrace, blastrace.compare.plugin; print({'numpy', 'pyopencl'} & set(sys.modules))"
    assert python("-c", code).stdout == "set()\n"
