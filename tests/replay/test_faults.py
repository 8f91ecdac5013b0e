"""Planted faults are found at the right call, and reduced."""

import json
import platform
import subprocess
import sys

import numpy as np
import pytest
from support import OPENBLAS, REFERENCE_BLAS, ROOT, cli, handle_with, python

import blastrace
from blastrace import blas
from blastrace.formats import read_log
from blastrace.formats.capture.writer import CaptureWriter, FileRecords
from blastrace.routines.defaults import placed


@pytest.fixture(scope="module")
def faulty(built):
    return built("faulty")


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    """Call 5 is the only gemv large enough to go wrong."""
    path = tmp_path_factory.mktemp("capture") / "c.btrace"
    a, x, y = (np.random.default_rng(size).random(size) for size in (40 * 30, 30, 80))
    with handle_with() as h, blastrace.tracing("capture", capture_path=path):
        blas.scal(h, 30, 2, x, 1)
        blas.scal(h, 30, 7, x, 1)
        blas.gemv(h, "N", 4, 30, 1, a, 40, x, 1, 0, y, 2)
        blas.scal(h, 30, 3, x, 1)
        blas.gemv(h, "N", 37, 30, 1.5, a, 40, x, 1, 0.5, y, 2)
        blas.scal(h, 30, 4, x, 1)
    return path


FAULTS = {
    "element": ([], "y[4]: got"),
    "padding": ([], "wrote outside its output, at offset 1 from the start of y"),
    "flaky": (["--repeat", 3], "y changed between run 1 and run 3"),
    "history": ([], "y[0]: got"),
    "crash": ([], "SIGSEGV"),
    "hang": (["--timeout", 2], "hung"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_found_at_its_call_and_the_rest_go_on(capture, faulty, fault):
    options, reason = FAULTS[fault]
    run = cli("replay", capture, "--verify", "--json", "--backend", faulty, *options, env={"FAULT": fault})
    report = json.loads(run.stdout)
    assert (run.returncode, report["calls"], report["passed"], report["failed"]) == (1, 6, 5, 1)
    failure = report["first_failure"]
    assert (failure["index"], failure["routine"], failure["recorded"]) == (5, "gemv", "passed")
    assert reason in failure["reason"]
    assert f"library: recorded with blastrace, here {faulty}" in failure["context"]


@pytest.mark.parametrize(
    ("fault", "names"), [("element", ["dgemv"]), ("history", ["dscal", "dgemv"]), ("flaky", ["dgemv"])]
)
def test_reduce_keeps_only_what_the_fault_needs(capture, faulty, tmp_path, fault, names):
    assert cli("reduce", capture, "-o", tmp_path, "--backend", faulty, env={"FAULT": fault}).returncode == 0
    calls = [record.call for record in read_log(tmp_path / "reproducer.btrace")]
    assert [call.name for call in calls] == names
    assert [calls[-1].args[name] for name in ("m", "n", "lda", "incy")] == [5, 1, 5, 1]
    assert python(tmp_path / "reproduce.py", env={"FAULT": fault}).returncode == 1
    assert python(tmp_path / "reproduce.py").stdout.splitlines() == [f"{name}: passed" for name in names]
    assert "## blastrace info" in (tmp_path / "report.md").read_text()


def test_there_may_be_nothing_to_reduce(capture, faulty, tmp_path):
    run = cli("reduce", capture, "-o", tmp_path / "out", "--backend", faulty)
    assert (run.returncode, "nothing to reduce" in run.stderr, (tmp_path / "out").exists()) == (2, True, False)


def test_a_wrong_recorded_output_is_a_finding_and_is_cut_out_unshrunk(capture, tmp_path):
    call = placed(next(iter(read_log(capture))).call.changed(n=100))
    with (tmp_path / "c").open("wb") as file:
        writer = CaptureWriter(FileRecords(file.fileno()), {"host": "far\x1b[2Jaway"})
        writer.start()
        for number, factor in ((1, 2), (2, 2.001)):
            writer.write_call(number, call, {"x": np.arange(100.0)}, "app.py:3", {"device": "Hainan```"})
            writer.write_return(number, {"x": np.arange(100.0) * factor}, "ok", None)
    run = cli("replay", tmp_path / "c", "--verify", "--backend", REFERENCE_BLAS)
    assert run.returncode == 1
    for text in ("recorded output is wrong: x[", "output here is right", "recorded with Hainan", "call 2, scal"):
        assert text in run.stdout
    assert "\x1b" not in run.stdout
    assert "unshrunk" in cli("reduce", tmp_path / "c", "-o", tmp_path, "--backend", REFERENCE_BLAS).stdout
    assert [record.call.args["n"] for record in read_log(tmp_path / "reproducer.btrace")] == [100]
    script = python(tmp_path / "reproduce.py")
    assert (script.returncode, script.stdout.startswith("dscal, as recorded: failed")) == (1, True)
    assert "\n````\n" in (tmp_path / "report.md").read_text()


def test_a_wrong_kernel_fails_at_its_call(altered):
    spoiled = "#if DOUBLE\n#define scalar(value, cell) (scalar(value, cell) * 1.000001)\n#endif\n"
    folder = altered("kernels/cl/common.cl", spoiled)
    lines = [f"blastrace_{letter}axpy,100,1.5,b0,1,b1,1,atomics_not_allowed\n" for letter in "ssds"]
    run = cli("replay", "-", "--verify", "--json", input="".join(lines), cwd=folder)
    report = json.loads(run.stdout)
    assert (run.returncode, report["passed"], report["first_failure"]["index"]) == (1, 3, 3)


def test_the_leftover_nans_of_the_docs(tmp_path):
    path = tmp_path / "nans.btrace"
    python(ROOT / "examples/leftover_nans.py", env={"BLASTRACE_LAYER": "capture", "BLASTRACE_CAPTURE_PATH": path})
    for backend in ("opencl", REFERENCE_BLAS):
        assert "6 passed" in cli("replay", path, "--verify", "--backend", backend).stdout
    report = json.loads(cli("replay", path, "--verify", "--json", "--backend", "clblast").stdout)
    assert (report["failed"], report["first_failure"]["index"]) == (1, 3)
    assert cli("reduce", path, "-o", tmp_path, "--backend", "clblast").returncode == 0
    (record,) = read_log(tmp_path / "reproducer.btrace")
    assert (record.call.name, record.call.args["m"], record.call.args["n"]) == ("cgemv", 1, 1)


def test_selftest_gives_a_bench_line_that_fails_too(faulty):
    run = cli("selftest", "--quick", "--routines", "dgemv", "--backend", faulty)  # it ignores transposes
    assert run.returncode == 1
    line = next(line for line in run.stdout.splitlines() if "blastrace bench" in line and "A T" in line)
    assert cli(*line.split()[1:]).returncode == 1


def test_selftest_raises_no_false_alarm_on_openblas():
    run = cli("selftest", "--quick", "--backend", OPENBLAS)
    assert int(run.stdout.splitlines()[-1].partition(" passed")[0]) > 3000
    # Its dsdot and sdsdot work in fp32, and scasum in version 0.3.21 drops elements under AVX-512.
    failing = {
        line.split()[3].partition("_")[0] + " " + line.split()[5]
        for line in run.stdout.splitlines()
        if "bench -f" in line
    }
    assert failing <= {"dsdot f32_r", "sdsdot f32_r", "asum f32_c"}


MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]


@pytest.mark.parametrize("mode", ["split", "each"])
def test_mpi_ranks_make_one_report(capture, faulty, mode):
    command = [
        sys.executable,
        "-m",
        "blastrace",
        "replay",
        capture,
        "--verify",
        "--json",
        "--mpi",
        mode,
        "--backend",
        faulty,
    ]
    ranks = ["-n", "1", "-x", "FAULT=element", *command, ":", "-n", "1", *command]
    run = subprocess.run([*MPIRUN, *ranks], capture_output=True, text=True, timeout=300)
    report = json.loads(run.stdout)
    assert (run.returncode, report["calls"], report["failed"], report["first_failure"]["index"]) == (1, 6, 1, 5)
    assert report["first_failure"]["reason"].startswith(f"rank 0 on {platform.node()}, {faulty}: ")
    assert ("passed on 1 other" in report["first_failure"]["reason"]) == (mode == "each")
    assert ("rank 1" in report["results"][1]["runner"]) == (mode == "split")
