"""The default rule, `host`, `recorded`, and several backends side by side."""

import json
import os

import numpy as np
import pytest
from support import REFERENCE_BLAS, cli, make_call, python

from blastrace.formats.capture.writer import CaptureWriter, FileRecords
from blastrace.routines.defaults import placed
from blastrace.verify import judge

LOG = "".join(f"blastrace_{letter}axpy,9,2,b0,1,b1,1,atomics_not_allowed\n" for letter in "sd")
GEMV = "blastrace_dgemv,N,9,4,1,b0,9,b1,1,0,b2,1,atomics_not_allowed\n"
X = np.arange(1.0, 9.0)


def capture(path, *machines, factor=2):
    """A dscal by 2 for each machine."""
    call = placed(make_call("dscal", n=8, incx=1, alpha=2))
    with path.open("wb") as file:
        writer = CaptureWriter(FileRecords(file.fileno()), {})
        writer.start()
        for number, machine in enumerate(machines, 1):
            writer.write_call(number, call, {"x": X}, "app.py:3", {key: str(value) for key, value in machine.items()})
            writer.write_return(number, {"x": X * factor}, "ok", None)
    return path


@pytest.fixture(params=["no device", "broken pyopencl"])
def without_opencl(request, tmp_path):
    """Variables under which OpenCL cannot be had."""
    texts = {
        "no device": ("sitecustomize.py", "import pyopencl; pyopencl.get_platforms = list"),
        "broken pyopencl": ("pyopencl.py", "raise OSError('libOpenCL.so.1 is missing')"),
    }
    name, text = texts[request.param]
    (folder := tmp_path / "first_on_the_path").mkdir()
    (folder / name).write_text(text)
    return {"PYTHONPATH": os.pathsep.join([str(folder), *filter(None, [os.environ.get("PYTHONPATH")])])}


def test_replay_and_reduce_fall_back_to_host(without_opencl, tmp_path):
    run = cli("replay", "-", "--verify", input=LOG, env=without_opencl)
    assert (run.returncode, "2 passed" in run.stdout, run.stderr.count("backend host")) == (0, True, 1)
    wrong = capture(tmp_path / "wrong", {}, factor=3)
    assert cli("reduce", wrong, "-o", tmp_path, env=without_opencl).returncode == 0
    assert "--backend host" in (tmp_path / "report.md").read_text()
    script = python(tmp_path / "reproduce.py", env=without_opencl)
    assert (script.returncode, script.stdout.splitlines()[1]) == (1, "dscal: passed")


def test_what_asks_for_opencl_exits_with_3_and_what_asks_for_host_works(without_opencl):
    bench, selftest = ["bench", "-f", "dot", "-v", 1], ["selftest", "--quick", "--routines", "ddot"]
    named = [["replay", "-", "--backend", "opencl"], ["replay", "-", "--device", "0"]]
    for command in (bench, selftest, ["tune"], ["info"], ["cache", "fill"], *named):
        assert cli(*command, input=LOG, env=without_opencl).returncode == 3, command
    assert cli("replay", "-", input=LOG, env=without_opencl | {"BLASTRACE_DEVICE": "0"}).returncode == 3
    for command in (bench, selftest):
        assert cli(*command, "--backend", "host", env=without_opencl).returncode == 0, command


def test_a_routine_that_the_device_lacks_runs_on_host(altered):
    folder = altered("kernels/runtime/device.py", "\nDevice.has_fp64 = property(lambda _: False, lambda *_: None)\n")
    run = cli("replay", "-", "--verify", "--json", input=LOG * 2, cwd=folder)
    results = json.loads(run.stdout)["results"]
    assert [result["status"] for result in results] == ["passed"] * 4
    assert ["blas" in result["runner"].rpartition("/")[2] for result in results] == [False, True] * 2
    assert run.stderr.count("daxpy needs fp64") == 1
    assert "1 skipped" in cli("replay", "-", "--backend", "opencl", input=LOG, cwd=folder).stdout


def test_backends_side_by_side(built):
    faulty = built("faulty")
    command = ["replay", "-", "--verify", "--backend", "host", "--backend", faulty]
    options = {"input": LOG + GEMV, "env": {"FAULT": "element"}}
    run = cli(*command, "--json", **options)
    report = json.loads(run.stdout)
    assert (run.returncode, report["calls"], report["passed"], report["failed"]) == (1, 3, 2, 1)
    assert [(each["backend"], each["passed"], each["skipped"]) for each in report["backends"]] == [
        ("host", 3, 0),
        (str(faulty), 0, 2),
    ]
    assert [each["status"] for each in report["first_failure"]["backends"]] == ["passed", "failed"]
    assert report["first_failure"]["reason"].startswith(f"on {faulty}: y[4]: got")
    row = next(line for line in cli(*command, **options).stdout.splitlines() if "dgemv" in line)
    assert row.split()[-3::2] == ["ok", "FAILED"]


@pytest.fixture(scope="module")
def posing(built):
    return built("settings")


def replayed(path, *options, **variables):
    run = cli("replay", path, "--verify", "--json", *options, env=variables)
    return [result["status"] for result in json.loads(run.stdout)["results"]], run


def test_recorded_gives_each_call_its_library_kernel_and_threads(posing, tmp_path):
    odd = {"library": posing, "kernel": "Odd", "threads": 7}
    machines = [
        odd,
        odd | {"threads": 2},
        {"library": REFERENCE_BLAS},
        {"library": "blastrace", "device": "Hainan"},
        odd | {"OPENBLAS_CORETYPE": "Odd"},
        odd | {"kernel": "Plain", "SMUGGLED": 1},
    ]
    path = capture(tmp_path / "c", *machines)
    statuses, run = replayed(path, "--backend", "recorded", OPENBLAS_CORETYPE="Odd")
    assert statuses == ["failed", "passed", "passed", "passed", "failed", "passed"]
    assert f"loading {posing}" in run.stderr
    assert [line for line in run.stderr.splitlines() if "cannot be had" in line and "Hainan" not in line] == []
    assert "the recorded device, Hainan, cannot be had" in run.stderr
    context = json.loads(run.stdout)["first_failure"]["context"]
    assert "called at app.py:3" in context
    assert f"ran here on {posing}, OpenBLAS 9.9, kernel Odd, threads 7, OPENBLAS_CORETYPE=Odd" in context


@pytest.mark.parametrize("variables", [{}, {"OPENBLAS_CORETYPE": "Future"}])
def test_a_kernel_that_this_processor_cannot_run_is_a_note_and_no_finding(posing, tmp_path, variables):
    path = capture(tmp_path / "c", {"library": posing, "kernel": "Future", **variables})
    statuses, run = replayed(path, "--backend", "recorded")
    assert statuses == ["passed"]
    assert "the recorded kernel, Future, cannot be had here, where it is Plain" in run.stderr


def test_only_recorded_loads_a_library_that_a_log_names(tmp_path):
    path = capture(tmp_path / "c", {"library": tmp_path / "gone.so"})
    assert replayed(path)[0] == replayed(path, "--backend", "host")[0] == ["passed"]
    for log, message in ((path, "gone.so, which is not on this machine"), ("-", "this log names none")):
        run = cli("replay", log, "--backend", "recorded", input=LOG)
        assert (run.returncode, message in run.stderr) == (2, True)


def test_a_reproducer_keeps_the_recorded_settings(posing, tmp_path):
    path = capture(tmp_path / "c", {"library": REFERENCE_BLAS}, {"library": posing, "kernel": "Odd", "threads": 7})
    assert cli("reduce", path, "-o", tmp_path, "--backend", "recorded").returncode == 0
    script = python(tmp_path / "reproduce.py")
    assert (script.returncode, script.stdout.startswith("dscal: failed")) == (1, True)
    assert replayed(tmp_path / "reproducer.btrace", "--backend", "recorded")[0] == ["failed"]
    assert "OpenBLAS 9.9, kernel Odd, threads 7" in (tmp_path / "report.md").read_text()


def test_a_call_that_was_not_judged_ran_and_did_not_pass():
    assert "2 calls: 2 ran, 0 failed" in cli("replay", "-", "--backend", "host", input=LOG).stdout


def test_what_the_recording_missed_is_shown(built, tmp_path):
    log = f"{GEMV}# blastrace unseen: gpu: cuBLAS was loaded\n"
    shown = "Unseen (gpu): cuBLAS was loaded"
    *_, note, last = cli("replay", "-", "--verify", "--backend", "host", input=log).stdout.splitlines()
    assert (note, last.endswith("unseen: gpu.")) == (shown, True)
    report = json.loads(cli("replay", "-", "--json", "--backend", "host", input=log).stdout)
    assert report["unseen"] == [{"kind": "gpu", "text": "cuBLAS was loaded"}]
    assert shown in cli("tune", "-", input=log).stdout
    run = cli("reduce", "-", "-o", tmp_path, "--backend", built("faulty"), input=log, env={"FAULT": "element"})
    assert shown in run.stdout
    assert shown in (tmp_path / "report.md").read_text()


def test_a_fault_in_numpy_s_blas_does_not_reach_the_reference(monkeypatch):
    """Or `host` would agree with itself, and every other backend would be blamed."""
    call = make_call("dgemm", tight=True, transa="N", transb="N", m=2, n=2, k=2, alpha=1, beta=0)
    before = {"a": np.array([[1.0, 2, 3, 4]]), "b": np.array([[5.0, 6, 7, 8]])}
    right, fault = np.array([[23.0, 34, 31, 46]]), np.array([[0, 0, 0, 1e-9]])
    matmul = np.matmul
    monkeypatch.setattr(np, "matmul", lambda a, b: matmul(a, b) + fault.reshape(2, 2))
    assert judge(call, before, {"c": right}) is None
    assert judge(call, before, {"c": right + fault}).element == "C[1, 1]"
