"""The benchmark reports what it measured, and never times a wrong result."""

import json
import re

import pytest
from support import ROOT, engine, python

from blastrace.backends.opencl import OpenCL


def test_a_log_becomes_a_row_of_its_distinct_shapes(tmp_path):
    log, output = tmp_path / "calls.log", tmp_path / "results.json"
    log.write_text("".join(f"./rocblas-bench -f gemm -r f32_r -m {m} -n 40 -k 30\n" for m in (50, 60, 50)))
    options = ["--rows", "shapes", "--log", log, "--clblast-seconds", 0, "--json", output]
    done = python("-m", "benchmarks.blas", *options, cwd=ROOT)
    assert done.returncode == 0, done.stderr
    (row,) = json.loads(output.read_text())["rows"]
    assert [call["call"] for call in row["calls"]] == ["sgemm NN 50x40x30", "sgemm NN 60x40x30"]
    first, second = (call["seconds"]["peer"] / call["seconds"]["blastrace"] for call in row["calls"])
    assert f"| shapes of calls.log | 2 | {min(first, second):.2f}, mean {(first * second) ** 0.5:.2f} |" in done.stdout


def test_a_batch_that_is_looped_in_c_agrees_with_ours(tmp_path):
    (tmp_path / "batch.log").write_text(
        "./rocblas-bench -f gemm_strided_batched -r f64_r -m 9 -n 8 -k 7 --batch_count 5\n"
    )
    options = ["--rows", "shapes", "--log", tmp_path / "batch.log", "--clblast-seconds", 0]
    done = python("-m", "benchmarks.blas", *options, cwd=ROOT)
    assert done.returncode == 0, done.stderr
    assert re.search(r"9x8x7 \*5 +[\d.]+ +blastrace .* peer", done.stderr)


class Careless(OpenCL):
    def load(self, call, memory):
        return super().load(call.changed(alpha=call.args["alpha"] * 1.001), memory)


@pytest.mark.parametrize("with_peer", [True, False])
def test_a_wrong_result_gets_no_time(monkeypatch, with_peer):
    monkeypatch.syspath_prepend(ROOT)
    monkeypatch.setenv("OPENBLAS_THREAD_TIMEOUT", "20")  # the import would leave it set
    from benchmarks.blas.measure import CLBLAST, OURS, PEER, measure
    from benchmarks.blas.rows import call

    backends = {OURS: Careless(engine()), CLBLAST: OpenCL(engine())} | ({PEER: OpenCL(engine())} if with_peer else {})
    product = call("sgemm", m=50, n=40, k=30)
    seconds = measure({name: (backend, product) for name, backend in backends.items()})
    assert ("differs from the peer's" if with_peer else "wrong") in seconds[OURS]
    assert seconds[CLBLAST] > 0


def test_logged_half_products_are_compared_bare_and_summed_in_fp32(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(ROOT)
    monkeypatch.setenv("OPENBLAS_THREAD_TIMEOUT", "20")
    from benchmarks.blas.rows import halves_row, label

    lines = [f"./rocblas-bench -f gemm -r {letter} -m 50 -n 40 -k 30 --alpha 15360\n" for letter in "hsh"]
    (tmp_path / "bench.log").write_text("".join(lines))
    (tmp_path / "fused.csv").write_text(
        "blastrace_gemm_ex,T,N,32,16,64,1,b0,bf16_r,64,b1,bf16_r,64,0,b2,bf16_r,32,b2,bf16_r,32,f32_r,0,0,0,"
        "epilogue=bias,atomics_not_allowed\n"
    )
    calls = halves_row(tmp_path, gpu=True).calls
    assert [label(call) for call in calls] == ["gemm_ex f16_r NN 50x40x30", "gemm_ex bf16_r TN 32x16x64"]
    assert {(call.args["alpha"], call.precision.compute, call.mode.terms) for call in calls} == {(1, "f32_r", None)}
