"""A routine that is added to the catalog, and nowhere else, is logged and read back in every format."""

import json
import shutil

import pytest
from support import ROOT, cli, python

DESCRIPTION = """
from blastrace.routines.operand import cells
from blastrace.routines.parameters import SIZE

LEVEL_3.append(describe(
    "gesolve", "B = the solution of A X = B", "n nrhs a lda ipiv b ldb", typed("{}gesolve", netlib=""),
    {"a": matrix("n", "n").updated(), "ipiv": cells("n").written().holding("i32_r"),
     "b": matrix("n", "nrhs").updated()},
    lambda v: 2 * v.n**3 / 3 + 2 * v.n**2 * v.nrhs, {"nrhs": SIZE},
    family="LAPACK", batchable=False, compute_bound=True,
))
"""
PROGRAM = """
import contextlib, sys, numpy as np, blastrace
with blastrace.Handle() as h:
    for _ in range(10):
        with contextlib.suppress(Exception):  # it has no kernel
            blastrace.blas.gesolve(h, 3, int(sys.argv[1]), np.eye(4), 4, np.zeros(3, np.int32), np.ones(20), 5)
"""
LAYERS = ["trace", "bench", "profile", "events", "capture"]
SHAPE = {"n": 3, "nrhs": 2, "lda": 4, "ldb": 5}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Python finds the copy of the package first when it runs here."""
    folder = tmp_path_factory.mktemp("gesolve")
    shutil.copytree(ROOT / "blastrace", folder / "blastrace")
    with (folder / "blastrace/routines/catalog/blas3.py").open("a") as catalog:
        catalog.write(DESCRIPTION)
    paths = {f"BLASTRACE_LOG_{layer.upper()}_PATH": layer for layer in LAYERS} | {"BLASTRACE_CAPTURE_PATH": "capture"}
    python("-c", PROGRAM, 2, cwd=folder, env={"BLASTRACE_LAYER": ",".join(LAYERS), **paths}, check=True)
    (folder / "json").write_text(cli("convert", "capture", "--to", "json", cwd=folder, check=True).stdout)
    return folder


def test_it_is_written(folder):
    assert "blastrace_dgesolve,3,2,b0,4,b1,b2,5,atomics_not_allowed\n" in (folder / "trace").read_text()
    assert "blastrace bench -f gesolve -r f64_r -n 3 --nrhs 2 --lda 4 --ldb 5\n" in (folder / "bench").read_text()
    assert "N: 3, nrhs: 2, lda: 4, ldb: 5, call_count: 10 }" in (folder / "profile").read_text()


def test_stats_reads_every_log(folder):
    report = json.loads(cli("stats", *LAYERS, "json", "--json", "--strict", cwd=folder, check=True).stdout)
    assert [(log["calls"], log["flops"]) for log in report["logs"]] == [(10, 10 * (18 + 36))] * 6
    [shape] = report["shapes"]
    assert SHAPE.items() <= shape["args"].items()


@pytest.mark.parametrize("target", ["trace", "bench", "profile"])
@pytest.mark.parametrize("style", ["native", "rocblas"])
def test_convert_writes_what_diff_finds_equal(folder, target, style):
    converted = cli("convert", "events", "--to", target, "--style", style, cwd=folder, check=True).stdout
    assert cli("diff", "capture", "-", cwd=folder, input=converted).stdout == "No difference in 10 calls.\n"


def test_diff_names_its_parameter(folder):
    other = "blastrace bench -f gesolve -r d -n 3 --nrhs 7 --lda 4 --ldb 5\n" * 10
    assert "call 1, dgesolve: nrhs 2 -> 7 (10 times" in cli("diff", "trace", "-", cwd=folder, input=other).stdout


@pytest.mark.parametrize("log", ["trace", "events", "json", "capture"])
def test_a_package_without_it_counts_and_skips_it(folder, log):
    report = json.loads(cli("stats", folder / log, "--json", "--strict", check=True).stdout)
    assert (report["calls"], report["flops"]) == (10, 0)
