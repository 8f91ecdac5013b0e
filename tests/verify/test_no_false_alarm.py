"""Honest libraries pass on hard data. `make verdicts` tries more seeds, longer sums, MKL and SciPy's tests."""

import numpy as np
import pytest
from hard_data import is_openblas_bug, long_cases, short_cases
from support import REFERENCE_BLAS, check, make_call

from blastrace.backends.case import Case, run_case
from blastrace.backends.cpu_library import CpuLibrary
from blastrace.backends.registry import Setup, open_backend


def failures(backend, cases):
    outcomes = [(kind, case.call, run_case(backend, case)) for kind, case in cases if not is_openblas_bug(case.call)]
    assert sum(outcome.status == "passed" for *_, outcome in outcomes) > 200
    return [(kind, call.name, call.args, each.reason) for kind, call, each in outcomes if each.status == "failed"]


@pytest.fixture(params=[str(REFERENCE_BLAS), "host"], ids=["netlib", "host"])
def backend(request):
    return open_backend(Setup(request.param))


def test_short_sums_anywhere_in_a_type_s_range(backend):
    assert failures(backend, [each for seed in (0, 3) for each in short_cases(seed)]) == []


def test_long_sums_whose_roundings_do_not_cancel(backend):
    kinds = ("constant", "sorted", "alternating", "badly scaled", "tiny")
    cases = long_cases(1024, 0, kinds)
    assert failures(backend, cases) == []


def bidiagonal(n, on, below):
    matrix = np.eye(n) * on + np.eye(n, k=-1) * below
    return matrix.T[np.triu_indices(n)]


LOWER = {"uplo": "L", "transa": "N", "diag": "N"}
NEAR_THE_ENDS = {
    "a solution decays": ("strsv", LOWER | {"n": 64}, {"a": bidiagonal(64, 2e11, -2e10), "x": np.eye(64)[0]}),
    "a solution overflows": ("dtrsv", LOWER | {"n": 5}, {"a": bidiagonal(5, 1, 1e150), "x": [1e-185] * 5}),
    "alpha comes too late": (
        "strsm",
        {"side": "R", "uplo": "U", "transa": "T", "diag": "N", "m": 1, "n": 1, "alpha": 1e22},
        {"a": [1e25], "b": [1e-19]},
    ),
    "a sum overflows before alpha": (
        "sgemm",
        {"transa": "T", "transb": "N", "m": 1, "n": 1, "k": 4, "alpha": 1e-10, "beta": 0},
        {"a": [1e20] * 4, "b": [1e20] * 4},
    ),
    "alpha y underflows": ("sger", {"m": 1, "n": 1, "alpha": 1e-25}, {"x": [1e25], "y": [1e-25], "a": [0]}),
}


@pytest.mark.parametrize("title", NEAR_THE_ENDS)
def test_underflow_and_overflow_on_the_way(title):
    name, args, data = NEAR_THE_ENDS[title]
    call = make_call(name, tight=True, **args)
    inputs = {key: np.array([values], "d" if name[0] == "d" else "f") for key, values in data.items()}
    assert run_case(CpuLibrary(str(REFERENCE_BLAS)), Case(call, inputs)).status == "passed"
    check(call, inputs)


@pytest.mark.parametrize("name", ["cherkx", "sgemmt"])
def test_a_small_triangle_of_a_product_that_is_not_symmetric(name):
    check(make_call(name, n=3, k=2048, alpha=0.7 - 0.3j, beta=1.3))


@pytest.mark.parametrize("beta", [0, 2])
def test_a_long_product_that_alpha_leaves_out_has_nothing_to_hide(beta):
    call = make_call("sgemm", m=2, n=2, k=4000, alpha=0, beta=beta)
    outcome = run_case(CpuLibrary(str(REFERENCE_BLAS)), Case(call))
    assert (outcome.status, outcome.weak) == ("passed", False)
