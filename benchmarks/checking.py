"""What `blastrace check` costs a program of large GEMMs, beside the same program alone."""

import statistics
import sys

from processes import measured

ROUNDS = 3
PROGRAM = """
import numpy as np

a, b = np.random.default_rng(0).standard_normal((2, {n}, {n})).astype("{dtype}")
for _ in range({calls}):
    a[0, 0] += 1
    a @ b
"""

if __name__ == "__main__":
    for dtype, n, calls in [
        ("float64", 1000, 100),
        ("float64", 4000, 3),
        ("float32", 2000, 30),
        ("complex128", 2000, 5),
    ]:
        program = ["-c", PROGRAM.format(dtype=dtype, n=n, calls=calls)]
        checked = ["-m", "blastrace", "check", sys.executable, *program]
        rounds = [(measured(*program)[0], measured(*checked)[0]) for _ in range(ROUNDS)]
        alone, under_check = map(statistics.median, zip(*rounds, strict=True))
        print(f"{calls} {dtype} products of n = {n}: {alone:.2f} s alone, {under_check / alone:.1f}x that under check")
