"""cuBLAS's entry points: on a stand-in of our own, and on the real library where there is a GPU."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from devices.recording import HERE, captured, line_of, real_cublas, replayed, reproduced, trace_of
from support import cli, python

PROGRAM = HERE / "cublas_program.py"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-in")
    driver, library = folder / "libcuda.so.1", folder / "libcublas.so.13"
    shared = ["cc", "-O1", "-shared", "-fPIC", "-o"]
    subprocess.run([*shared, driver, f"-Wl,-soname,{driver.name}", HERE / "stand_in_cuda.c"], check=True)
    subprocess.run([*shared, library, HERE / "stand_in_cublas.c", driver, "-lm"], check=True)
    return library


@pytest.fixture
def stand_in(built, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(built.parent))
    return built


@pytest.fixture(params=["stand-in", "real"])
def library(request):
    if request.param == "stand-in":
        return request.getfixturevalue("stand_in")
    return real_cublas() or pytest.skip("it needs an NVIDIA GPU and cuBLAS")


def program(library, scenario):
    return sys.executable, PROGRAM, library, scenario


def checked(library, scenario, fault="", status=0):
    run = cli("check", "-o", ".", "--", *program(library, scenario), env={"FAULT": fault})
    assert run.returncode == status, run.stdout + run.stderr
    return run.stdout


def test_each_form_is_logged_once_and_verifies_with_and_without_a_gpu(library):
    captured(*program(library, "forms"))
    usual = "f32_r,0,0,0,precision=full"
    assert trace_of() == [
        "sgemm,N,N,5,4,3,2,b0,5,b1,3,-1,b2,5,precision=full",
        "sgemm,T,N,3,2,4,1,b0,4,b1,4,0,b2,3,precision=full",
        "sgemm_batched,N,T,2,3,4,1,b0,2,b1,3,1,b2,2,2,precision=full",
        "gemm_strided_batched_ex,N,N,4,2,3,1,b0,f32_r,4,20,b1,f32_r,4,20,0,b2,f32_r,4,20,b2,f32_r,4,20,3,"
        f"{usual},algorithm=default",
        *(
            f"gemm_ex,T,N,48,32,256,1,b0,{t}_r,256,b1,{t}_r,256,0,b2,{t}_r,48,b2,{t}_r,48,{usual},sums={t},algorithm=default"
            for t in ("f16", "bf16")
        ),
        "sdot,4,b0,2,b1,-1",
        "isamax,9,b0,1",
        "sgemm,N,N,5,4,3,3,b0,5,b1,3,0.5,b2,5,precision=full",
        "sdot,4,b0,1,b1,1",
    ]
    for options in ((), ("--backend", "recorded")):
        report = replayed(*options)
        assert [(each["recorded"], each["status"]) for each in report["results"]] == [("passed", "passed")] * 10
        assert report["weak"] == report["in_part"] == 0


def test_fused_steps_are_logged_and_judged(library):
    captured(*program(library, "fused"))
    steps = [[field for field in line.split(",") if field.startswith(("epi", "sca"))] for line in trace_of()]
    assert steps == [["epilogue=bias"], ["epilogue=bias+relu"], ["epilogue=bias+gelu"], ["scales=a+b"], []]
    assert [each["recorded"] for each in replayed()["results"]] == ["passed"] * 5
    assert replayed()["left_out"] == {"a run here": 1}
    on_itself, on_host = replayed("--backend", "recorded"), replayed("--backend", "host")
    assert (on_itself["passed"], on_itself["in_part"]) == (5, 0)
    assert (on_host["passed"], on_host["left_out"]) == (2, {"epilogue bias": 1})


def test_a_text_log_replays_with_its_terms(library):
    cli("run", "--layer", "trace", "--", *program(library, "fused"), env={"BLASTRACE_LOG_PATH": "c.btrace"})
    report = replayed("--backend", library)
    assert (report["passed"], report["in_part"]) == (5, 0)


def test_tf32_is_allowed_where_it_was_asked_for_and_counted(library):
    said = checked(library, "tf32")
    assert "2 of 2 calls were judged, and were right." in said
    assert "1 of the calls were allowed to run below their types' precision: 1 with tf32 inputs." in said
    assert "1 with tf32 inputs" in cli("run", "--", *program(library, "tf32")).stderr


def test_the_variable_that_forbids_tf32_counts(library):
    run = cli("run", "--", *program(library, "tf32"), env={"NVIDIA_TF32_OVERRIDE": 0})
    assert ("2 BLAS calls" in run.stderr, "tf32" in run.stderr) == (True, False)


@pytest.mark.parametrize("generation", [7, 9])
def test_an_algorithm_for_tensor_cores_lowers_the_precision_only_before_ampere(stand_in, generation):
    run = cli("run", "--", *program(stand_in, "as_cupy"), env={"GENERATION": generation})
    assert ("1 BLAS call" in run.stderr, "f16 inputs" in run.stderr) == (True, generation == 7)


def test_what_is_not_modelled_is_not_judged(library):
    said = checked(library, "unmodelled")
    for text in ("1 of 2 calls", "1 not judged: ", "Unseen (extension)"):
        assert text in said


def test_a_call_in_a_graph_is_logged_and_left_alone(library):
    captured(*program(library, "graph"))
    report = replayed("--backend", "host")
    assert [each["status"] for each in report["results"]] == ["passed", "skipped"]
    assert ("CUDA graph" in report["results"][1]["reason"], report["unseen"][0]["kind"]) == (True, "graph")


def test_bad_arguments_get_the_librarys_own_status(library):
    lines = captured(*program(library, "bad")).stdout.splitlines()
    assert [line for line in lines if line.isdecimal()] == ["1", "7", "7", "7"]  # the real one complains too
    results = replayed("--backend", "host")["results"]
    assert [each["status"] for each in results] == ["skipped"] * 4 + ["passed"]
    assert "CUBLAS_STATUS_NOT_INITIALIZED" in results[0]["reason"]


def test_numerics_stop_at_the_line_that_overflows(library):
    run = cli("run", "--", *program(library, "overflow"), env={"BLASTRACE_CHECK_NUMERICS": 12})
    assert run.returncode != 0
    assert f"call 2, sgemm at {line_of('# the product', PROGRAM)}, made abnormal values in output c" in run.stderr


def test_a_golden_notices_tf32(stand_in):
    assert cli("golden", "g.csv", "--update", "--", *program(stand_in, "only_tf32")).returncode == 0
    assert cli("golden", "g.csv", "--", *program(stand_in, "only_tf32")).returncode == 0
    run = cli("golden", "g.csv", "--", *program(stand_in, "only_tf32"), env={"NVIDIA_TF32_OVERRIDE": 0})
    assert (run.returncode, "precision tf32 -> full" in run.stdout) == (1, True)


def test_logging_takes_the_devices_time_and_never_waits(stand_in):
    run = cli(
        "run", "--layer", "trace,events", "--", *program(stand_in, "waits"), env={"BLASTRACE_LOG_EVENTS_PATH": "e"}
    )
    assert run.stdout.split()[-1] == "0"
    assert json.loads(Path("e").read_text())["device_seconds"] == pytest.approx(0.002)


def test_a_failed_copy_costs_only_the_operands(stand_in, monkeypatch):
    monkeypatch.setenv("COPIES_FAIL", "1")
    assert captured(*program(stand_in, "tf32")).stderr.count("could not be copied") == 1
    assert len(trace_of()) == 2
    assert replayed("--backend", "host", status=2)["skipped"] == 2


@pytest.mark.parametrize(
    ("scenario", "fault", "words"),
    [
        ("tf32", "tf32", "the inputs were rounded to TF32"),
        pytest.param("only_tf32", "bfloat16", "the inputs were rounded to bfloat16", marks=pytest.mark.long),
        pytest.param("half", "last term", "terms are missing from the sum: 1 of 256", marks=pytest.mark.long),
        ("fused", "bias", "Call 1, gemm_ex f32_r TN"),
        pytest.param("fused", "scale", "Call 4, gemm_ex f8_r/bf16_r/f32_r TN", marks=pytest.mark.long),
    ],
)
def test_a_planted_fault_is_found_and_reproduced(stand_in, monkeypatch, scenario, fault, words):
    said = checked(stand_in, scenario, fault, status=1)
    assert (words in said, f"called at {PROGRAM}:" in said, "Reduced to" in said) == (True, True, True), said
    assert reproduced(stand_in).returncode == python("reproduce.py").returncode == 0
    monkeypatch.setenv("FAULT", fault)
    assert reproduced(stand_in).returncode == python("reproduce.py").returncode == 1


def test_selftest_and_bench_find_the_library_by_name(stand_in, tmp_path):
    (wheel := tmp_path / "nvidia/cu13/lib").mkdir(parents=True)
    (wheel / stand_in.name).symlink_to(stand_in)
    beside = {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    options = ("--backend", "cublas", "--quick", "--routines", "sgemm,sgemm_batched,sdot")
    right, wrong = (cli("selftest", *options, env=beside | {"FAULT": fault}) for fault in ("", "last term"))
    assert (right.returncode, wrong.returncode, str(wheel) in right.stdout) == (0, 1, True), right.stdout
    assert cli("bench", "--backend", "cublas", "-f", "gemm", "-r", "s", "-m", 9, "-v", 1, env=beside).returncode == 0


@pytest.mark.skipif(real_cublas() is not None, reason="there is a GPU")
def test_without_a_gpu_the_backend_says_so():
    run = cli("bench", "--backend", "cublas", "-f", "gemm", "-r", "s")
    assert (run.returncode, "needs an NVIDIA GPU" in run.stderr) == (3, True)
