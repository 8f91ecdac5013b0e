"""A call that is judged in many blocks."""

import numpy as np
import pytest
from support import make_call

from blastrace.verify import expressions, judge


@pytest.mark.parametrize(("row", "col"), [(0, 0), (7, 8), (8, 7), (22, 18)])
def test_a_wrong_element_is_found_in_any_block_and_a_right_product_passes(monkeypatch, row, col):
    monkeypatch.setattr(expressions, "BLOCK_ELEMENTS", 64)
    m, n, k = 23, 19, 37
    call = make_call("sgemm", transa="N", transb="N", m=m, n=n, k=k, alpha=1.0, beta=0.0, lda=m, ldb=k, ldc=m)
    random = np.random.default_rng(0)
    a, b = random.integers(1, 9, (m, k)), random.integers(1, 9, (k, n))
    c = a @ b

    def stored(**matrices):
        return {name: matrix.T.reshape(1, -1).astype(np.float32) for name, matrix in matrices.items()}

    assert judge(call, stored(a=a, b=b), stored(c=c)) is None
    c[row, col] -= 1
    mismatch = judge(call, stored(a=a, b=b), stored(c=c))
    assert (mismatch.place, mismatch.wanted, mismatch.wrong, mismatch.total) == (
        (0, row, col),
        c[row, col] + 1,
        1,
        m * n,
    )
