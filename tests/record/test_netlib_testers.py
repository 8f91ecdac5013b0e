"""`make conformance` runs the other precisions, and LAPACK's tester."""

import pytest
from conformance import blas_testers, check

LONG = ("xdcblat2", "xdcblat3")


@pytest.mark.parametrize(
    "tester", [pytest.param(name, marks=[pytest.mark.long] * (name in LONG)) for name in blas_testers("d")]
)
def test_the_double_precision_testers_pass_on_our_kernels(tester):
    assert check(tester) > 100
