"""`reduce` stays on its fault and in its time, and claims no more than it has done."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import cli, make_call

from blastrace.backends.case import Case
from blastrace.formats import read_log
from blastrace.formats.capture.writer import CaptureWriter, FileRecords
from blastrace.replay.reducing.shrink import shrunk
from blastrace.routines.defaults import placed


@pytest.fixture(scope="module")
def faulty(built):
    return built("faulty")


@pytest.fixture(autouse=True)
def _in_a_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def gemv(m, n):
    return placed(make_call("dgemv", transa="N", m=m, n=n, alpha=1, beta=0, lda=m, incx=1, incy=1))


def capture(library, ending, m=37, n=30):
    """Of one dgemv, whose recorded `ending` is "wrong" or "none". A large one has no data."""
    a, x = np.random.default_rng(0).random((2, 37 * 30))
    machine = {"library": str(library), "library_version": "Faulty 1.2", "kernel": "Plain", "OMP_NUM_THREADS": "3"}
    with Path("c.btrace").open("wb") as file:
        writer = CaptureWriter(FileRecords(file.fileno()), machine)
        writer.start()
        writer.write_call(1, gemv(m, n), {"a": a, "x": x[:n]} if m == 37 else None, "/home/someone/app.py:3", {})
        if ending == "wrong":
            writer.write_return(1, {"y": x[:n] @ a.reshape(n, m) + (np.arange(m) == 4)}, "ok", None)
    return "c.btrace"


def reduced(capture, fault, *options):
    run = cli("reduce", capture, "-o", ".", "--backend", "recorded", *options, env={"FAULT": fault})
    assert run.returncode == 0, run.stderr
    (record,) = read_log("reproducer.btrace")
    return run.stdout, (record.call.args["m"], record.call.args["n"])


def test_it_does_not_slide_from_a_wrong_result_to_the_crash_of_smaller_calls(faulty):
    said, sizes = reduced(capture(faulty, "wrong"), "two")
    assert (sizes, "y[4]: got" in said, "crash" in said) == ((20, 1), True, False)
    report = Path("report.md").read_text()
    assert all(text in report for text in ("libfaulty.so", "Faulty 1.2", "Plain", "OMP_NUM_THREADS=3", "app.py:3"))
    for text in (report, Path("reproduce.c").read_text()):
        assert not any(str(folder) in text for folder in (faulty.parent, Path.cwd(), "/home/someone"))


def test_it_says_when_it_has_found_another_fault(faulty):
    said, _ = reduced(capture(faulty, "wrong"), "crash", "--repeat", 1, "--max-seconds", 4)
    assert "another fault than the recorded one, a wrong result" in said


def test_a_call_that_cannot_shrink_is_not_called_reduced(faulty):
    said, sizes = reduced(capture(faulty, "wrong"), "only whole")
    assert (sizes, "Reduced" in said, "No smaller call showed the fault" in said) == ((37, 30), False, True)


def test_nor_is_one_that_had_no_time_to(faulty):
    said, sizes = reduced(capture(faulty, "wrong"), "two", "--max-seconds", 0)
    assert (sizes, "Reduced" in said, "The time ran out" in said) == ((37, 30), False, True)


def test_a_crash_that_comes_only_sometimes_is_repeated_until_it_does(faulty):
    said, _ = reduced(capture(faulty, "none"), "sometimes", "--repeat", 20, "--max-seconds", 12)
    assert ("only some of the time" in said, "ends in SIGSEGV" in said) == (True, True)


def test_a_large_call_shrinks_in_big_steps():
    sizes = []

    def fails(case):
        sizes.append((case.call.args["m"], case.call.args["n"]))
        return sizes[-1][0] > 100

    smallest = shrunk(Case(gemv(20_000, 20_000)), fails).call
    assert (smallest.args["m"], smallest.args["n"]) == (101, 1)
    assert (max(map(max, sizes)) < 300, len(sizes) < 40) == (True, True)


def test_a_large_crash_is_reduced_without_ever_running_whole(faulty):
    said, (m, n) = reduced(capture(faulty, "none", 20_000, 20_000), "at once", "--max-seconds", 3)
    assert ("Reduced" in said, 100 < m < 300, n < 300) == (True, True, True)


def test_it_shows_progress_and_an_interruption_keeps_the_best_so_far(faulty):
    hurried = "import blastrace.cli as c, blastrace.cli._reducing as r; r._SECONDS_BETWEEN_NOTES = 0; c.main()"
    command = [sys.executable, "-c", hurried, "reduce", capture(faulty, "wrong"), "-o", ".", "--backend", "recorded"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | {"FAULT": "slow"}, **pipes) as process:
        next(line for line in process.stderr if "so far dgemv" in line and "m=37 n=30" not in line)
        assert Path("report.md").exists()
        process.send_signal(signal.SIGTERM)
        said = process.stdout.read()
    assert ("Reduced to" in said, "It was interrupted, so a smaller call may fail too" in said) == (True, True)
    assert next(iter(read_log("reproducer.btrace"))).call.args["n"] < 30
