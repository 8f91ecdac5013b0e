"""Every way of calling BLAS is understood, and goes on to the right library."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from conformance import BLAS
from support import cli

from blastrace.interfaces.netlib import STANDARD


def replayed(capture):
    """Judges the recorded outputs against our reference formulas."""
    done = cli("replay", capture, "--verify", "--json", "--backend", BLAS / "libblas.so.3")
    report = json.loads(done.stdout)
    assert (done.returncode, report["failed"]) == (0, 0), report["first_failure"]
    return report


def test_captures_of_the_reference_cblas_verify_in_both_layouts(run):
    """The reference works out row-major calls its own way, so this holds ours against it, conjugates and all."""
    shorter = [
        (r"^6( .*OF N\n)[\d ]+", r"1\g<1>3 "),
        (r"^4( .*OF K\n)0 1 2 4", r"1\g<1>1"),
        (r"^4( .*INCY\n)1 2 -1 -2", r"1\g<1>-2"),
        (r"^3( .*(?:ALPHA|BETA)\n)\S+ \S+ ", r"1\1"),
    ]
    for name in ("zin2", "zin3", "din2", "din3"):
        text = (BLAS / name).read_text()
        for pattern, replacement in shorter:
            text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
        Path(name).write_text(text)
    testers = [f"{BLAS}/x{letter}cblat{level} < {letter}in{level}" for letter in "dz" for level in (2, 3)]
    testers += [f"{BLAS}/x{letter}cblat1" for letter in "dz"]
    done = run("--layer", "trace", "-o", "c.btrace", "sh", "-c", " && ".join(testers), LOG_PATH="t.csv")
    assert "***" not in done.stdout  # the error exits still reach the tester
    logged = {line.split(",")[0].removeprefix("blastrace_") for line in Path("t.csv").read_text().splitlines()}
    assert {each.name for routine, each in STANDARD if routine.has_matrix and each.name[0] in "dz"} < logged
    assert replayed("c.btrace")["passed"] > 900


@pytest.mark.parametrize("options", [(), ("-o", "c.btrace"), ("--backend", "opencl")])
def test_fortran_functions_return_their_results(run, compiled, options):
    done = run("--layer", "trace", *options, compiled("functions.f90"))
    assert done.stdout.split() == ["2", "30", "-9", "5.", "-2.", "2.", "0.", "10.", "-5.", "2."]
    assert [line.rsplit(",", 1)[0] for line in done.stderr.splitlines()] == [
        "blastrace_isamax,3,b0,1",
        "blastrace_sdot,3,b0,1,b0,1",
        "blastrace_dsdot,2,b0,2,b0,1",
        "blastrace_cdotu,2,b0,1,b0,1",
        "blastrace_zdotc,2,b0,1,b0,-1",
        "blastrace_strmv,U,T,N,2,b0,2,b1,-2",
    ]
    if "-o" in options:
        assert replayed("c.btrace")["passed"] == 6


def test_each_library_keeps_its_own_functions_and_conventions(traced, run, compiled, script):
    libraries = [str(compiled("odd_blas.c", "-shared", "-fPIC", f"-DMARK={mark}")) for mark in (1, 2)]
    program = script(f"""
        import ctypes
        first, second = map(ctypes.CDLL, {libraries})
        first.mark.restype = second.mark.restype = first.square.restype = ctypes.c_double
        assert [second.mark(), first.mark(), first.square()] == [2, 1, -9]
    """)
    assert traced(*program) == [f"ddot,1,b0,{2**40},b0,1"] * 2 + ["zdotu,1,b0,1,b0,1"]
    run("-o", "c.btrace", *program, ROUTINES="zdotu")
    assert replayed("c.btrace")["passed"] == 1


@pytest.mark.parametrize("options", [(), ("-o", "c.btrace"), ("--backend", "opencl")])
def test_an_invalid_call_is_logged_and_reaches_xerbla_with_its_operands_unread(run, scenario, options):
    """Its pointers are null, and the program's xerbla leaves by longjmp."""
    done = run("--layer", "trace", *options, scenario, "invalid", 0)
    assert done.stdout == "DGEMV  6\n"
    first, second = done.stderr.splitlines()
    assert first.startswith("blastrace_dgemv,N,9,9,1,b0,8,")
    assert second.startswith("blastrace_dscal,2,5,")


def test_the_xerbla_of_a_library_that_only_a_plugin_needs_is_reached(run, script):
    Path("plugin.c").write_text("""
        void dgemv_();
        void refused(int bad) { dgemv_("N", &bad, &bad, &(double){1}, 0, &bad, 0, &bad, &(double){1}, 0, &bad); }
    """)
    subprocess.run(["cc", "-shared", "-fPIC", "plugin.c", "-o", "plugin.so", BLAS / "libblas.so.3"], check=True)
    done = run("--backend", "opencl", *script("import ctypes; ctypes.CDLL('./plugin.so').refused(-1)"))
    assert re.search(r"Parameter 2 to routine DGEMV", done.stdout + done.stderr), done.stdout + done.stderr


@pytest.mark.parametrize("backend", [(), ("--backend", "opencl")])
def test_inputs_that_a_zero_alpha_leaves_unread_may_be_null(run, scenario, backend):
    assert run("-o", "c.btrace", *backend, scenario, "unread", 0, CHECK_NUMERICS=6).stdout == "6 8\n"
    assert replayed("c.btrace")["passed"] == 1
