"""Faults that depend on where operands lie or on the interface, and calls that never returned."""

import json
import sys

import pytest
from support import REFERENCE_BLAS, cli, make_call

from blastrace.backends.case import Case
from blastrace.backends.guard_pages import EDGES
from blastrace.backends.registry import Setup
from blastrace.backends.worker import Worker
from blastrace.routines import ROUTINES, Ref
from blastrace.verify.sweep import sweep

PROGRAM = """
import ctypes as c, sys
daxpy, room = c.CDLL(sys.argv[1]).daxpy_, c.create_string_buffer(4096)
start = -c.addressof(room) % 256
for n, alpha, skew in (4, 2, 20), (5, 2, 0), (5, 3, 20), (5, 4, 0), (5, 7, 0):
    n, one, alpha = c.byref(c.c_int(n)), c.byref(c.c_int(1)), c.byref(c.c_double(alpha))
    daxpy(n, alpha, c.byref(room, start + skew), one, c.byref(room, start + 1024), one)
"""


@pytest.fixture(scope="module")
def library(built):
    return built("placed", "-pthread")


@pytest.fixture
def captured(library, tmp_path):
    def captured(fault=""):
        cli("run", "-o", tmp_path / "c.btrace", "--", sys.executable, "-c", PROGRAM, library, env={"FAULT": fault})
        return tmp_path / "c.btrace"

    return captured


def replayed(capture, library, *options, fault=""):
    done = cli("replay", capture, "--json", "--backend", library, *options, env={"FAULT": fault})
    results = json.loads(done.stdout)["results"]
    return done.returncode, {each["index"]: each for each in results if each["status"] != "passed"}


@pytest.mark.parametrize(
    ("fault", "edge", "reason"),
    [
        ("past x", "end", "SIGSEGV on a guard page, as it reached past the end of x"),
        ("before y", "start", "SIGSEGV on a guard page, as it reached before the start of y"),
        ("on a thread", "end", "past the end of y"),
        ("wild", "end", "SIGSEGV, Segmentation fault, with the end of each operand against a guard page"),
        ("whole line", None, ""),
    ],
)
def test_one_byte_beyond_an_operand_shows(library, monkeypatch, fault, edge, reason):
    monkeypatch.setenv("FAULT", fault)
    call = make_call("daxpy", n=5, alpha=2, incx=1, incy=3)
    with Worker(Setup(str(library))) as worker:
        assert worker.run(Case(call)).status == "passed"
        for _ in range(2):
            outcome = worker.run(Case(call, guards=EDGES))
            assert (outcome.status, outcome.guard) == ("failed" if edge else "passed", edge)
            assert reason in outcome.reason


def test_replay_guards_the_first_call_of_each_shape(captured, library):
    status, found = replayed(captured(), library, "--verify", fault="past x")
    assert (status, list(found)) == (1, [2])
    assert "past the end of x" in found[2]["reason"]


@pytest.mark.parametrize("options", [(), ("--repeat", "2")], ids=["in a window", "alone"])
def test_replay_repeats_the_recorded_alignment(captured, library, options):
    status, found = replayed(captured(), library, "--verify", *options, fault="alignment")
    assert (status, list(found), found[3]["recorded"]) == (1, [3], "passed")


@pytest.mark.parametrize("options", [(), ("--verify",), ("--unique",), ("--max-gflop", "9e-9")])
def test_a_call_that_never_returned_fails_though_it_returns_here(captured, library, options):
    status, found = replayed(captured("crash"), library, *options)
    assert (status, found[5]["status"], found[5]["recorded"]) == (1, "failed", "failed")
    assert "never returned" in found[5]["reason"]


@pytest.mark.parametrize(("ending", "known"), [("killed", "SIGKILL ended the program"), ("exit", "status 0")])
def test_an_interrupted_call_neither_passes_nor_accuses_the_library(captured, library, ending, known):
    capture = captured(ending)
    status, found = replayed(capture, library, "--verify")
    assert (status, list(found), found[5]["status"]) == (0, [5], "skipped")
    assert known in found[5]["reason"]
    status, found = replayed(capture, library, fault="crash")
    assert (status, found[5]["status"]) == (1, "failed")


def test_the_last_call_of_an_unfinished_capture_is_not_blamed(captured, library):
    capture = captured("crash")
    capture.write_bytes(capture.read_bytes()[:-24])  # the record that finishes it
    status, found = replayed(capture, library, "--verify")
    assert (status, found[5]["status"]) == (0, "skipped")
    assert "the recording was not finished" in found[5]["reason"]


def test_netlib_is_right_by_rows_and_against_guard_pages():
    """Its CBLAS converts row-major calls by itself, so it checks our conversion."""
    routines = [routine for routine in ROUTINES.values() if routine.has_matrix]
    precisions = [(routine, each) for routine in routines for each in routine.precisions if each.netlib]
    calls = [call for routine, each in precisions if each.compute == "f64_c" for call in sweep(routine, each)]
    calls.append(make_call("zhemv", n=4, lda=5, incx=1, alpha=2j).changed(a=Ref(0), x=Ref(0)))
    with Worker(Setup(str(REFERENCE_BLAS))) as worker:
        for call in (call for call in calls if call.flops < 1e6):
            outcome = worker.run(Case(call, interface="cblas_row_major", guards=EDGES))
            assert outcome.status == "passed", f"{call.name} {dict(call.args)}: {outcome.reason}"
