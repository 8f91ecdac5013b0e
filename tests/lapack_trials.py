"""The long trials of LAPACK's verdicts: `python tests/lapack_trials.py FOLDER`, into which libraries are fetched.

Right libraries must raise no alarm, in NumPy's and SciPy's own tests or on awkward matrices, and must share a golden.
"""

import os
import subprocess
import sys
from pathlib import Path

from conformance import REFERENCE
from lapack import awkward
from real_bugs import conda
from real_libraries import intels_mkl
from support import REFERENCE_LAPACK, cli
from verdict_trials import newest_openblas, suite_passes

SUITES = ("numpy.linalg", "scipy.linalg.tests.test_decomp", "scipy.linalg.tests.test_basic")
PROGRAM = """
import numpy as np
from scipy import linalg

a = np.random.default_rng(0).standard_normal((150, 150))
linalg.solve(a, a[0]), linalg.eigh(a @ a.T), linalg.svd(a), linalg.lstsq(a[:, :40], a[1]), linalg.qr(a), linalg.schur(a)
"""


def awkward_matrices_pass(library):
    """In a process of its own, since MKL puts its LAPACK in the others' way."""
    command = [sys.executable, "-m", awkward.__name__, library, "4"]
    return subprocess.run(command, cwd=Path(__file__).parent, env=os.environ | REFERENCE).returncode == 0


def golden_is_shared(folder):
    """The two environments have the same SciPy, since its versions make different calls."""
    pythons = []
    for libraries in ("openblas", "netlib"):
        conda(folder / f"scipy-{libraries}", "python=3.12", "scipy=1.16", f"libblas=*=*{libraries}")
        pythons.append(folder / f"scipy-{libraries}/bin/python")
    golden = folder / "scipy.csv"
    cli("golden", golden, "--update", "--", pythons[0], "-c", PROGRAM).check_returncode()
    statuses = [cli("golden", golden, "--", python, "-c", PROGRAM).returncode for python in pythons]
    changed = cli("golden", golden, "--", pythons[1], "-c", PROGRAM + "linalg.svdvals(a)").returncode
    print(f"a golden from OpenBLAS: status {statuses} on it and on Netlib's, and {changed} with an SVD added")
    return statuses == [0, 0] and changed == 1


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    libraries = [REFERENCE_LAPACK, newest_openblas(folder), intels_mkl(folder)]
    results = [
        golden_is_shared(folder),
        *(suite_passes(folder, suite, libraries) for suite in SUITES),
        *map(awkward_matrices_pass, libraries),
    ]
    return not all(results)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).absolute()))
