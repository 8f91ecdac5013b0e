"""Where two captures part, and why."""

import json
import sys

import numpy as np
import pytest
from support import cli, make_call

from blastrace.compare.diff import criteria, diff
from blastrace.formats.capture.writer import CaptureWriter, FileRecords
from blastrace.routines.defaults import placed

ULP = 2**-21  # of an fp32 number from 4 to 8


def capture_of(path, *results):
    """Calls of sdot on x and ones that returned these results. The first is at p.py:1, and so on."""
    with path.open("wb") as file:
        writer = CaptureWriter(FileRecords(file.fileno()), {})
        writer.start()
        for number, (x, result) in enumerate(results, 1):
            call = placed(make_call("sdot", n=len(x), incx=1, incy=1))
            writer.write_call(number, call, {"x": np.float32(x), "y": np.ones(len(x), "f4")}, f"p.py:{number}", {})
            writer.write_return(number, {"result": np.float32([result])}, "ok", None)
    return path


@pytest.fixture
def compared(tmp_path):
    def compare(first, second, **options):
        paths = capture_of(tmp_path / "a", *first), capture_of(tmp_path / "b", *second)
        return diff(*paths, criteria(**options), pytest.fail)

    return compare


@pytest.mark.parametrize(
    ("second", "wanted"),
    [
        (([3, 4], 7 + ULP), None),
        (([3, 4 + ULP], 7 + ULP), None),
        (
            ([3, 4], 7.0001),
            "its inputs agree, but its outputs differ by more than rounding allows: the second is wrong",
        ),
        (([3, 5], 8), "its inputs differ, before any output does: x[1] 4 -> 5"),
    ],
)
def test_captures_are_compared_by_value(compared, second, wanted):
    last = ([0, 9], 9) if wanted else ([0, 1], 1)
    changes = compared([([1, 2], 3), ([3, 4], 7), ([0, 1], 1)], [([1, 2], 3), second, last]).changes
    assert [(change.calls, change.text[: len(wanted)]) for change in changes] == ([([2], wanted)] if wanted else [])


@pytest.mark.parametrize(
    ("second", "where", "within_rounding", "cause", "equal"),
    [
        (([3, 4], 7 + ULP), "output", True, "rounding", True),
        (([3, 4], 7.0001), "output", False, "library", False),
        (([3, 4], np.nan), "output", False, "library", False),
        (([3, 4 + ULP], 7 + ULP), "input", True, "outside", True),
        (([3, 5], 8), "input", False, "outside", False),
    ],
)
def test_the_first_differing_bit_is_found_and_explained(compared, second, where, within_rounding, cause, equal):
    found = json.loads(
        json.dumps(compared([([1, 2], 3), ([3, 4], 7)], [([1, 2], 3), second]).as_json(), allow_nan=False)
    )
    wanted = {"index": 2, "routine": "sdot", "site": "p.py:2", "where": where, "within_rounding": within_rounding}
    assert found["divergence"] | wanted == found["divergence"]
    assert (found["divergence"]["cause"], found["equal"]) == (cause, equal)


def test_equal_captures_do_not_part_but_a_zeros_sign_is_a_bit(compared):
    assert compared([([0, 1], 1)], [([0, 1], 1)]).as_json()["divergence"] is None
    assert compared([([0.0, 1], 1)], [([-0.0, 1], 1)]).divergence.where == "input"


def test_rounding_that_grows_is_not_blamed_on_the_input(compared):
    first = [([3, 4], 7)] * 6
    second = [([3, 4], 7 + ULP), *(([3, 4 + 8**step * ULP], 7 + 8**step * ULP) for step in range(1, 6))]
    found = compared(first, second)
    assert (found.divergence.first.number, found.divergence.cause, found.divergence.jump) == (1, "rounding", None)
    assert (found.divergence.largest.number, found.divergence.largest.gap) == (6, pytest.approx(1 / 257))
    assert "now that the rounding from call 1 has grown" in found.changes[0].text


def test_a_sudden_change_after_rounding_is_not_called_growth(compared):
    found = compared([([3, 4], 7)] * 2, [([3, 4], 7 + ULP), ([3, 5], 8)])
    assert (found.divergence.jump.number, "by far more than" in found.changes[0].text) == (2, True)


@pytest.mark.parametrize("late", [([3, 4], 9), ([1, 1, 1], 9)], ids=["paired", "without a partner"])
def test_a_wrong_result_is_found_after_the_calls_stop_matching(compared, late):
    found = compared([([3, 4], 7), ([1], 1), ([3, 4], 7)], [([3, 4], 7 + ULP), ([1] * 5, 5), ([1] * 6, 6), late])
    assert (found.divergence.cause, found.equal) == ("rounding", False)
    assert "the second is wrong" in found.divergence.fault


CHAOS = """import sys, numpy as np
weights = np.random.default_rng(0).normal(size=(60, 60)) / 2
x = np.ones(60) * float(sys.argv[1])
for _ in range(300):
    x = np.tanh(weights @ x)
"""


def test_a_real_programs_drift_is_traced_to_its_first_bit(tmp_path):
    (tmp_path / "chaos.py").write_text(CHAOS)
    for name, start in (("a", 1), ("b", 1 + 2**-52)):
        assert cli("run", "-o", name, "--", sys.executable, "chaos.py", start, cwd=tmp_path).returncode == 0
    done = cli("diff", "a", "b", "--json", cwd=tmp_path)
    found = json.loads(done.stdout)["divergence"]
    assert (done.returncode, found["index"], found["where"], found["within_rounding"]) == (1, 1, "input", True)
    assert (found["site"].endswith("chaos.py:5"), found["largest"]["gap"] > 0.1, found["wrong"]) == (True, True, None)
