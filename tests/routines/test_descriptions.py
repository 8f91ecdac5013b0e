import math
import runpy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, make_call

from blastrace.operands.elements import coordinates
from blastrace.routines import validate
from blastrace.routines.dtypes import DTYPES
from blastrace.routines.errors import ArgumentError
from blastrace.routines.types import cast


def test_generated_files_are_current(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    for path, text in runpy.run_path(str(ROOT / "tools/generate.py"))["FILES"].items():
        assert path.read_text() == text(), f"{path.name} is out of date: run make generate"


@pytest.mark.parametrize(
    ("name", "args", "operand", "positions"),
    [
        ("saxpy", {"n": 3, "incx": -2}, "x", [4, 2, 0]),
        ("sgemv", {"m": 2, "n": 2, "lda": 3}, "a", [0, 1, 3, 4]),
        ("sgbmv", {"m": 3, "n": 3, "kl": 1, "ku": 1, "lda": 4}, "a", [1, 2, 4, 5, 6, 8, 9]),
        ("ssbmv", {"uplo": "U", "n": 3, "k": 1, "lda": 2}, "a", [1, 2, 3, 4, 5]),
        ("ssbmv", {"uplo": "L", "n": 3, "k": 1, "lda": 2}, "a", [0, 1, 2, 3, 4]),
        ("stpmv", {"uplo": "U", "n": 3}, "a", [0, 1, 2, 3, 4, 5]),
        ("stpmv", {"uplo": "L", "n": 3}, "a", [0, 1, 2, 3, 4, 5]),
        ("ssyrk", {"uplo": "L", "n": 2, "ldc": 3}, "c", [0, 1, 4]),
    ],
)
def test_layouts_are_netlib_s(name, args, operand, positions):
    layout = make_call(name, **args).layout(operand)
    assert layout.position(*coordinates(layout)).tolist() == positions
    assert (layout.stored, layout.extent) == (len(positions), max(positions) + 1)


@pytest.mark.parametrize("type_name", ["f16_r", "bf16_r", "f32_r"])
@given(value=st.floats(width=32))
def test_scalars_round_as_numpy_rounds(type_name, value):
    with np.errstate(over="ignore"):
        wanted = float(np.array(value, np.float32).astype(DTYPES[type_name]))
    got = cast(type_name, value)
    assert got == wanted or (math.isnan(got) and math.isnan(wanted))


@given(
    m=st.integers(1, 4),
    n=st.integers(1, 4),
    padding=st.integers(0, 9),
    stride=st.integers(0, 30),
    count=st.integers(2, 4),
)
def test_a_strided_batch_is_refused_only_if_its_outputs_overlap(m, n, padding, stride, count):
    ldc = m + padding
    cells = [b * stride + j * ldc + i for b in range(count) for j in range(n) for i in range(m)]
    call = make_call("sgemm_strided_batched", m=m, n=n, ldc=ldc, stride_c=stride, batch_count=count)
    if len(set(cells)) == len(cells):
        validate(call)
    else:
        with pytest.raises(ArgumentError, match="stride_c"):
            validate(call)


@pytest.mark.parametrize(
    ("name", "args", "culprit"),
    [
        ("sgemm", {"transa": "X"}, "transa"),
        ("zherk", {"transa": "T"}, "transa"),
        ("zsyrk", {"transa": "C"}, "transa"),
        ("sgemm", {"k": -1}, "k"),
        ("sgemm", {"transa": "T", "m": 9, "k": 4, "lda": 3}, "lda"),
        ("sgemv", {"m": 0, "lda": 0}, "lda"),
        ("sgbmv", {"kl": 2, "ku": 1, "lda": 3}, "lda"),
        ("sger", {"incy": 0}, "incy"),
        ("strsm_batched", {"batch_count": -1}, "batch_count"),
    ],
)
def test_the_bad_argument_is_named(name, args, culprit):
    with pytest.raises(ArgumentError) as refusal:
        validate(make_call(name, **args))
    assert (refusal.value.routine, refusal.value.argument, refusal.value.value) == (name, culprit, args[culprit])
