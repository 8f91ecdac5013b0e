"""Tuning files, and the search that writes them."""

import json
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
from support import ROOT, check, cli, engine, handle_with, make_call

import blastrace
from blastrace.backends.opencl import OpenCL
from blastrace.formats import Record
from blastrace.kernels.gemm import cpu as gemm_cpu
from blastrace.kernels.gemm import tuning
from blastrace.kernels.runtime import build
from blastrace.tune import search as tune

EXAMPLE = {"name": "Example CPU", "driver": "1.0", "is_gpu": False, "vector_bytes": 16, "hides_avx512": False}
GOLDEN = (ROOT / "golden" / "tuning-v1.json").read_text()
CALL = make_call("sgemm", transa="T", transb="N", m=140, n=50, k=600, alpha=2)


@pytest.fixture(autouse=True)
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    tuning.saved.cache_clear()
    path = tuning.path_for(engine(**EXAMPLE).device)
    path.parent.mkdir(parents=True)
    yield path
    tuning.saved.cache_clear()


def internal_lines(tmp_path, k=600):
    """Of a product like CALL, whose result is checked."""
    a, b, c = np.ones(k * 140, np.float32), np.ones(k * 50, np.float32), np.zeros(140 * 50, np.float32)
    with handle_with(**EXAMPLE) as handle, blastrace.tracing("internal", trace_path=tmp_path / "log"):
        blastrace.blas.gemm(handle, "T", "N", 140, 50, k, 1, a, k, b, k, 0, c, 140)
    assert (c == k).all()
    return (tmp_path / "log").read_text()


def test_a_version_1_file_is_used_for_its_shapes_and_shown(path, tmp_path):
    path.write_text(GOLDEN)
    lines = internal_lines(tmp_path)
    assert "blastrace_internal,tuned,problem=gemm_cpu f32_r TN 128x64x512 x1,vector_bytes=16,vectors=3" in lines
    assert "VECTORS=3,COLUMNS=8,DEPTH=128" in lines
    assert "tuned" not in internal_lines(tmp_path, k=100)
    check(CALL, **EXAMPLE)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (GOLDEN.replace('"1.0"', '"0.9"'), "it is for driver '0.9', not '1.0'"),
        (GOLDEN.replace('"version": 1', '"version": 2'), "it is for version 2"),
        (GOLDEN[:100], "damaged"),
        ("", "damaged"),
        ("[]", "damaged"),
        (GOLDEN.replace("128,", '"1; }",'), "damaged"),
        (GOLDEN.replace("128,", "0,"), "do not suit"),
        (GOLDEN.replace('"vectors": 3', '"vectors": 4'), "do not suit"),
        (GOLDEN.replace("depth", "height"), "do not suit"),
    ],
    ids=["driver", "version", "cut off", "empty", "list", "text", "zero", "too many registers", "unknown parameter"],
)
def test_a_stale_or_damaged_file_is_ignored_with_a_warning(path, tmp_path, text, reason):
    path.write_text(text)
    with pytest.warns(UserWarning, match=reason) as caught:
        assert "tuned" not in internal_lines(tmp_path)
    assert str(path) in str(caught[0].message)


def test_shapes_are_ranked_by_their_work_in_all():
    records = [
        Record(make_call("saxpy", n=10**9)),
        Record(make_call("sgemm", transa="N", transb="N", m=500, n=500, k=500)),
        Record(make_call("dsyrk", transa="N", n=100, k=60), count=1000),
        Record(make_call("zgemm", transa="T", transb="T", m=10**7, n=10**7, k=10**7)),  # too large to run
        Record(make_call("sgemm", transa="N", transb="N", m=999, n=999, k=999, lda=1)),  # invalid
    ]
    products = tune.products_of(engine(**EXAMPLE).device, records)
    assert [(str(shape), work) for shape, work in products] == [
        ("f64_r NT 128x128x64 x1", 1000 * 100 * 100 * 60),
        ("f32_r NN 512x512x512 x1", 500**3),
    ]


def search(facts, budget):
    backend = OpenCL(engine(**facts))
    ((product, _),) = tune.products_of(backend.engine.device, [Record(CALL)])
    return tune.tune_product(backend, product, budget)


def test_the_fastest_right_candidate_is_saved(path, monkeypatch):
    """Of three deeper slices, the deepest won't build and the next is wrong. Deeper is made to seem faster."""
    space = gemm_cpu.SPACE._replace(choices={"depth": (256, 272, 288, 304)})
    spoiled = "#if DEPTH == 304\n#error\n#endif\n#define PRODUCT {(DEPTH == 288 ? 2 : 1) * "
    source_of = build.source_of
    monkeypatch.setattr(build, "source_of", lambda program: source_of(program).replace("#define PRODUCT {", spoiled))
    monkeypatch.setattr(gemm_cpu, "SPACE", space)
    monkeypatch.setattr(tune, "_race", lambda *runners: [[1 / runner.parameters["depth"]] for runner in runners])

    result = search(EXAMPLE, budget=600)
    assert (result.parameters["depth"], result.tried, result.gain) == (272, 4, pytest.approx(272 / 256))
    wrong, unbuilt = result.faults
    assert "depth=288" in wrong
    assert "wanted" in wrong
    assert "depth=304" in unbuilt
    assert "building" in unbuilt
    assert json.loads(path.read_text())["problems"] == {"gemm_cpu f32_r TN 128x64x512 x1": result.parameters}


def test_gpu_tiles_are_searched_too(monkeypatch):
    monkeypatch.setattr(tune, "time", SimpleNamespace(monotonic=count().__next__))  # a second a look
    result = search({"is_gpu": True}, budget=7)
    assert result.problem.startswith("gemm_gpu")
    assert result.tried > 1
    assert not result.faults


def test_the_command_renews_a_damaged_file(tmp_path):
    path = tuning.path_for(engine().device)
    path.write_text("{")
    done = cli("tune", "-", "--budget", 0.01, input="blastrace bench -f gemm -r f32_r -m 64 -n 64 -k 64\n")
    assert done.returncode == 0, done.stderr
    assert "damaged" in done.stderr
    assert f"Tuned 1 of 1 shapes, 100% of the work, into {path}" in done.stdout
    assert json.loads(path.read_text())["driver"] == engine().device.driver


def test_a_log_without_products_is_refused():
    done = cli("tune", "-", input="blastrace bench -f axpy -r f32_r -n 64\n")
    assert done.returncode == 2
    assert "nothing to tune" in done.stderr
