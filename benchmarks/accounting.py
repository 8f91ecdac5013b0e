"""How much of a program's time in BLAS and LAPACK `stats` accounts for, beside perf in the same run.

`python benchmarks/accounting.py` tries some SciPy and scikit-learn jobs, and `... PROGRAM [ARGUMENT]...` tries one of
yours. It needs perf, from Debian's linux-perf.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

BLASTRACE = [sys.executable, "-m", "blastrace"]
HERTZ = 10_000
LIBRARY = re.compile(r"/lib(scipy_openblas|openblas|blas|lapack|mkl_|blis)[^/]*$")

SETUP = """
import numpy as np
from scipy import linalg
from sklearn import cluster, decomposition, linear_model

table = np.random.default_rng(1).standard_normal((3000, 400))
square, target = table[:400], table @ table[0]
"""
JOBS = (
    "linalg.eigh(square @ square.T)",
    "linalg.eig(square)",
    "linalg.sqrtm(square)",
    "linalg.expm(square / 20)",
    "linalg.pinv(table)",
    "decomposition.PCA(30, svd_solver='randomized').fit(table)",
    "linear_model.LinearRegression().fit(table, target)",
    "linear_model.RidgeCV().fit(table, target)",
    "cluster.KMeans(12, n_init=1, random_state=1).fit(table)",
)


def seconds_of(program: list[str]) -> tuple[float, float]:
    """By stats and by perf. On one thread, so that a call's time on the clock is also its time on a core."""
    with tempfile.TemporaryDirectory() as folder:
        samples, log = Path(folder, "perf.data"), Path(folder, "events.json")
        variables = os.environ | {"OMP_NUM_THREADS": "1", "BLASTRACE_LOG_PATH": str(log)}
        perf = ["perf", "record", "--quiet", "--event=cpu-clock:u", f"--freq={HERTZ}", f"--output={samples}"]
        recorded = [*BLASTRACE, "run", "--layer", "events", "--outermost", "--", *program]
        subprocess.run([*perf, "--", *recorded], env=variables, check=True)
        stats = json.loads(subprocess.check_output([*BLASTRACE, "stats", "--json", log]))
        lines = subprocess.check_output(["perf", "script", f"--input={samples}", "--fields=period,ip,dso"], text=True)
    nanoseconds = sum(int(line.split()[0]) for line in lines.splitlines() if LIBRARY.search(line))
    return stats["seconds"], nanoseconds / 1e9


def main(program: list[str]) -> None:
    programs = {" ".join(program): program} if program else {job: [sys.executable, "-c", SETUP + job] for job in JOBS}
    accounted = sampled = 0.0
    for title, command in programs.items():
        by_stats, by_perf = seconds_of(command)
        print(f"{title:60} stats {by_stats * 1e3:7.1f} ms, perf {by_perf * 1e3:7.1f} ms", flush=True)
        # A call's time includes its page faults, which must not make up for a call that another job hides.
        accounted += min(by_stats, by_perf)
        sampled += by_perf
    print(f"stats accounts for {accounted / sampled:.1%} of perf's {sampled:.2f} s in the libraries.")


if __name__ == "__main__":
    main(sys.argv[1:])
