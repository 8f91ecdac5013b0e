"""A step of a power iteration whose output buffer holds NaNs from earlier work. With beta = 0 they must not matter."""

import numpy as np

import blastrace
from blastrace import blas

N = 200

random = np.random.default_rng(0)
a = (random.standard_normal(N * N) + 1j * random.standard_normal(N * N)).astype(np.complex64)
x = np.ones(N, np.complex64)
y = np.zeros(N, np.complex64)
y[137:150] = np.nan

with blastrace.Handle() as h:
    blas.scal(h, N, 1 / blas.nrm2(h, N, x, 1), x, 1)
    blas.gemv(h, "N", N, N, 1, a, N, x, 1, 0, y, 1)
    estimate = blas.dotc(h, N, x, 1, y, 1)
    blas.axpy(h, N, -estimate, x, 1, y, 1)
    print(f"residual: {blas.nrm2(h, N, y, 1):.3f}")
