"""The determinant of a matrix whose first column is subnormal."""

import sys

import numpy as np

determinant = np.linalg.det([[4e-311, 2.0, 1.0], [2e-311, 3.0, 0.0], [0.0, 1.0, 5.0]])
print(f"the determinant is {determinant:.3g}, and should be 4.2e-310")
sys.exit(int(not np.isfinite(determinant)))
