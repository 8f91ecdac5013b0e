"""Calls on a device with a loop limit, whose work-items would otherwise take more turns than it allows."""

import numpy as np
import pyopencl as cl
import pytest

import blastrace
from blastrace import blas


def ones(*shape):
    return np.ones(shape, np.float32)


def refused():
    return pytest.raises(blastrace.Error, match="ends a work-item's loops after 65,535 turns")


device = blastrace.Handle().queue.device
h = blastrace.Handle(cl.CommandQueue(cl.Context([device])))  # a queue of the program's own is covered too

for m, n, k in (300, 300, 300), (16, 16, 200_000):
    assert (blastrace.matmul(ones(m, k), ones(k, n), handle=h) == k).all(), (m, n, k)
for a in ones(5, 2_000_000), ones(2_000_000, 5).T:
    assert (blastrace.matmul(a, ones(2_000_000), handle=h) == 2_000_000).all()
with refused():
    blastrace.matmul(ones(2, 600_000), ones(600_000, 2), handle=h)

n = 2**22
assert blas.dot(h, n, ones(2 * n), 2, ones(n), -1) == n
assert blas.nrm2(h, n, 2.0**100 * ones(2 * n), 2) == 2.0**111

n, x = 200_000, ones(200_000)
blas.tbsv(h, "L", "N", "U", n, 1, -ones(2 * n), 2, x, 1)
assert (x == np.arange(1, n + 1)).all()

total = ones(1)
blas.axpy(h, 4000, 1, ones(4000), 1, total, 0)
assert total == 4001
with refused():
    blas.axpy(h, 70_000, 1, ones(70_000), 1, total, 0)
assert total == 4001

# The infinity makes a NaN of each product with the triangle's zeros, so those sums are all made again.
n, b, c = 1400, ones(1400), ones(1400)
b[0] = np.inf
blas.trmm(h, "L", "U", "N", "N", n, 1, 1, ones(n, n), n, b, n, c, n)
assert (c == [np.inf, *range(n - 1, 0, -1)]).all()

with pytest.raises(blastrace.Error, match="needs fp64"):
    blastrace.norm(np.ones(3), handle=h)
