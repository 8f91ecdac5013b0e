"""Conjugate gradients on blastrace's kernels. The steps are counted, so every machine makes the same calls."""

import numpy as np
from pyopencl.array import to_device

import blastrace
from blastrace import blas

N, STEPS = 200, 8

index = np.arange(N)
matrix = 1 / (1 + abs(index[:, None] - index)) + 4 * np.eye(N)
right_side = np.cos(index)

with blastrace.Handle() as h:
    a, x, r, p, q = (to_device(h.queue, host) for host in (matrix, np.zeros(N), right_side, right_side, np.zeros(N)))
    rho = blas.dot(h, N, r, 1, r, 1)
    for _ in range(STEPS):
        blas.gemv(h, "N", N, N, 1, a, N, p, 1, 0, q, 1)
        step = rho / blas.dot(h, N, p, 1, q, 1)
        blas.axpy(h, N, step, p, 1, x, 1)
        blas.axpy(h, N, -step, q, 1, r, 1)
        rho, previous = blas.dot(h, N, r, 1, r, 1), rho
        blas.scal(h, N, rho / previous, p, 1)
        blas.axpy(h, N, 1, r, 1, p, 1)
    print(f"residual after {STEPS} steps: {blas.nrm2(h, N, r, 1):.1e}")
