"""The long trials of the verdicts: `python tests/verdict_trials.py FOLDER`, into which MKL and SciPy are fetched.

Planted faults must get their causes, and honest libraries no alarm, on hard data or in SciPy's own tests.
"""

import json
import subprocess
import sys
from pathlib import Path

from hard_data import hard_cases
from mistakes import DATA, PLANTED, planted_verdict
from real_libraries import fetched, intels_mkl, openblas
from support import REFERENCE_BLAS, cli

from blastrace.backends.cpu_library import CpuLibrary
from blastrace.backends.registry import Setup
from blastrace.backends.worker import Worker

LENGTHS = (64, 1024, 4096, 16384, 65536)
SUITES = ("test_blas", "test_fblas", "test_matfuncs")
TRULY_WRONG = {"dsdot", "sdsdot"}  # OpenBLAS multiplies in fp32


def planted_faults_are_caught():
    """Only captured data of one sign, or badly scaled, may hide one."""
    backend, fine = CpuLibrary(str(REFERENCE_BLAS)), True
    for cause in PLANTED:
        for data in DATA:
            verdicts = [planted_verdict(backend, cause, data, k) for k in LENGTHS]
            fine &= set(verdicts) <= ({cause} if data in DATA[:2] else {cause, "weak"})
            print(f"{cause:14}{data:14}", *(f"{verdict!s:14}" for verdict in verdicts), flush=True)
    return fine


def hard_data_passes(backend, seeds=range(3)):
    failures = count = 0
    with Worker(Setup(str(backend))) as worker:
        for seed in seeds:
            for kind, case in hard_cases({"f32_r", "f32_c", "f16_r", "bf16_r"}, LENGTHS[-1 - seed % 4], seed):
                outcome = worker.run(case)
                count += outcome.status != "skipped"
                if outcome.status == "failed" and case.call.name not in TRULY_WRONG:
                    failures += 1
                    print(f"FAILED: {case.call.shape} on {kind} data, seed {seed}: {outcome.reason}", flush=True)
    print(f"{backend}: {failures} of {count} calls on hard data failed", flush=True)
    return count and not failures


def suite_passes(folder, suite, backends):
    capture = folder / f"{suite}.btrace"
    tests = [sys.executable, "-m", "pytest", "-q", "--pyargs", f"scipy.linalg.tests.{suite}", "-m", "not slow"]
    cli("run", "-o", capture, "--", *tests, cwd=folder / "for-its-tests").check_returncode()
    options = [word for backend in backends for word in ("--backend", backend)]
    command = [sys.executable, "-m", "blastrace", "replay", "--verify", "--json", *options, capture]
    report = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)
    print(suite, {key: report[key] for key in ("passed", "weak", "failed", "skipped", "first_failure")}, flush=True)
    return report["passed"] and not report["failed"]


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    backends = [REFERENCE_BLAS, openblas(folder, "scipy"), intels_mkl(folder), "opencl"]
    fetched("scipy", "--no-deps", "--upgrade", "--target", folder / "for-its-tests")
    results = [
        planted_faults_are_caught(),
        *map(hard_data_passes, backends),
        *(suite_passes(folder, suite, ["recorded", *backends]) for suite in SUITES),
    ]
    return not all(results)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).absolute()))
