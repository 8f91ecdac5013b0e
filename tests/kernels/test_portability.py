"""What PoCL would hide: races, stray accesses, small devices, and doubles where a device may have none."""

import dataclasses
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, engine

from blastrace.kernels.mappings.registry import plans_for
from blastrace.kernels.runtime.build import source_of
from blastrace.routines import ROUTINES
from blastrace.routines.defaults import placed
from blastrace.verify.sweep import sweep

SMALL = ["--max-wgsize", "64", "--local-mem-size", "16384"]
DEVICES = {"cpu": ("cpu", SMALL), "gpu": ("gpu", ["--local-mem-size", "49152"]), "small gpu": ("gpu", SMALL)}
# What the self-test may not reach.
RARE = {
    "cpu": {"add_shares", "add_windows"},
    "gpu": {"gemm_align.cl", "gemm_slices.cl"},
    "small gpu": {"gemm_slices.cl"},
}


def installed(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")
    return found


@pytest.mark.parametrize("device", DEVICES)
def test_oclgrind_finds_nothing(device, tmp_path):
    kind, limits = DEVICES[device]
    log, script = tmp_path / "findings", Path(__file__).with_name("under_oclgrind.py")
    command = [installed("oclgrind"), "--data-races", "--log", log, *limits, sys.executable, script, kind]
    environment = os.environ | {"PYTHONPATH": f"{ROOT}:{ROOT / 'tests'}", "PYOPENCL_NO_CACHE": "1"}
    run = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert run.returncode == 0, run.stderr
    assert log.read_text()[:4000] == ""  # Oclgrind's exit status says nothing of its findings
    facts = {"is_gpu": kind == "gpu"} | ({"max_work_group": 64, "local_memory": 16384} if limits is SMALL else {})
    wanted = {name for launch in launches(**facts) for name in (launch.kernel, *launch.program.files)}
    assert set(run.stdout.split()) >= wanted | RARE[device] | {"fetch_scalar"}


def launches(**facts):
    """Those of the self-test's single and half precision calls."""
    device = dataclasses.replace(engine().device, nvidia_capability=None, **facts)
    for routine in ROUTINES.values():
        for precision in routine.precisions:
            if not precision.compute.startswith("f64") and (routine.batching == "single" or routine.base == "gemv"):
                for call in sweep(routine, precision):
                    yield from (launch for plan in plans_for(device, placed(call)) for launch in plan.launches)


def compiled_without_fp64(sources, folder):
    clang = installed("clang", *(f"clang-{version}" for version in range(25, 13, -1)))
    paths = [folder / f"{number}.cl" for number in range(len(sources))]
    for path, source in zip(paths, sources, strict=True):
        path.write_text(source)
    options = "-x cl -cl-std=CL1.2 -target spir64 -Xclang -cl-ext=-cl_khr_fp64 -Werror -Wno-parentheses -fsyntax-only"
    return subprocess.run([clang, *options.split(), *paths], capture_output=True, text=True)


@pytest.mark.parametrize("is_gpu", [False, True], ids=["cpu", "gpu"])
def test_no_single_or_half_program_uses_a_double(is_gpu, tmp_path):
    sources = [source_of(program) for program in {launch.program for launch in launches(is_gpu=is_gpu)}]
    assert len(sources) > 20
    run = compiled_without_fp64(sources, tmp_path)
    assert run.returncode == 0, run.stderr[:4000]


def test_that_check_sees_a_bare_literal(tmp_path):
    run = compiled_without_fp64(["__kernel void k(__global float *x) { *x *= 0.1; }"], tmp_path)
    assert run.returncode
    assert "double precision" in run.stderr
