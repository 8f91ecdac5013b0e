"""A library given by path is called by its own conventions, or refused with the reason."""

import json
import subprocess

import pytest
from support import OPENBLAS, REFERENCE_BLAS, ROOT, cli

from blastrace.backends.case import Case, run_case
from blastrace.backends.cpu_library import CpuLibrary
from blastrace.interfaces import fortran, netlib
from blastrace.routines import logged_names
from blastrace.verify.sweep import sweep

HUGE_STEP = f"blastrace bench -f iamax -r f64_r -n 1 --incx {2**32}\n"


@pytest.mark.parametrize("convention", ["PLAIN", "F2C", "RESULT_FIRST", "WIDE"])
def test_conventions_are_probed(built, convention):
    library = built("conventions", f"-D{convention}")
    backend = CpuLibrary(str(library))
    for name in ("sdot", "zdotc", "idamax", "zdotc_strided_batched"):
        for call in sweep(*logged_names()[name]):
            outcome = run_case(backend, Case(call))
            assert outcome.status == "passed", (call.name, call.args, outcome.reason)
    (result,) = json.loads(cli("replay", "-", "--verify", "--json", "--backend", library, input=HUGE_STEP).stdout)[
        "results"
    ]
    assert result["status"] == ("passed" if convention == "WIDE" else "skipped")


def test_a_library_with_only_the_c_interface(monkeypatch):
    monkeypatch.setattr(fortran, "SPELLINGS", {})
    backend, passed = CpuLibrary(str(REFERENCE_BLAS)), 0
    for routine, precision in netlib.STANDARD:
        for call in sweep(routine, precision):
            if call.traffic < 20_000:
                outcome = run_case(backend, Case(call))
                assert outcome.status != "failed", (call.name, call.args, outcome.reason)
                passed += outcome.status == "passed"
    assert passed > 1000


def test_dependencies_may_lie_beside_a_library_and_are_named_when_missing(tmp_path):
    def link(name, *needed):
        source = ROOT / "tests/replay/conventions.c"
        flags = ["-shared", "-fPIC", f"-Wl,-soname,{name},--no-as-needed"]
        subprocess.run(["cc", *flags, "-o", name, source, *needed], check=True, cwd=tmp_path)

    link("libquad.so.0")
    link("libruntime.so.5", "libquad.so.0")
    link("libwheel.so", "libruntime.so.5")
    command = ["selftest", "--quick", "--routines", "sdot", "--backend", tmp_path / "libwheel.so"]
    assert cli(*command).returncode == 0
    (tmp_path / "libquad.so.0").unlink()
    run = cli(*command)
    assert (run.returncode, run.stderr.count("\n")) == (2, 1)
    assert "it needs libquad.so.0" in run.stderr


@pytest.mark.parametrize(
    ("backend", "message"),
    [
        (ROOT / "README.md", "not a shared library"),
        (ROOT / "docs", "not a shared library"),
        ("libm.so.6", "no BLAS library: it has no routine"),
        ("/no/such/libblas.so", "there is no /no/such/libblas.so"),
        ("recorded", "needs a capture"),
    ],
)
def test_what_is_no_blas_gets_one_error(backend, message):
    run = cli("bench", "-f", "dot", "--backend", backend)
    assert (run.returncode, run.stderr.count("\n"), message in run.stderr) == (2, 1, True), run.stderr


@pytest.mark.parametrize(("fault", "message"), [("crash", "crashed: SIGSEGV"), ("hang", "hung")])
def test_bench_reports_a_crash_or_a_hang(built, fault, message):
    flags = ["-f", "gemv", "-r", "d", "--timeout", 1]
    run = cli("bench", *flags, "--backend", built("faulty"), env={"FAULT": fault})
    assert (run.returncode, run.stdout, message in run.stderr) == (1, "", True)


def test_selftest_s_heading_describes_the_library():
    heading = cli(
        "selftest", "--quick", "--routines", "ddot", "--backend", OPENBLAS, env={"OPENBLAS_NUM_THREADS": 1}
    ).stdout
    for text in (f"{OPENBLAS}, OpenBLAS 0.", ", kernel ", ", threads 1", ", OPENBLAS_NUM_THREADS=1"):
        assert text in heading.splitlines()[0]


def test_clblast_s_iamax_is_given_the_call_s_offset_and_not_the_guard_zone():
    log = "".join(f"blastrace bench -f iamax -r {letter} -n 40 --incx 1\n" for letter in "sd")
    assert "2 passed" in cli("replay", "-", "--verify", "--backend", "clblast", input=log).stdout
