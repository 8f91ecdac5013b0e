"""`make conformance` runs the other precisions, and LAPACK's tester."""

import pytest
from conformance import blas_testers, check


@pytest.mark.parametrize("tester", blas_testers("d"))
def test_the_double_precision_testers_pass_on_our_kernels(tester):
    assert check(tester) > 100
