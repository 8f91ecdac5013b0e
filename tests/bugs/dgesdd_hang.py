"""Decomposes a matrix in which one number has overflowed. NaN or an error would be a fair answer."""

import contextlib
import signal

import numpy as np

matrix = np.random.default_rng(0).random((5, 5))
matrix[0, 0] = np.inf
signal.alarm(8)
with contextlib.suppress(np.linalg.LinAlgError):
    print(np.linalg.svd(matrix).S)
