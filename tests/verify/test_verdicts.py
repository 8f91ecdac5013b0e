"""The reference must agree with Netlib's BLAS, and must notice a single wrong element of any routine."""

import numpy as np
import pytest
from support import REFERENCE_BLAS, make_call

from blastrace.backends.case import Case, run_case
from blastrace.backends.cpu_library import CpuLibrary
from blastrace.operands.elements import in_use
from blastrace.operands.seeding import seeded
from blastrace.routines import ROUTINES, logged_names
from blastrace.routines.dtypes import DTYPES
from blastrace.verify import judge
from blastrace.verify.sweep import sweep

NETLIB = {p.name: (routine, p) for routine in ROUTINES.values() for p in routine.precisions if p.netlib}
NAN, INF = float("nan"), float("inf")


def verdict(call, before, after):
    def arrays(lists):
        return {name: np.array([values], DTYPES[call.precision.of[name]]) for name, values in lists.items()}

    return judge(call, arrays(before), arrays(after))


@pytest.mark.parametrize("name", NETLIB)
def test_netlib_passes_and_one_wrong_element_fails(name):
    backend, spoiled = CpuLibrary(str(REFERENCE_BLAS)), 0
    routine, precision = NETLIB[name]
    if "n" not in routine.params:  # only a batch varies the data of rotg and rotmg
        routine, precision = logged_names()[f"{name}_strided_batched"]
    for call in sweep(routine, precision):
        inputs = seeded(call)
        outcome = run_case(backend, Case(call, inputs, keep_outputs=True))
        assert outcome.status == "passed", (call.args, outcome.reason)
        small = all(call.args.get(size, 0) < 200 for size in "mn")
        if small and not any(call.args.get(operand) for operand in call.routine.operands):
            for output, elements in outcome.outputs.items():
                used = np.flatnonzero(in_use(call, output, elements))
                if len(used) and output != "param":
                    wrong = elements.copy()
                    wrong.flat[used[-1]] = elements.flat[used[-1]] * 2 + 1 + (elements.flat[used[-1]] == -1)
                    assert judge(call, inputs, {**outcome.outputs, output: wrong}), (call.args, output)
                    spoiled += 1
    assert spoiled >= 4


# Worked by hand, for what Netlib lacks.
BY_HAND = [
    ("isamin", {"n": 4, "incx": 1}, {"x": [3, -1, 1, 2]}, {"result": [2]}),
    (
        "sgeam",
        {"transa": "T", "transb": "N", "m": 2, "n": 2, "alpha": 2, "beta": 1},
        {"a": [1, 2, 3, 4], "b": [1, 1, 1, 1]},
        {"c": [3, 7, 5, 9]},
    ),
    ("sdgmm", {"side": "R", "m": 2, "n": 2}, {"a": [1, 2, 3, 4], "x": [10, 100]}, {"c": [10, 20, 300, 400]}),
    (
        "sgemmt",
        {"uplo": "U", "transa": "N", "transb": "N", "n": 2, "k": 1, "alpha": 1, "beta": 0},
        {"a": [1, 2], "b": [3, 4]},
        {"c": [3, 4, 8]},
    ),
    (
        "cherkx",
        {"uplo": "L", "transa": "N", "n": 2, "k": 1, "alpha": 1, "beta": 0},
        {"a": [1, 1j], "b": [2, 2j]},
        {"c": [2, 2j, 2]},
    ),
    ("csyr2", {"uplo": "U", "n": 1, "alpha": 1j}, {"x": [1j], "y": [2], "a": [1]}, {"a": [-3]}),
    ("crot", {"n": 1, "c": 0.5, "s": 1j}, {"x": [2], "y": [4]}, {"x": [1 + 4j], "y": [2 + 2j]}),
    ("saxpy", {"n": 4, "alpha": 2, "incx": 0, "incy": 0}, {"x": [3] * 4, "y": [1] * 4}, {"y": [25] * 4}),
]


@pytest.mark.parametrize(("name", "args", "before", "after"), BY_HAND, ids=[case[0] for case in BY_HAND])
def test_formulas_beyond_netlib(name, args, before, after):
    call = make_call(name, **args)
    assert verdict(call, before, after) is None
    assert verdict(call, before, {output: [*values[:-1], values[-1] + 1] for output, values in after.items()})


def test_rotmg_is_judged_by_what_h_must_do():
    call, before = make_call("drotmg"), {"d1": [1.6e9], "d2": [8e8], "x1": [8], "y1": [7], "param": [0] * 5}
    u = 1 + 8e8 * 49 / (1.6e9 * 64)
    after = {"d1": [1.6e9 / u / 4096**2], "d2": [8e8 / u / 4096**2], "x1": [8 * u * 4096]}
    assert verdict(call, before, {**after, "param": [-1, 4096, -3584, 1792, 4096]}) is None
    assert verdict(call, before, {**after, "param": [-1, 4096, -4096, 1, 4096]})


def test_the_bound_is_a_few_roundings():
    call, before = make_call("sdot", n=2), {"x": [1, 1], "y": [1, 2]}
    assert verdict(call, before, {"result": [3 + 2**-22]}) is None
    mismatch = verdict(call, before, {"result": [3 + 2**-18]})
    assert (mismatch.element, mismatch.wanted) == ("result", 3)
    assert 2**-22 < mismatch.bound < 2**-19


GEMV = {"transa": "N", "m": 2, "n": 1, "alpha": 1, "beta": 0}


@pytest.mark.parametrize(
    ("before", "y", "right"),
    [
        ({"a": [NAN, 1], "x": [2]}, [NAN, 2], True),
        ({"a": [NAN, 1], "x": [2]}, [NAN, NAN], False),
        ({"a": [NAN, 1], "x": [2]}, [7, 2], False),
        ({"a": [NAN, 1], "x": [0]}, [0, 0], True),
        ({"a": [1, 1], "x": [2], "y": [NAN, NAN]}, [NAN, 2], False),
        ({"a": [1e30, 1], "x": [1e30]}, [INF, 1e30], True),
        ({"a": [1e30, 1], "x": [1e3]}, [INF, 1e3], False),
    ],
)
def test_nan_and_overflow_pass_only_where_they_follow_from_the_inputs(before, y, right):
    assert (verdict(make_call("sgemv", **GEMV), before, {"y": y}) is None) == right


def test_a_solve_may_be_infinite_only_if_the_matrix_is_singular():
    call = make_call("dtrsv", uplo="L", transa="N", diag="N", n=1)
    assert verdict(call, {"a": [0], "x": [1]}, {"x": [INF]}) is None
    assert "residual" in verdict(call, {"a": [2], "x": [1]}, {"x": [INF]}).element
