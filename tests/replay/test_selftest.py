"""What selftest tries, and what it says of a library that is wrong only in a narrow case."""

import os
import subprocess
import sys

import pytest
from support import cli

from blastrace.backends import INTERFACES
from blastrace.routines import Role, logged_names, validate
from blastrace.selftest.trials import trials


@pytest.fixture(scope="module")
def library(built):
    return built("lurking", "-O1")


def selftest(library, fault, *options):
    run = cli("selftest", "--routines", "dgemv", "--backend", library, *options, env={"FAULT": fault})
    assert run.returncode == 1, run.stdout + run.stderr
    return run.stdout


def command_with(text, output):
    return next(line for line in output.splitlines() if "blastrace " in line and text in line)


def status_of(command, fault):
    command = command.replace("blastrace ", f"{sys.executable} -m blastrace ", 1)
    return subprocess.run(command, shell=True, env=os.environ | {"FAULT": fault}, capture_output=True).returncode


@pytest.mark.parametrize("name", ["sgemm", "zgemv", "dtrsm", "chbmv", "daxpy"])
def test_every_small_size_and_a_long_one_are_tried_in_each_dimension(name):
    routine, precision = logged_names()[name]
    cases = [trial.case for trial in trials(routine, precision, on_cpu=True)]
    for case in cases:
        validate(case.call)
    for size in set(routine.named(Role.SIZE)) - ({"k"} if name == "chbmv" else set()):
        tried = {case.call.args[size] for case in cases}
        assert tried >= set(range(34))
        assert max(tried) > (2000 if name != "dtrsm" else 300)
    assert {case.interface for case in cases} >= set(INTERFACES)


def test_one_size_of_a_shortcut_and_a_read_past_the_end_are_found(library):
    output = selftest(library, "narrow")
    assert "past the end of x" in output
    for text in ("--transposeA T -m 27 ", "-n 11 "):
        assert status_of(command_with(text, output), "narrow") == 1
    assert status_of(command_with("-n 11 ", output), "") == 0


def test_a_long_sum_that_is_wrong_only_on_threads_is_found(library):
    assert status_of(command_with("--threads 3", selftest(library, "threads")), "threads") == 1


def test_a_failure_that_needs_an_interface_is_summarised_and_repeated_through_it(library):
    output = selftest(library, "rows")
    assert "the interface cblas_row_major" in output
    assert len(output.splitlines()) < 30
    assert status_of(command_with("--interface cblas_row_major", output), "rows") == 1


def test_a_call_whose_operands_have_offsets_is_repeated_by_a_trace_line(library):
    assert status_of(command_with("replay", selftest(library, "offset", "--quick")), "offset") == 1


def test_a_failure_that_its_command_will_not_repeat_says_so(library):
    assert "it passed in another process" in selftest(library, "history", "--quick")


@pytest.mark.parametrize(("fault", "said", "failed"), [("crash", "SIGSEGV", 3), ("hang", "hung", 1)])
def test_crashes_and_hangs_are_findings_and_end_a_precision(library, fault, said, failed):
    output = selftest(library, fault, "--timeout", 1)
    assert said in output
    assert "skipped because of earlier crashes or hangs" in output
    assert output.splitlines()[-1].startswith(f"0 passed, {failed} failed")


def test_bench_aligns_only_operands(library):
    bench = ["bench", "-f", "gemv", "-r", "d", "-m", 4, "-n", 4, "--lda", 4, "-v", 1, "--backend", library]
    statuses = [cli(*bench, "--align", name, 8, env={"FAULT": "offset"}).returncode for name in "axq"]
    assert statuses == [1, 0, 2]
