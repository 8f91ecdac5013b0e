import sys
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, cli

import blastrace

NUMPY = "import sys, numpy as np; np.ones((9, int(sys.argv[1]))) @ np.full((int(sys.argv[1]), 9), float(sys.argv[2])); "


def golden(path, *options, k=4, value=1, then=""):
    return cli("golden", path, *options, "--", sys.executable, "-c", NUMPY + then, k, value)


def test_the_command_makes_checks_and_guards_a_golden(tmp_path):
    path = tmp_path / "new/g.csv"
    assert "--update" in golden(path).stderr
    assert golden(path, "--update").returncode == 0
    assert path.read_text().splitlines()[1].startswith("blastrace_dgemm,N,N,9,9,4,")
    stamp = path.stat().st_mtime_ns
    changed = golden(path, k=5)
    assert (changed.returncode, "call 1, dgemm: k 4 -> 5" in changed.stdout) == (1, True)
    assert golden(path, "--update", k=5, then="sys.exit(7)").returncode == 2
    assert cli("golden", path, "--update", "--", "true").returncode == 2
    assert golden(path, "--update").returncode == 0
    assert (path.stat().st_mtime_ns, list(path.parent.iterdir())) == (stamp, [path])


def test_a_btrace_golden_pins_values(tmp_path):
    path = tmp_path / "g.btrace"
    assert [golden(path, "--update").returncode, golden(path).returncode] == [0, 0]
    assert "inputs differ" in golden(path, value=2).stdout


def test_our_own_solver_matches_its_golden():
    run = cli("golden", ROOT / "golden/solver.csv", "--", sys.executable, ROOT / "examples/solver.py")
    assert (run.returncode, run.stdout.splitlines()[-1]) == (0, "No difference in 58 calls.")


def test_our_own_array_functions_match_their_golden(blas_golden, handle):
    a = np.eye(3)
    with blas_golden():
        blastrace.norm(
            blastrace.solve_triangular(a, blastrace.matmul(a, a.T, handle=handle), handle=handle), handle=handle
        )


TESTS = """
import os, numpy as np, pytest, blastrace
from blastrace import blas

def scal(n=None, alpha=2):
    with blastrace.Handle() as h:
        blas.scal(h, n or int(os.environ.get("N", 3)), alpha, np.full(9, float(os.environ.get("X", 1))), 1)
"""
ONE = TESTS + "def test_one(blas_golden):\n    scal(1)\n    with blas_golden():\n        scal()\n"
LINE = "blastrace_dscal,3,2,b0,1,atomics_not_allowed"


@pytest.fixture
def run(pytester):
    """In this process, where the kernels are built already."""
    return pytester.runpytest_inprocess


@pytest.fixture
def one(pytester):
    pytester.makepyfile(test_it=ONE)
    return pytester.path / "golden/test_it/test_one.csv"


def test_a_missing_golden_fails_and_only_the_flag_writes_it(run, one, monkeypatch):
    result = run()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*there is no golden*", "*--golden-update*"])
    assert not one.parent.parent.exists()
    run("--golden-update").stdout.fnmatch_lines(["golden written: *test_one.csv"])
    assert [line for line in one.read_text().splitlines()[1:] if "handle" not in line] == [LINE]
    run().assert_outcomes(passed=1)
    monkeypatch.setenv("N", "4")
    result = run()
    result.stdout.fnmatch_lines(["*call 1, dscal: n 3 -> 4, at *test_it.py:6", "*The obtained trace is *"])
    obtained = next(line for line in result.outlines if "obtained trace" in line).split(" is ")[1]
    assert "dscal,4" in Path(obtained).read_text()


@pytest.mark.parametrize("text", [f"{LINE}\r\n", f"\ufeff{LINE}\n", LINE, f"{LINE}  \n\n"])
def test_a_golden_saved_by_another_editor_passes_and_is_left_alone(run, one, text):
    one.parent.mkdir(parents=True)
    one.write_bytes(text.encode())
    run().assert_outcomes(passed=1)
    run("--golden-update").assert_outcomes(passed=1)
    assert one.read_bytes() == text.encode()


def test_a_passing_test_says_what_was_not_seen(run, one):
    one.parent.mkdir(parents=True)
    one.write_text(f"{LINE}\n# blastrace unseen: gpu: cuBLAS was loaded\n")
    result = run("-W", "error")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["*test_one.csv: Unseen in the first log (gpu): cuBLAS was loaded"])


@pytest.mark.parametrize("bad", ["<<<<<<< HEAD", "=======", "blastrace_dscal,3", "a stray remark"])
def test_a_damaged_golden_fails_with_its_line_until_it_is_updated(run, one, bad):
    one.parent.mkdir(parents=True)
    one.write_text(f"{LINE}\n{bad}\n")
    result = run()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*test_one.csv, line 2: *"])
    run("--golden-update")
    run().assert_outcomes(passed=1)


@pytest.mark.parametrize(
    "body", ["with blas_golden(): pass", "with blas_golden(): scal(); 1 / 0", "with blas_golden(): scal()\n    1 / 0"]
)
def test_a_test_that_fails_or_makes_no_call_updates_nothing(run, pytester, body):
    pytester.makepyfile(TESTS + f"def test_one(blas_golden):\n    {body}\n")
    run("--golden-update").assert_outcomes(failed=1)
    assert not (pytester.path / "golden").exists()


def test_options_and_several_blocks(run, pytester, monkeypatch):
    body = """
def test_one(blas_golden):
    with blas_golden(ignore="n", rtol=0.1, routines="scal", unordered=True):
        scal(alpha=2 + int(os.environ.get("N", 3)) / 100)
    with blas_golden(values=True):
        scal(2)
"""
    pytester.makepyfile(test_it=TESTS + body)
    run("--golden-update")
    assert sorted(path.name for path in pytester.path.glob("golden/*/*")) == ["test_one.2.btrace", "test_one.csv"]
    monkeypatch.setenv("N", "4")
    run().assert_outcomes(passed=1)
    monkeypatch.setenv("X", "5")
    run().stdout.fnmatch_lines(["*inputs differ*"])


def test_parameters_under_xdist_and_unused_goldens(run, pytester):
    body = """
@pytest.mark.parametrize("n", [1, 2, 3], ids=["plain", "../a/b", "../a:b"])
def test_many(blas_golden, n):
    with blas_golden():
        scal(n)

@pytest.mark.skip
def test_skipped(blas_golden): ...
"""
    pytester.makepyfile(test_it=TESTS + body)
    folder = pytester.path / "golden/test_it"
    stale = [folder / "test_gone.csv", pytester.path / "golden/test_removed/test_x.csv"]
    for path in (*stale, folder / "test_skipped.csv"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(LINE)
    result = pytester.runpytest_subprocess("-n", "2", "--golden-update")
    result.assert_outcomes(passed=3, skipped=1)
    assert len(list(folder.glob("test_many*"))) == 3
    assert [line for line in result.outlines if line.startswith("unused")] == [
        f"unused golden: {path}" for path in stale
    ]
    for narrowed in (["-k", "plain"], ["test_it.py::test_many"]):
        result = run(*narrowed)
        assert (result.ret, "unused golden:" in result.stdout.str()) == (0, False)


def test_under_run_the_block_sees_numpy_too(pytester):
    body = """
def test_one(blas_golden):
    np.ones((7, 7)) @ np.ones((7, 7))
    with blas_golden():
        np.ones((5, 5)) @ np.ones((5, 5))
        scal()
"""
    pytester.makepyfile(test_it=TESTS + body)
    for options in (["--golden-update"], ["-n", "1"]):
        assert cli("run", "--", sys.executable, "-m", "pytest", *options, cwd=pytester.path).returncode == 0
    lines = (pytester.path / "golden/test_it/test_one.csv").read_text().splitlines()[1:]
    assert [line.split(",")[:4] for line in lines if "handle" not in line] == [
        ["blastrace_dgemm", "N", "N", "5"],
        ["blastrace_dscal", "3", "2", "b0"],
    ]
