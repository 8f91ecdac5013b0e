import json
import os
import re
import sys
import time
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import click
import numpy as np
import pyopencl as cl

from benchmarks.blas import report
from benchmarks.blas.batches import LoopedInC
from benchmarks.blas.clblast_tuning import override
from benchmarks.blas.measure import CLBLAST, OURS, PEER, measure
from benchmarks.blas.rows import Row, call, halves_row, label, log_row, standard_rows
from blastrace.backends import Backend
from blastrace.backends.clblast import CLBlast
from blastrace.backends.cublas import CuBLAS
from blastrace.backends.host import numpys_library
from blastrace.backends.opencl import OpenCL
from blastrace.kernels.gemm.tensor import generation, one_generation_older
from blastrace.kernels.runtime.engine import Engine
from blastrace.kernels.runtime.selection import choose, shared_context
from blastrace.routines.errors import Error

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
EXISTING = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.option("--rows", "pattern", default="", metavar="REGEX", help="Only the rows whose names match.")
@click.option("--log", "logs", type=EXISTING, multiple=True, help="Add a row for the distinct shapes of this log.")
@click.option("--halves", type=FOLDER, help="Add a row for the fp16 and bf16 GEMM shapes of this folder's logs.")
@click.option("--clblast-seconds", default=3.0, show_default=True, help="CLBlast's time in each row; 0 leaves it out.")
@click.option("--clblast-tuning", "tuning", type=EXISTING, help="A file from benchmarks.blas.clblast_tuning.")
@click.option("--json", "output", type=FILE, help="Write every call's times here, after each row.")
@click.option("--from", "source", type=EXISTING, help="Take the results from this JSON file, and measure nothing.")
@click.option("--publish", is_flag=True, help="Keep the results, and renew docs/performance.md and its chart.")
def main(
    pattern: str,
    logs: list[Path],
    halves: Path | None,
    clblast_seconds: float,
    tuning: Path | None,
    output: Path | None,
    source: Path | None,
    publish: bool,
) -> None:
    """Times blastrace beside OpenBLAS on a CPU, or cuBLAS on an NVIDIA GPU, and beside CLBlast.

    BLASTRACE_DEVICE picks the device. The exit status is 1 if one of our results is wrong.
    """
    try:
        so_far = [json.loads(source.read_text())] if source else run(pattern, logs, halves, clblast_seconds, tuning)
        for results in so_far:
            text = json.dumps(results) + "\n"
            if output:
                output.write_text(text)
    except Error as error:
        raise click.UsageError(str(error)) from None
    print(report.table(results))
    if any(isinstance(each["seconds"].get(OURS), str) for row in results["rows"] for each in row["calls"]):
        sys.exit("a result of blastrace's is wrong")
    if publish:
        (report.RESULTS / f"{results['class']}.json").write_text(text)
        report.publish({path.stem: json.loads(path.read_text()) for path in sorted(report.RESULTS.glob("*.json"))})


def run(
    pattern: str, logs: list[Path], halves: Path | None, clblast_seconds: float, tuning: Path | None
) -> Iterator[report.Results]:
    """Yields the results after each row, so that a run that is cut short keeps them."""
    numpys_threads = [int(task.name) for task in Path("/proc/self/task").iterdir()]
    os.environ["POCL_AFFINITY"] = "1"
    engine = Engine(cl.CommandQueue(shared_context(choose())))
    device = engine.device
    if not device.is_gpu:
        # OpenBLAS's threads spin, so two that the scheduler leaves on one core run at a fraction of their speed.
        for thread, core in zip(sorted(numpys_threads), cycle(sorted(os.sched_getaffinity(0)))):
            os.sched_setaffinity(thread, {core})
    backends: dict[str, Backend] = {OURS: OpenCL(engine), PEER: cublas() if device.is_gpu else numpys_openblas()}
    if clblast_seconds:
        backends[CLBLAST] = CLBlast(engine)
    parameters = tuning and json.loads(tuning.read_text())
    for name in parameters or ():
        override(engine.queue.device, name, parameters[name])
    rows = [*standard_rows(device.is_gpu), *(log_row(path, device.is_gpu) for path in logs)]
    rows += [halves_row(halves, device.is_gpu)] if halves else []
    rows = [row for row in rows if row.calls and re.search(pattern, row.name)]
    rows = [row for row in rows if generation(device) == "hopper" or not row.as_ampere]
    older = {OURS: OpenCL(Engine(engine.queue, one_generation_older(device))), PEER: backends[PEER]}
    clblast = re.search(r"libclblast\.so\.(\S+)", Path("/proc/self/maps").read_text())  # it has no call for its version
    results: report.Results = {
        "class": "gpu" if device.is_gpu else "cpu",
        "device": device.name,
        "compute_units": device.compute_units,
        "driver": device.driver,
        "peer": backends[PEER].library["library"],
        "clblast": clblast and f"CLBlast {clblast[1]}",
        "clblast_tuning": parameters,
        "rows": [],
    }
    yield results
    for row in rows:
        results["rows"].append(run_row(row, older if row.as_ampere else backends, clblast_seconds))
        yield results


def cublas() -> CuBLAS:
    backend = CuBLAS()
    backend.library = {"library": f"cuBLAS {backend.library['library_version']}"}
    return backend


def numpys_openblas() -> Backend:
    backend = LoopedInC(numpys_library())
    backend.library = {"library": f"OpenBLAS {np.show_config('dicts')['Build Dependencies']['blas']['version']}"}
    return backend


def run_row(row: Row, backends: dict[str, Backend], clblast_seconds: float) -> report.Results:
    measured, start = [], time.perf_counter()
    for each in row.calls:
        entrants = {
            name: (backend, each) for name, backend in backends.items() if name != CLBLAST or clblast_seconds > 0
        }
        if row.against_sgemm:
            entrants[PEER] = (backends[OURS], call("sgemm", **each.args))
        seconds = measure(entrants)
        if isinstance(seconds.get(CLBLAST), float):
            clblast_seconds -= 2 * seconds[CLBLAST]  # a slow call is run once to be checked and once to be timed
        work, unit = (each.flops, "GFLOP/s") if each.routine.compute_bound else (each.traffic, "GB/s")
        measured.append({"call": label(each), "work": work, "unit": unit, "seconds": seconds})
        print(report.call_line(measured[-1]), file=sys.stderr)
    print(f"({row.name}: {time.perf_counter() - start:.0f} s)", file=sys.stderr)
    return {**row._asdict(), "calls": measured}


main()
