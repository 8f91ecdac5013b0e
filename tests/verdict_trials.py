"""The long trials of the verdicts: `python tests/verdict_trials.py FOLDER`, into which libraries are fetched.

Planted faults must get their causes, and honest libraries no alarm, on hard data or in SciPy's own tests.
"""

import json
import os
import subprocess
import sys
from itertools import chain, product
from pathlib import Path

from hard_data import is_openblas_bug, long_cases, short_cases
from planted_faults import DATA, FAULTS, Cell, Planted, replayed, verdicts_in
from real_libraries import fetched, intels_mkl
from support import REFERENCE_BLAS, cli

from blastrace.backends.registry import Setup
from blastrace.backends.worker import Worker

_FAILURES_SHOWN = 30
LENGTHS = (1024, 4096, 16384, 65536)
SUITES = [f"scipy.linalg.tests.{name}" for name in ("test_blas", "test_fblas", "test_matfuncs")]


def planted_faults_are_caught(folder):
    """A capture replayed on the faulty library must give each cause, if need be from a rerun on chosen data."""
    planted, fine = Planted(folder), True
    print(row("k =", LENGTHS))
    for fault in FAULTS:
        seeded = verdicts_in(replayed(planted.text_log([fault], LENGTHS), planted.library))
        fine &= set(seeded) == {fault}
        print(row(f"{fault}, a text log", seeded))
    for fault, data in product(FAULTS, DATA):
        cells = [Cell(fault, data, k) for k in LENGTHS]
        checked = [planted.check(cell) for cell in cells]
        again = verdicts_in(replayed(planted.capture(cells), planted.library))
        fine &= all(map(Cell.accepts, cells, checked))
        fine &= set(again) <= ({"passed", "weak"} if fault == "passed" else {fault})
        print(row(f"{fault}, {data}: check", checked), row("    its capture", again), sep="\n", flush=True)
    return fine


def row(title, cells):
    return f"{title:36}" + "".join(f"{cell:<15}" for cell in cells)


def hard_data_passes(backend, lengths=LENGTHS, short_seeds=range(10)):
    failed = passed = 0
    cases = chain(*map(short_cases, short_seeds), *(long_cases(length, seed) for seed, length in enumerate(lengths)))
    with Worker(Setup(str(backend))) as worker:
        for kind, case in cases:
            outcome = worker.run(case)
            passed += outcome.status == "passed"
            if outcome.status == "failed" and not ("openblas" in str(backend) and is_openblas_bug(case.call)):
                failed += 1
                print(f"FAILED: {case.call.name} {case.call.args} on {kind} data: {outcome.reason}")
    print(f"{backend} on hard data: {passed} passed, {failed} failed", flush=True)
    return passed and not failed


def suite_passes(folder, suite, backends):
    capture = folder / f"{suite}.btrace"
    capture.unlink(missing_ok=True)
    tests = [sys.executable, "-m", "pytest", "-q", "-c", os.devnull, "-p", "no:cacheprovider", "-m", "not slow"]
    cli("run", "-o", capture, "--", *tests, "--rootdir", folder, "--pyargs", suite, cwd=folder).check_returncode()
    options = [word for backend in backends for word in ("--backend", backend)]
    command = [sys.executable, "-m", "blastrace", "replay", "--verify", "--json", *options, capture]
    # Debian's reference LAPACK would otherwise get whichever BLAS is the system's.
    environment = os.environ | {"LD_LIBRARY_PATH": str(REFERENCE_BLAS.parent)}
    report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, env=environment).stdout)
    for failure in [each for each in report["results"] if each["status"] == "failed"][:_FAILURES_SHOWN]:
        print(f"FAILED: call {failure['index']}, {failure['call']}: {failure['reason']}")
    print(suite, {key: report[key] for key in ("passed", "weak", "failed", "skipped")}, flush=True)
    return report["passed"] and not report["failed"]


def newest_openblas(folder):
    fetched("scipy-openblas32", "--upgrade", "--target", folder / "openblas")
    return next(folder.glob("openblas/*/lib/libscipy_openblas*.so"))


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    backends = [REFERENCE_BLAS, newest_openblas(folder), intels_mkl(folder), "opencl"]
    results = [
        planted_faults_are_caught(folder),
        *map(hard_data_passes, backends),
        *(suite_passes(folder, suite, ["recorded", *backends]) for suite in SUITES),
    ]
    return not all(results)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).absolute()))
