"""Solves 500 equations whose solution is known, and calls no product of its own."""

import sys

import numpy as np

matrix = np.random.default_rng(0).normal(size=(500, 500))
error = abs(np.linalg.solve(matrix, matrix.sum(axis=1)) - 1).max()
print(f"the largest error is {error:.3g}")
sys.exit(int(not error < 1e-6))
