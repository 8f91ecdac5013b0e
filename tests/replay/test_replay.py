import json

import pytest
from support import REFERENCE_BLAS, ROOT, SHARED, cli, make_call, python

from blastrace.operands.memory import compacted, overlap
from blastrace.routines import Ref

LOG = """\
rocblas_create_handle,atomics_allowed
rocblas_daxpy,5,2,0x1000,1,0x1000,1,atomics_allowed
rocblas_dgemm,N,N,4,4,4,1,0x1000,3,0x2000,4,0,0x3000,4,atomics_allowed
rocblas_strtri,U,N,4,0x1000,4,0x2000,4,atomics_allowed
./rocblas-bench -f gemm -r d -m 900000 -n 900000 -k 900000 --lda 900000 --ldb 900000 --ldc 900000 --alpha 1 --beta 0
rocblas_daxpy,5,2,0x1000,1,0x1008,1,atomics_allowed
- { rocblas_function: "rocblas_dscal", N: 3, incx: 1, call_count: 9 }
rocblas_daxpy,5,2,0x5000,1,0x6000,1,atomics_allowed
"""


def replayed(*options, log=LOG):
    run = cli("replay", "-", "--json", "--backend", REFERENCE_BLAS, *options, input=log)
    return run, json.loads(run.stdout)


def test_what_cannot_run_is_skipped_with_its_reason():
    run, report = replayed("--verify")
    assert (run.returncode, report["calls"], report["passed"], report["first_failure"]) == (0, 7, 3, None)
    reasons = [result["reason"] for result in report["results"] if result["status"] == "skipped"]
    for reason, cause in zip(reasons, ["lda = 3", "no such routine", "too large", "y overlaps x"], strict=True):
        assert cause in reason
    assert run.stderr.count("does not hold alpha") == 1


@pytest.mark.parametrize(
    ("options", "numbers"),
    [(["--calls", "1,5-6"], [1, 5, 6]), (["--routines", "ax*"], [1, 5, 7]), (["--unique", "--routines", "daxpy"], [1])],
)
def test_choosing_calls(options, numbers):
    assert [result["index"] for result in replayed(*options)[1]["results"]] == numbers


def test_a_timeline_lays_the_calls_end_to_end(tmp_path):
    replayed("--timeline", tmp_path / "t.json")
    slices = [event for event in json.loads((tmp_path / "t.json").read_text())["traceEvents"] if event["ph"] == "X"]
    assert [event["name"] for event in slices] == ["daxpy n=5", "dscal n=3", "daxpy n=5"]
    assert slices[1]["ts"] == pytest.approx(slices[0]["dur"])


def test_replaying_never_overwrites_the_trace(tmp_path):
    (log := tmp_path / "t.csv").write_text(LOG)
    run = cli(
        "replay", log, "--calls", 7, "--layer", "trace,internal", env={"BLASTRACE_LAYER": 1, "BLASTRACE_LOG_PATH": log}
    )
    assert log.read_text() == LOG
    assert run.stderr.startswith("blastrace_daxpy,5,2,b0,1,b1,1,atomics_allowed\nblastrace_internal,")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["replay", "missing"], 2, "cannot read missing"),
        (["replay", "/bin/sh"], 2, "binary"),
        (["replay", "pyproject.toml"], 2, "no BLAS call"),
        (["replay", "golden/solver.csv", "--calls", "0-3"], 2, "not a number from 1"),
        (["replay", "golden/solver.csv", "--max-gflop", "0"], 2, "every call was skipped"),
        (["replay", "golden/solver.csv", "--backend", "mkl"], 2, "--backend must be"),
        (["replay", "golden/solver.csv", "--device", "abacus"], 2, "matches no device"),
        (["bench", "-f", "gemv", "-m", "9", "--lda", "3"], 2, "lda = 3"),
        (["bench", "-f", "gemm", "--colour", "red"], 2, "--colour"),
    ],
)
def test_mistakes_get_one_clear_error(arguments, status, message):
    run = cli(*arguments, cwd=ROOT)
    assert (run.returncode, message in run.stderr, "Traceback" in run.stderr) == (status, True, False)


def test_bench_prints_rocblas_bench_s_csv():
    run = cli(
        "bench", "-f", "gemm", "-r", "d", "-m", 30, "-n", 20, "-k", 10, "--transposeB", "T", "--beta", -1, "-v", 1
    )
    header, row = run.stdout.splitlines()
    assert header == "transA,transB,M,N,K,alpha,lda,beta,ldb,ldc,cold_iters,hot_iters,rocblas-Gflops,us"
    given, cold, hot, gflops, microseconds = row.split(", ")
    assert (run.returncode, given, cold, hot) == (0, "N,T,30,20,10,1,128,-1,128,128", "2", "10")
    assert float(gflops) * float(microseconds) == pytest.approx(12, rel=1e-4)


def test_far_apart_operands_need_little_memory_and_keep_their_alignment():
    call, sizes = compacted(make_call("saxpy", n=4, incx=1, incy=1).changed(x=Ref(7, 3), y=Ref(7, 2**40 + 5)))
    assert (call.args["x"].offset % 64, call.args["y"].offset % 64, len(sizes)) == (3, 5, 1)
    assert sizes[0] < 2000


def test_interleaved_operands_do_not_overlap():
    call = make_call("sswap", n=4, incx=2, incy=2)
    assert overlap(call.changed(x=Ref(0), y=Ref(0, 1))) is None
    assert "overlaps" in overlap(call.changed(x=Ref(0), y=Ref(0, 2)))


def test_the_demo_s_solver_replays_and_matches_its_golden(tmp_path):
    python(ROOT / "examples/solver.py", env={"BLASTRACE_LAYER": 1, "BLASTRACE_LOG_PATH": tmp_path / "t"})
    assert "58 passed" in cli("replay", "--verify", tmp_path / "t").stdout
    assert cli("diff", ROOT / "golden/solver.csv", tmp_path / "t").returncode == 0


def test_selftest_passes():
    run = cli("selftest", "--quick")
    assert run.returncode == 0, run.stdout
    assert run.stdout.endswith(" passed, 0 failed, 0 skipped\n")


@pytest.mark.skipif(not SHARED.exists(), reason="the public logs are not beside the checkout")
def test_a_real_log_replays():
    run = cli("replay", "--verify", "--json", SHARED / "logs/rocblas-trace/llamacpp-layer3.log")
    assert (run.returncode, json.loads(run.stdout)["passed"]) == (0, 3)
