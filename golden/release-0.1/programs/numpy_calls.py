"""Plain NumPy, with data on which no call, and no sign of a result, depends on rounding or on LAPACK's version.

With the argument `moved`, one input differs.
"""

import sys

import numpy as np

dense = np.array([[9.0, 1, 2, 3], [1, 20, 4, 1], [2, 4, 40, 5], [3, 1, 5, 80]])
tall = np.arange(1.0, 13).reshape(4, 3) + ("moved" in sys.argv)
gram = tall.T @ tall
x = np.linalg.solve(dense, tall)
products = dense @ x, (tall + 1j).astype("c8") @ np.ones(3, "c8")

spectrum = np.linalg.eigvalsh(dense)

# Blocks of two are solved in closed form, so no count of iterations picks the vectors' signs. The eigenvalues lie far
# apart, so they are always sorted by the same swaps.
values, vectors = np.linalg.eigh([[30.0, 4, 0, 0], [4, 50, 0, 0], [0, 0, 9, 2], [0, 0, 2, 3]])
rotated = vectors @ dense
