"""A blocked Cholesky factorization on the device, written with matrix views as in the textbook."""

import numpy as np
from pyopencl.array import Array, to_device

import blastrace
from blastrace import blas

N, BLOCK = 500, 64


def factor(h: blastrace.Handle, a: Array) -> None:
    """Overwrites the lower triangle of a column-major matrix with L, where L L^T = A."""
    n = lda = a.shape[0]
    for k in range(0, n, BLOCK):
        end = min(k + BLOCK, n)
        factor_by_columns(h, a[k:end, k:end], lda)
        if end < n:
            diagonal, panel, rest = a[k:end, k:end], a[end:, k:end], a[end:, end:]
            blas.trsm(h, "R", "L", "T", "N", n - end, BLOCK, 1, diagonal, lda, panel, lda)
            blas.syrk(h, "L", "N", n - end, BLOCK, -1, panel, lda, 1, rest, lda)


def factor_by_columns(h: blastrace.Handle, a: Array, lda: int) -> None:
    n = a.shape[0]
    for j in range(n):
        if j > 0:
            blas.gemv(h, "N", n - j, j, -1, a[j:, :j], lda, a[j, :j], lda, 1, a[j:, j], 1)
        blas.scal(h, n - j, 1 / np.sqrt(a[j, j].get()), a[j:, j], 1)


if __name__ == "__main__":
    random = np.random.default_rng(0).standard_normal((N, N))
    matrix = np.asfortranarray(random @ random.T + N * np.eye(N))
    with blastrace.Handle() as handle:
        on_device = to_device(handle.queue, matrix)
        factor(handle, on_device)
        difference = abs(np.tril(on_device.get()) - np.linalg.cholesky(matrix)).max()
    print(f"largest difference from NumPy's factor: {difference:.1e}")
