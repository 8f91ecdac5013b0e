"""LAPACK calls run on every backend, and their inner calls are not timed twice."""

import json
import sys

import pytest
from support import LIBRARIES, REFERENCE_BLAS, REFERENCE_LAPACK, cli

CALLS = ["dgetrf,9,7,b0,10,b1", "zgeqrf,6,4,b0,6,b1", "sgesdd,S,5,4,b0,5,b1,b2,5,b3,4", "cheevd,V,L,4,b0,4,b1"]


def replayed(*options, calls=CALLS, **variables):
    log = "".join(f"blastrace_{call},atomics_not_allowed\n" for call in calls)
    return cli("replay", "-", "--verify", *options, input=log, env=variables)


@pytest.mark.parametrize("backend", ["host", REFERENCE_LAPACK, LIBRARIES / "openblas-pthread/libopenblas.so.0"])
def test_a_library_runs_its_own_lapack(backend):
    run = replayed("--backend", backend)
    assert (run.returncode, "4 passed" in run.stdout, "reference LAPACK" in run.stderr) == (0, True, False)


@pytest.mark.parametrize(("backend", "calls"), [(REFERENCE_BLAS, CALLS), ("opencl", CALLS[:1])])
def test_a_blas_gets_the_reference_lapack(backend, calls):
    run = replayed("--backend", backend, calls=calls)
    assert (run.returncode, f"{len(calls)} passed" in run.stdout) == (0, True)
    assert f"run on the reference LAPACK, {REFERENCE_LAPACK.resolve()}, over {backend}" in run.stderr


def test_the_reference_lapack_really_calls_that_blas(built):
    run = replayed("--backend", built("solver"), calls=["dgetrf,20,20,b0,20,b1"], FAULT="product crashes")
    assert (run.returncode, "dgetrf crashes because this dgemm crashes" in run.stdout) == (1, True)


def test_without_one_the_call_is_skipped_with_the_remedy():
    run = replayed("--backend", REFERENCE_BLAS, BLASTRACE_REFERENCE_LAPACK="/no/such/file")
    assert (run.returncode, "4 skipped" in run.stdout, "install Debian's liblapack3" in run.stdout) == (2, True, True)


def test_by_default_lapack_runs_on_the_host_with_a_note():
    for run in (replayed(), cli("bench", "-f", "gesv", "-r", "f64_r", "-n", 9, "--nrhs", 2, "-v", 1)):
        assert (run.returncode, run.stderr.count("runs on the backend host")) == (0, 1)


def test_a_capture_replays_on_its_own_lapack_and_counts_no_time_twice(tmp_path):
    (tmp_path / "p.py").write_text(f"""
from ctypes import CDLL, byref, c_double, c_int
three, matrix = byref(c_int(3)), (c_double * 9)(4, 1, 2, 1, 5, 3, 2, 3, 9)
CDLL({str(REFERENCE_LAPACK)!r}).dgetrf_(three, three, matrix, three, (c_int * 3)(), byref(c_int()))
""")
    cli("run", "-o", tmp_path / "c", sys.executable, tmp_path / "p.py")
    report = json.loads(cli("replay", tmp_path / "c", "--verify", "--json", "--backend", "recorded").stdout)
    outer, *inner = report["results"]
    assert (outer["routine"], outer["status"], outer["inner"], report["failed"]) == ("getrf", "passed", False, 0)
    assert {each["inner"] for each in inner} == {True}
    assert report["seconds"] == outer["seconds"]
