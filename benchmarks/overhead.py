"""What a small call costs on the host: a 64-element axpy on device arrays, beside a bare pyopencl enqueue."""

import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import numpy as np
import pyopencl as cl
from pyopencl.array import to_device

import blastrace
from blastrace import blas

N, CALLS, ROUNDS = 64, 1000, 201
BARE = """
__kernel void axpy(int n, float alpha, __global const float *x, __global float *y) {
  y[get_global_id(0)] += alpha * x[get_global_id(0)];
}
"""


def main() -> None:
    with blastrace.Handle() as handle, tempfile.TemporaryDirectory() as folder:
        queue = handle.queue
        x, y = (to_device(queue, np.ones(N, np.float32)) for _ in range(2))
        kernel = cl.Kernel(cl.Program(queue.context, BARE).build(), "axpy")
        kernel.set_scalar_arg_dtypes([np.int32, np.float32, None, None])

        def bare() -> None:
            kernel(queue, (N,), None, N, 0.5, x.data, y.data)

        def ours() -> None:
            blas.axpy(handle, N, 0.5, x, 1, y, 1)

        def logging() -> AbstractContextManager[None]:
            return blastrace.tracing("trace,bench", trace_path=f"{folder}/trace.csv", bench_path=f"{folder}/bench.txt")

        def microseconds(call: Callable[[], None], scope: Callable[[], AbstractContextManager[None]]) -> float:
            with scope():
                call()
                queue.finish()
                start = time.perf_counter()
                for _ in range(CALLS):
                    call()
                queue.finish()
                return (time.perf_counter() - start) / CALLS * 1e6

        cases = [(bare, nullcontext), (ours, nullcontext), (ours, logging)]
        rounds = [[microseconds(*case) for case in cases] for _ in range(ROUNDS)]
    enqueue, off, on = map(statistics.median, zip(*rounds, strict=True))
    # The machine's speed drifts, so ratios are taken within each round.
    off_ratio, on_ratio = (statistics.median(times[i + 1] / times[i] for times in rounds) for i in (0, 1))
    print(f"{queue.device.name}, driver {queue.device.driver_version}; medians of {ROUNDS} rounds of {CALLS} calls")
    print(f"bare enqueue     {enqueue:5.1f} us")
    print(f"layers off       {off:5.1f} us  {off_ratio:.2f}x the enqueue")
    print(f"trace and bench  {on:5.1f} us  {on_ratio:.2f}x layers off")


if __name__ == "__main__":
    main()
