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
