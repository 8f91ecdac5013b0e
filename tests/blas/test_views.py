"""BLAS functions on views with gaps, against NumPy. Small whole numbers make every result exact."""

import runpy

import numpy as np
import pytest
from blas.both_kinds import assert_same, fetched
from pyopencl.array import to_device
from support import ROOT, cli

import blastrace
from blastrace import blas

LD = 12


def matrix(order="F", shape=(LD, LD)):
    return np.random.default_rng(0).integers(-3, 4, shape).astype(np.float32, order=order)


def test_blocks_of_one_matrix_and_nothing_beside_them(put, handle):
    expected, f = matrix(), put(matrix())
    expected[5:, 6:10] += 2 * expected[5:, :3] @ expected[:3, 6:10]
    blas.gemm(handle, "N", "N", 7, 4, 3, 2, f[5:, :3], LD, f[:3, 6:10], LD, 1, f[5:, 6:10], LD)
    assert_same(f, expected)


def test_a_row_major_view_is_its_transpose(put, handle):
    a, y = matrix("C"), put(np.zeros(4, np.float32))
    blas.gemv(handle, "T", 5, 4, 1, put(a)[2:6, 3:8], LD, put(a[0, :5]), 1, 0, y, 1)
    assert_same(y, a[2:6, 3:8] @ a[0, :5])


def test_a_view_may_be_larger_than_the_sizes(put, handle):
    expected, f = matrix(), put(matrix())
    expected[3:5, 1:4] += np.outer(expected[3:5, 0], expected[0, 1:4])
    blas.ger(handle, 2, 3, 1, f[3:, 0], 1, f[0, 1:], LD, f[3:, 1:], LD)
    assert_same(f, expected)


def test_rows_and_diagonals_are_vectors(put, handle):
    a = matrix()
    assert blas.dot(handle, LD, put(a[3]), LD, put(a.diagonal()), LD + 1) == a[3] @ a.diagonal()
    assert blas.dot(handle, LD, put(a[3]), -LD, put(a[:, 0]), 1) == a[3, ::-1] @ a[:, 0]


def test_a_band_within_a_taller_array(put, handle):
    bands, x, y = matrix(), matrix(shape=LD), put(np.zeros(LD, np.float32))
    full = np.diag(bands[4, 1:], 1) + np.diag(bands[5]) + np.diag(bands[6, :-1], -1)
    blas.gbmv(handle, "N", LD, LD, 1, 1, 1, put(bands)[4:7], LD, put(x), 1, 0, y, 1)
    assert_same(y, full @ x)


def test_batches_of_views(put, handle):
    expected, x = matrix("C", (3, 4, 6)), put(matrix("C", (3, 4, 6)))
    expected[:, 1:, 2] *= 10
    blas.scal_strided_batched(handle, 3, 2, x[:, 1:, 2], 6, 24, 3)
    blas.scal_batched(handle, 3, 5, [x[member, 1:, 2] for member in range(3)], 6, 3)
    assert_same(x, expected)


@pytest.mark.parametrize(
    ("view", "lda", "message"),
    [
        (np.s_[8:, :4], 4, r"a.strides = \(4, 48\), but lda = 4 needs .* a stride of 16 bytes"),
        (np.s_[9:, :4], LD, r"a.shape = \(3, 4\), but these sizes need 4 elements along the axis whose stride is 4 "),
        (np.s_[8:, :3], LD, r"a.shape = \(4, 3\), but these sizes need 4 elements along the axis whose stride is 48"),
        (np.s_[::2, :4], LD, r"a.strides = \(8, 48\), but a column needs .* a stride of 4 bytes"),
        (np.s_[8:, 4:0:-1], LD, r"a.strides = \(4, -48\), but lda = 12 needs"),
    ],
    ids=["wrong lda", "too few rows", "too few columns", "gaps in a column", "reversed"],
)
def test_a_view_that_disagrees_is_refused(put, handle, view, lda, message):
    f, x = put(matrix()), put(np.ones(4, np.float32))
    with pytest.raises(blastrace.Error, match=message):
        blas.ger(handle, 4, 4, 1, x, 1, x, 1, f[view], lda)
    assert_same(f, matrix())


def test_the_cholesky_example_is_right_and_its_capture_verifies(handle, tmp_path):
    factor = runpy.run_path(ROOT / "examples/cholesky.py")["factor"]
    random = np.random.default_rng(1).standard_normal((150, 150))
    spd = np.asfortranarray(random @ random.T + np.eye(150))
    on_device = to_device(handle.queue, spd)
    with blastrace.tracing("capture", capture_path=tmp_path / "capture"):
        factor(handle, on_device)
    np.testing.assert_allclose(np.tril(fetched(on_device)), np.linalg.cholesky(spd), atol=1e-11)
    assert (np.triu(fetched(on_device), 1) == np.triu(spd, 1)).all()
    replay = cli("replay", "--verify", "--backend", "host", tmp_path / "capture")
    assert replay.returncode == 0, replay.stdout
    assert "301 passed" in replay.stdout
