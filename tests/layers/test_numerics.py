import numpy as np
import pytest

import blastrace
from blastrace import blas

NAN = float("nan")


def test_making_a_nan_is_told_from_being_handed_one(handle, capfd):
    x = np.array([1, 1e200])
    with blastrace.tracing(0, check_numerics=2):
        blas.scal(handle, 2, 1e200, x, 1)
        blas.scal(handle, 2, 2, x, 1)
    made, handed, passed_on = capfd.readouterr().err.splitlines()
    assert f"call 1, dscal at {__file__}:" in made
    assert "made abnormal values in output x: infinity in 1 element(s), first x[1]" in made
    assert "call 2" in handed
    assert "was handed" in handed
    assert "passed on" in passed_on


def test_memory_that_is_not_read_raises_no_alarm(handle):
    a, c = np.array([1, NAN, NAN, 2, complex(3, NAN)]), np.full(2, NAN, complex)
    with blastrace.tracing(0, check_numerics=4):
        blas.hemv(handle, "U", 2, 1, a, 3, np.ones(2, complex), 1, 0, c, 1)
        blas.trmv(handle, "L", "N", "U", 2, np.array([NAN, 1, NAN, NAN]), 2, np.ones(2), 1)
        blas.axpy(handle, 2, 0, np.full(2, NAN), 1, np.ones(2), 1)
        blas.rotm(handle, 1, np.ones(1), 1, np.ones(1), 1, np.array([0, NAN, 1, 1, NAN]))
    assert c.tolist() == [3, 5]


def test_a_bad_input_stops_the_call_and_subnormals_can_be_allowed(handle):
    x = np.array([1e-310])
    with blastrace.tracing(0, check_numerics=4), pytest.raises(blastrace.Error, match="subnormal"):
        blas.scal(handle, 1, 2, x, 1)
    assert x[0] == 1e-310
    with blastrace.tracing(0, check_numerics=12):
        blas.scal(handle, 1, 2, x, 1)
    assert x[0] == 2e-310


def test_every_operand_can_be_reported(handle, capfd):
    with blastrace.tracing(0, check_numerics=1):
        blas.copy(handle, 1, np.ones(1), 1, np.ones(1), 1)
    assert [line.rpartition(": ")[2] for line in capfd.readouterr().err.splitlines()] == [
        "input x is normal",
        "output y is normal",
    ]
