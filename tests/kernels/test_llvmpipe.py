"""Mesa's llvmpipe: a real device without fp64 or subnormals, which silently ends long loops. `make test` unpacks it."""

import os
from pathlib import Path

import pytest
from support import ROOT, cli, python

VENDORS = ROOT / "build/mesa/vendors"
ON_LLVMPIPE = {"OCL_ICD_VENDORS": VENDORS, "RUSTICL_ENABLE": "llvmpipe", "BLASTRACE_DEVICE": "llvmpipe"}
EACH_KERNEL = "caxpy,hdot,snrm2,isamax,srotg,sgemv,sgemv_strided_batched,chemv,strsv,sger,sgemm,ssyrk,strmm,strsm"


@pytest.fixture(autouse=True)
def _unpacked():
    if not VENDORS.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Mesa is not unpacked")


def test_info_states_the_limit():
    run = cli("info", env=ON_LLVMPIPE)
    assert run.returncode == 0, run.stderr
    assert "without fp64" in run.stdout
    assert "ends loops after 65,535 turns" in run.stdout


@pytest.mark.parametrize(
    "options",
    [["--quick", "--routines", EACH_KERNEL], pytest.param([], marks=pytest.mark.long)],
    ids=["each kernel", "whole"],
)
def test_selftest_passes(options):
    run = cli("selftest", *options, env=ON_LLVMPIPE)
    assert run.returncode == 0, run.stdout
    rows = {name: counts for name, *counts in map(str.split, run.stdout.splitlines()[2:])}
    for routine in "nrm2", "gemv", "trsv", "gemm", "syrk", "trmm", "trsm":
        passed, skipped, _ = map(int, rows[routine])
        assert passed >= max(skipped, 1), f"of {routine}, only the calls in fp64 may be skipped"


def test_a_call_with_long_loops_is_right_or_refused():
    run = python(Path(__file__).with_name("long_loops.py"), env=ON_LLVMPIPE)
    assert run.returncode == 0, run.stderr
