"""`blastrace check`, from a program to its exit status and its report."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import cli

SOURCE = Path(__file__).with_name("suspect.c")
WRONG, CRASHES, HANGS, WILD, INVALID, FAILS, CRASHES_ITSELF = range(11, 18)


@pytest.fixture(scope="module")
def suspect(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suspect")
    subprocess.run(["cc", "-DLIBRARY", "-shared", "-fPIC", SOURCE, "-o", folder / "libsuspect.so"], check=True)
    subprocess.run(["cc", "-g", SOURCE, folder / "libsuspect.so", "-o", folder / "suspect"], check=True)
    return folder / "suspect"


@pytest.fixture(autouse=True)
def _in_a_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_right_program_passes_and_nothing_is_written(suspect):
    done = cli("check", suspect, 3, INVALID, 4)
    assert done.returncode == 0
    assert "2 of 3 calls were judged, and were right" in done.stdout
    assert "1 not judged: dgemm: transa = '?'" in done.stdout
    assert not list(Path().iterdir())


def test_it_stops_at_the_first_wrong_call_and_names_its_line(suspect):
    done = cli("check", "--", "sh", "-c", f"{suspect} 3 4 {WRONG} 5; echo went on")
    assert done.returncode == 1
    assert done.stdout.startswith("after 3\nafter 4\nCall 3, dgemm NN m=11 n=20 k=20, is wrong")
    line = SOURCE.read_text().partition("dgemm_(m == INVALID")[0].count("\n") + 1
    assert (f"suspect.c:{line} (main)" in done.stdout, "went on" in done.stdout) == (True, False)
    again = ["replay", "--verify", "blastrace-report/reproducer.btrace", "--backend"]
    assert [cli(*again, each).returncode for each in (suspect.with_name("libsuspect.so"), "host")] == [1, 0]


@pytest.mark.parametrize("options", [(), ("--sample", "0")])
def test_a_crash_inside_the_library_is_a_finding(suspect, options):
    done = cli("check", "-o", "out", *options, suspect, 3, CRASHES)
    assert (done.returncode, Path("out/report.md").exists()) == (1, True)
    assert "Call 2, dgemm NN m=12 n=20 k=20, crashed: the program died in it of SIGSEGV" in done.stdout


def test_so_is_a_hang(suspect):
    done = cli("check", "--timeout", "0.5", suspect, 3, HANGS)
    assert (done.returncode, "m=13 n=20 k=20, hangs: it did not return in 0.5 s" in done.stdout) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([3, FAILS], "failed with status 7"),
        ([3, CRASHES_ITSELF], "failed with status 134"),
        ([3, WILD], "its operands may not be readable memory"),
        ([], "no BLAS call was logged"),
        ([INVALID], "no call could be judged"),
    ],
)
def test_other_failures_blame_no_library(suspect, arguments, message):
    done = cli("check", suspect, *arguments)
    assert (done.returncode, message in done.stderr, list(Path().iterdir())) == (2, True, [])


def test_routines_that_are_not_asked_for_are_not_judged(suspect):
    assert cli("check", "--routines", "gemv", suspect, WRONG).returncode == 2


def test_a_sample_has_each_shape_and_says_what_it_left_out(suspect):
    done = cli("check", "--sample", "0", suspect, *[3, 4] * 50)
    assert "2 of 100 calls were judged" in done.stdout
    assert "98 not judged: outside the sample" in done.stdout
    judged = int(cli("check", "--sample", "0.25", suspect, *[3] * 400).stdout.splitlines()[400].split()[0])
    assert 70 < judged < 130  # 3.5 standard deviations


def test_a_folder_that_cannot_be_written_is_refused_before_the_program_runs(suspect):
    Path("file").touch()
    done = cli("check", "-o", "file/out", suspect, 3)
    assert (done.returncode, done.stdout, "cannot write" in done.stderr) == (2, "", True)


def test_numpy_and_our_own_api_are_judged():
    program = """
import os, numpy as np, scipy.linalg, blastrace
a = np.random.default_rng(0).random((400, 400))
a @ a, scipy.linalg.lapack.dgetrf(a), blastrace.dot(a[0], a[1])
print(os.environ["OPENBLAS_NUM_THREADS"])
"""
    done = cli("check", sys.executable, "-c", program, env={"OPENBLAS_NUM_THREADS": 1})
    assert (done.returncode, done.stdout[:30]) == (0, "1\n3 of 3 calls were judged, an")
