"""What the tests share."""

import dataclasses
import os
import random
import subprocess
import sys
import sysconfig
from functools import cache
from pathlib import Path

from blastrace import Handle
from blastrace.backends.case import Case, run_case
from blastrace.backends.opencl import OpenCL
from blastrace.blas.handle import new_queue
from blastrace.formats import Record, read_log
from blastrace.kernels.runtime.device import Device
from blastrace.kernels.runtime.engine import Engine
from blastrace.report import Summary
from blastrace.routines import logged_names, validate
from blastrace.verify import sweep

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
LIBRARIES = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH") or "")
REFERENCE_BLAS, OPENBLAS = LIBRARIES / "blas/libblas.so.3", LIBRARIES / "openblas-pthread/libblas.so.3"
REFERENCE_LAPACK = LIBRARIES / "lapack/liblapack.so.3"


@cache
def engine(**facts):
    """An engine on the default device that believes these facts about it, such as is_gpu=True."""
    queue = new_queue()
    return Engine(queue, dataclasses.replace(Device.of(queue.device), **facts))


def handle_with(**facts):
    handle = Handle()
    handle._engine = Engine(handle.queue, dataclasses.replace(handle._engine.device, **facts))
    return handle


def make_call(name, types=None, seed=0, **fixed):
    """A valid call of, say, "sgemm", or of "gemm_ex" with `types`. Arguments that are not given are drawn."""
    routine, precision = logged_names()[name]
    return sweep.make_call(routine, routine.precision(types) if types else precision, random.Random(seed), **fixed)


def check(call, inputs=None, **facts):
    """Runs the call with NaN in all memory that it must not read, and judges it against the reference."""
    validate(call)
    outcome = run_case(OpenCL(engine(**facts)), Case(call, inputs))
    assert outcome.status == "passed", f"{call.name} {dict(call.args)}: {outcome.reason}"


def calls_in(log):
    """One at a time, since their operands can be loaded only while the file is open."""
    return (entry for entry in read_log(log) if isinstance(entry, Record))


def summarize(entries):
    summary = Summary()
    summary.add(entries)
    return summary


def python(*args, env=None, **options):
    command = [sys.executable, *map(str, args)]
    environment = os.environ | {name: str(value) for name, value in (env or {}).items()}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600, **options)


def cli(*args, **options):
    return python("-m", "blastrace", *args, **options)
