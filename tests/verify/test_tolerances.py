"""The tolerances that reproduce.c repeats."""

import numpy as np
from support import make_call

from blastrace.verify.tolerances import tolerances


def test_a_value_has_a_bound_near_its_rounding_and_an_overflow_has_none():
    call = make_call("saxpy", tight=True, n=3, alpha=2, incx=1, incy=1)
    before = {"x": np.float32([[1, 3e38, np.nan]]), "y": np.float32([[5, -3e38, 1]])}
    values, bounds = tolerances(call, before, {"y": before["y"]})["y"]
    assert (values[0, 0], bounds[0, 1], np.isnan(values[0, 2])) == (7, np.inf, True)
    assert 7 * 2.0**-24 < bounds[0, 0] < 70 * 2.0**-24


def test_a_solution_is_held_to_a_residual():
    call = make_call("dtrsv", tight=True, n=1, incx=1, diag="N")
    before = {"a": np.array([[2.0]]), "x": np.array([[6.0]])}
    relative, absolute = tolerances(call, before, {"x": np.array([[3.0]])})["x"]
    assert 2.0**-53 < relative < 2.0**-48
    assert absolute < 1e-300
