"""Goldens of programs whose calls follow rounding or threads."""

import sys

import pytest
from support import cli

from blastrace.compare import golden
from blastrace.compare.diff import criteria


def axpy(alpha=2, n=8):
    return f"blastrace_daxpy,{n},{alpha},b0,1,b1,1,atomics_not_allowed\n"


DOT = "blastrace_ddot,8,b0,1,b1,1,atomics_not_allowed\n"
GOLDEN = (axpy() + DOT) * 20


@pytest.fixture
def checked(tmp_path):
    def check(obtained, **options):
        (tmp_path / "golden.csv").write_text(GOLDEN)
        (tmp_path / "obtained.csv").write_text(obtained)
        return golden.check(tmp_path / "golden.csv", tmp_path / "obtained.csv", criteria(**options), pytest.fail)

    return check


@pytest.mark.parametrize(
    ("obtained", "flags", "options"),
    [
        ((axpy(3) + DOT) * 20, "--ignore scalars,", {"ignore": "scalars"}),
        (axpy() * 20 + DOT * 20, "--unordered,", {"unordered": True}),
        (axpy(3) * 20 + DOT * 20, "--ignore scalars --unordered,", {"ignore": "scalars", "unordered": True}),
        ((axpy(3) + DOT) * 21, "--budget 0.1,", {"budget": 0.1}),
    ],
    ids=["scalars", "order", "both", "count"],
)
def test_a_failure_suggests_an_option_with_which_it_passes(checked, obtained, flags, options):
    failure = checked(obtained)
    assert (failure.equal, flags in failure.hint) == (False, True)
    assert checked(obtained, **options).equal


@pytest.mark.parametrize(
    "obtained",
    [(axpy() + DOT) * 40, (axpy(n=9) + DOT) * 20, GOLDEN + "blastrace_dasum,8,b0,1,atomics_not_allowed\n", DOT * 20],
    ids=["twice the calls", "another size", "a new routine", "a lost routine"],
)
def test_a_real_change_gets_no_suggestion_and_breaks_the_budget(checked, obtained):
    assert (checked(obtained).equal, checked(obtained).hint) == (False, "")
    assert not checked(obtained, budget=0.1).equal


@pytest.mark.parametrize(("rounds", "equal"), [(17, False), (18, True), (22, True), (23, False)])
def test_a_budget_is_a_share_of_the_golden_either_way(checked, rounds, equal):
    assert checked((axpy() + DOT) * rounds, budget=0.1).equal == equal


PROGRAM = """import sys, numpy as np
a, b = np.ones((2, 9, 9))
if sys.argv[1:]:
    a @ b
a @ b
"""


@pytest.mark.parametrize("flags", [[], ["--unordered"], ["--budget", "0.1"]])
def test_a_failure_names_the_line_of_the_new_call_though_it_equals_an_old_one(tmp_path, flags):
    (tmp_path / "p.py").write_text(PROGRAM)
    assert cli("golden", "g.csv", "--update", "--", sys.executable, "p.py", cwd=tmp_path).returncode == 0
    done = cli("golden", "g.csv", *flags, "--", sys.executable, "p.py", "more", cwd=tmp_path)
    assert (done.returncode, "p.py:4" in done.stdout) == (1, True)
