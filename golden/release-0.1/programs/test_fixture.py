"""A user's tests, for `blastrace run -- pytest`."""

import numpy as np
import pytest

import blastrace

A = np.arange(1.0, 7).reshape(3, 2)


@pytest.mark.parametrize("dtype", ["f4", "c16", "an odd/name"])
def test_own_api(blas_golden, dtype):
    a = A.astype("f8" if "/" in dtype else dtype)
    with blas_golden():
        blastrace.matmul(a.T, a)
    with blas_golden(values=True, rtol=1e-3, ignore=["lda"], routines="dot*", unordered=False):
        blastrace.dot(a[:, 0], a[:, 1])


class TestNumpy:
    def test_lapack(self, blas_golden):
        with blas_golden():
            np.linalg.solve(A.T @ A, A.T)
            np.linalg.eigvalsh([[9.0, 1, 2], [1, 20, 4], [2, 4, 40]])
