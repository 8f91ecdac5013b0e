"""Calls blastrace's own functions. Every value is a small integer, so each device gives the same bits.

With the argument `moved`, one input differs. With `crash`, the process dies inside its last call.
"""

import contextlib
import os
import sys

import ml_dtypes
import numpy as np
import pyopencl.array as cl_array

import blastrace
from blastrace import blas


def counting(size, dtype="f8"):
    values = np.arange(size) % 5 + 1
    return (values + 1j * (3 - values) if np.dtype(dtype).kind == "c" else values).astype(dtype)


with blastrace.Handle() as h:
    blas.gemm(h, "T", "N", 2, 3, 4, 2, counting(10), 5, counting(12), 4, -1, counting(6), 2)
    blas.gemv(h, "C", 3, 2, 1 - 2j, counting(6, "c8"), 3, counting(5, "c8"), -2, 0.5j, counting(2, "c8"), 1)
    blas.herk(h, "L", "N", 2, 3, 2, counting(6, "c16"), 2, 0, counting(4, "c16"), 2)
    blas.tbsv(h, "U", "N", "U", 3, 1, counting(6, "f4"), 2, counting(3, "f4"), 1)
    blas.spr(h, "L", 3, 0.25, counting(3), 1, counting(6))
    blas.axpy_batched(h, 3, 2, [counting(3, "f4"), -counting(3, "f4")], 1, [counting(3, "f4") for _ in "12"], 1, 2)
    a, b, c = (counting(12, "c16") for _ in "abc")
    blas.gemm_strided_batched(h, "N", "C", 2, 2, 2, 1j, a, 2, 4, b, 2, 0, 1, c, 2, 4, 3)
    with contextlib.suppress(blastrace.Error):
        blas.gemv(h, "N", 3, 2, 1, counting(6), 1, counting(2), 1, 0, counting(3), 1)  # lda is too small
    a, c = counting(4, ml_dtypes.bfloat16), counting(4, "f4")
    blas.gemm_ex(h, "N", "N", 2, 2, 2, 1, a, "bf16_r", 2, a, "bf16_r", 2, 1, c, "f32_r", 2, c, "f32_r", 2, "f32_r")
    blas.axpy(h, 3, 2, counting(3, "f2"), 1, counting(3, "f2"), 1)
    blas.scal(h, 2, 3, counting(2, "c8"), 1, alpha_type="f32_r")
    blas.iamax(h, 7, counting(7), 1)
    h.set_atomics_mode("allowed")
    h.set_pointer_mode("device")
    x = cl_array.to_device(h.queue, counting(8) + ("moved" in sys.argv))
    blas.dot(h, 3, x, 1, x[2:], 2, result=x[7:])
with blastrace.Handle(ilp64=True) as h:
    if "crash" in sys.argv:
        import pyopencl

        pyopencl.Kernel.__call__ = pyopencl.enqueue_nd_range_kernel = lambda *args, **options: os._exit(9)
    blas.scal(h, 3, -2, counting(3), 1)
