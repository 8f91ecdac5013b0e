"""Projects 400 points of 6 coordinates onto 700 directions, and checks that without BLAS."""

import sys

import numpy as np

random = np.random.default_rng(0)
points, directions = random.random((400, 6)), random.random((6, 700))
error = abs(points @ directions - (points[:, :, None] * directions).sum(axis=1)).max()
print(f"the largest error is {error:.3g}")
sys.exit(int(error > 1e-10))
