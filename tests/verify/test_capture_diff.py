"""`blastrace diff` overlooks the values of a capture that cannot matter, and no others.

The captures are written here, from the format in docs/capture.md.
"""

import json
import re
import struct
from typing import NamedTuple

import msgpack
import numpy as np
import pytest
import xxhash
from click.testing import CliRunner

import blastrace
from blastrace import blas
from blastrace.cli import group

NAN = float("nan")
INPUTS, OUTPUTS = "inputs differ", "outputs differ"


class Recorded(NamedTuple):
    routine: str
    type_name: str
    args: dict
    before: dict
    after: dict

    def changed(self, side, name, index, value):
        operands = getattr(self, side)
        return self._replace(
            **{side: operands | {name: [*operands[name][:index], value, *operands[name][index + 1 :]]}}
        )


def write_capture(path, calls):
    data, positions = bytearray(b"\x89BTRACE\n\1\0\0\0"), {}

    def append(kind, payload):
        head = struct.pack("<IQQ", kind, len(payload), xxhash.xxh3_128_intdigest(payload) % 2**64)
        data.extend(head + struct.pack("<I", xxhash.xxh32_intdigest(head)) + payload)

    def stored(values, dtype):
        payload = np.array(values, dtype).tobytes()
        if payload not in positions:
            positions[payload] = len(data)
            append(2, payload)
        return positions[payload]

    append(1, msgpack.packb({}))
    for number, call in enumerate(calls, 1):
        dtype = {"f32_r": "f4", "f64_r": "f8", "f64_c": "c16"}[call.type_name]
        places = {name: f"b{buffer}" for buffer, name in enumerate(call.before | call.after) if name != "result"}
        described = {"routine": call.routine, "types": [call.type_name], "args": call.args | places}
        before, after = ({name: stored(side[name], dtype) for name in side} for side in (call.before, call.after))
        append(3, msgpack.packb({"number": number, "call": described, "site": None, "operands": before}))
        append(4, msgpack.packb({"number": number, "outcome": "ok", "seconds": None, "operands": after}))
    path.write_bytes(data)


def changes_between(first, second, *options):
    done = CliRunner().invoke(group, ["diff", "--json", *options, str(first), str(second)], catch_exceptions=False)
    assert not done.stderr
    return json.loads(done.stdout)["changes"]


@pytest.fixture
def difference(tmp_path):
    """Of two lists of calls: None, or the number of the call that differs and on which side. Order must not matter."""

    def compare(first, second, *options):
        paths = tmp_path / "first", tmp_path / "second"
        write_capture(paths[0], first)
        write_capture(paths[1], second)
        forward, backward = (
            [(change["calls"][0], re.search(f"{INPUTS}|{OUTPUTS}", change["text"])[0]) for change in changes]
            for changes in (changes_between(*paths, *options), changes_between(*paths[::-1], *options))
        )
        assert forward == backward
        return forward[0] if forward else None

    return compare


def trmv(diag):
    args = {"uplo": "U", "transa": "N", "diag": diag, "n": 2, "lda": 2, "incx": 1}
    return Recorded("trmv", "f64_r", args, {"a": [1, 2, 1], "x": [3, 4]}, {"x": [11, 4]})


def matvec(routine):
    args = {"uplo": "U", "n": 2, "alpha": 1, "lda": 2, "incx": 1, "beta": 1, "incy": 1}
    return Recorded(routine, "f64_c", args, {"a": [1, 2, 3], "x": [1, 1], "y": [1, 1]}, {"y": [4, 6]})


def gemv(alpha, beta):
    args = {"transa": "N", "m": 1, "n": 1, "alpha": alpha, "lda": 1, "incx": 1, "beta": beta, "incy": 1}
    return Recorded("gemv", "f64_r", args, {"a": [2], "x": [3], "y": [5]}, {"y": [6 * alpha + 5 * beta]})


def rotm(flag):
    """`param` is the flag, h11, h21, h12 and h22. An entry that the flag implies has that value."""
    h11, h21, h12, h22 = {-2: (1, 0, 0, 1), -1: (2, 3, 4, 5), 0: (1, 3, 4, 1), 1: (2, -1, 1, 5)}[flag]
    before = {"x": [1], "y": [10], "param": [flag, h11, h21, h12, h22]}
    after = {"x": [h11 + 10 * h12], "y": [h21 + 10 * h22]}
    return Recorded("rotm", "f64_r", {"n": 1, "incx": 1, "incy": 1}, before, after)


def axpy(x, y, result):
    return Recorded("axpy", "f32_r", {"n": 1, "alpha": 1, "incx": 1, "incy": 1}, {"x": [x], "y": [y]}, {"y": [result]})


COPY = Recorded("copy", "f64_r", {"n": 1, "incx": 1, "incy": 1}, {"x": [1], "y": [2]}, {"y": [1]})
HER = Recorded("her", "f64_c", {"uplo": "U", "n": 1, "alpha": 1, "incx": 1, "lda": 1}, {"x": [2], "a": [1]}, {"a": [5]})
# With y1 small beside x1, H has flag 0: h21 = -y1 / x1, h12 = y1 / x1, and d and x1 scale by 1 - h12 h21.
ROTMG = Recorded(
    "rotmg",
    "f64_r",
    {},
    {"d1": [1], "d2": [1], "x1": [2], "y1": [1], "param": [0] * 5},
    {"d1": [0.8], "d2": [0.8], "x1": [2.5], "param": [0, 0, -0.5, 0.5, 0]},
)

CHANGES = {
    "a unit diagonal": (trmv("U"), "before", "a", 0, NAN, None),
    "beside a unit diagonal": (trmv("U"), "before", "a", 1, 7, INPUTS),
    "a diagonal that is not unit": (trmv("N"), "before", "a", 0, 7, INPUTS),
    "a Hermitian diagonal's imaginary part": (matvec("hemv"), "before", "a", 2, 3 + 7j, None),
    "a Hermitian diagonal's real part": (matvec("hemv"), "before", "a", 2, 7, INPUTS),
    "beside a Hermitian diagonal": (matvec("hemv"), "before", "a", 1, 2 + 7j, INPUTS),
    "a symmetric diagonal's imaginary part": (matvec("symv"), "before", "a", 2, 3 + 7j, INPUTS),
    "an updated Hermitian diagonal, before": (HER, "before", "a", 0, 1 + 7j, None),
    "an updated Hermitian diagonal, after": (HER, "after", "a", 0, 5 + 7j, OUTPUTS),
    "an output under beta = 0": (gemv(1, 0), "before", "y", 0, NAN, None),
    "an output under another beta": (gemv(1, 1), "before", "y", 0, NAN, INPUTS),
    "an output that is only written": (COPY, "before", "y", 0, NAN, None),
    "an input under alpha = 0": (gemv(0, 2), "before", "a", 0, NAN, None),
    "an input under another alpha": (gemv(1, 2), "before", "a", 0, float("inf"), INPUTS),
    "a result that became NaN": (gemv(1, 0), "after", "y", 0, NAN, OUTPUTS),
    "an entry that rotmg's flag implies": (ROTMG, "after", "param", 1, 7, None),
    "an entry that rotmg writes": (ROTMG, "after", "param", 2, 7, OUTPUTS),
}


@pytest.mark.parametrize("what", CHANGES)
def test_one_changed_element(difference, what):
    call, *change, wanted = CHANGES[what]
    assert difference([call], [call.changed(*change)]) == (wanted and (1, wanted))


@pytest.mark.parametrize(("flag", "read"), [(-2, ()), (-1, (1, 2, 3, 4)), (0, (2, 3)), (1, (1, 4))])
@pytest.mark.parametrize("entry", [1, 2, 3, 4])
def test_rotm_s_matrix_counts_where_its_flag_implies_nothing(difference, flag, read, entry):
    found = difference([rotm(flag)], [rotm(flag).changed("before", "param", entry, 77)])
    assert found == ((1, INPUTS) if entry in read else None)


def test_rotm_s_flag_counts(difference):
    identity = rotm(-2)
    turn = identity._replace(before=identity.before | {"param": [1, 0, 0, 0, 0]}, after={"x": [10], "y": [-1]})
    assert difference([identity], [turn]) == (1, INPUTS)


def test_two_wrong_outputs_differ_unless_they_are_wrong_alike(difference):
    first, alike, unlike = (HER.changed("after", "a", 0, 5 + imaginary) for imaginary in (7j, 7.000000000001j, 8j))
    assert difference([first], [alike]) is None
    assert difference([first], [unlike]) == (1, OUTPUTS)


@pytest.mark.parametrize(
    ("moved", "options", "wanted"),
    [
        (0.9e-9, [], None),
        (1.1e-9, [], (1, INPUTS)),
        (0.09, ["--rtol", "0.1"], None),
        (0.11, ["--rtol", "0.1"], (1, INPUTS)),
    ],
)
def test_an_input_may_move_by_the_tolerance_times_its_operand_s_largest(difference, moved, options, wanted):
    first, second = (
        Recorded("copy", "f64_r", {"n": 2, "incx": 1, "incy": 1}, {"x": [1000, x]}, {"y": [1000, x]})
        for x in (0, 1000 * moved)
    )
    assert difference([first], [second], *options) == wanted


def test_cancellation_may_set_the_outputs_of_right_calls_far_apart(difference):
    """Each sum is right within rounding, though one is 0 and the other is not. The next call takes it in."""
    first, second = ([axpy(1, -1, rest), axpy(rest, 0, rest)] for rest in (0, 2**-23))
    assert difference(first, second) is None
    assert difference(first[1:], second[1:]) == (1, INPUTS)


def test_rounding_explains_neither_a_wrong_call_nor_another_input(difference):
    first = [axpy(1, -1, 0), axpy(0, 0, 0)]
    assert difference(first, [axpy(1, -1, 2**-19), axpy(2**-19, 0, 2**-19)]) == (1, OUTPUTS)
    assert difference(first, [axpy(1, -1, 2**-23), axpy(2**-22, 0, 2**-22)]) == (2, INPUTS)


def test_a_wrong_output_counts_though_it_is_within_the_tolerance_for_inputs(difference):
    assert difference([axpy(1, 1, 2)], [axpy(1, 1, 2 + 2**-16)]) == (1, OUTPUTS)


@pytest.mark.parametrize(
    ("operand", "index", "counts"),
    [
        ("a", 1, False),  # the other triangle
        ("a", 2, False),  # padding under a column
        ("x", 1, False),  # between the elements of a vector
        ("y", 2, False),  # past the end
        ("a", 3, True),
        ("x", 2, True),
        ("y", 1, True),
    ],
)
def test_memory_that_a_call_does_not_touch(handle, tmp_path, operand, index, counts):
    for name, value in (("first", 1), ("second", 77)):
        operands = {"a": np.ones(6), "x": np.ones(3), "y": np.ones(3)}
        operands[operand][index] = value
        with blastrace.tracing("capture", capture_path=tmp_path / name):
            blas.symv(handle, uplo="U", n=2, alpha=1, lda=3, incx=2, beta=1, incy=1, **operands)
    assert len(changes_between(tmp_path / "first", tmp_path / "second")) == counts
