"""Runs selftest on MKL, BLIS and the OpenBLAS of old and new wheels: `python tests/real_libraries.py FOLDER`.

They are fetched into FOLDER and not installed. A library passes if it fails nothing but what it is known to get wrong.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

# OpenBLAS works in fp32 in dsdot and sdsdot, and some of its versions drop elements of scasum under AVX-512.
OPENBLAS_FAULTS = {"dsdot f32_r", "sdsdot f32_r", "asum f32_c"}
FEWEST_PASSED = 3500


def fetched(requirement, *options):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--ignore-installed"]
    subprocess.run([*pip, *options, requirement], check=True)


def intels_mkl(folder):
    if not (folder / "mkl").exists():
        fetched("mkl", "--prefix", folder / "mkl")
    return next(folder.glob("mkl/lib/libmkl_rt.so.*"))


def openblas(folder, wheel):
    """From the wheel for Python 3.11, since the old ones were built for none later."""
    if not (folder / wheel).exists():
        fetched(wheel, "--no-deps", "--only-binary=:all:", "--python-version=3.11", "--target", folder / wheel)
    return next(folder.glob(f"{wheel}/*.libs/*openblas*"))


def debians_blis(folder):
    if not (folder / "blis").exists():
        subprocess.run(["apt-get", "download", "-qq", "libblis4-pthread"], check=True, cwd=folder)
        subprocess.run(["dpkg", "-x", next(folder.glob("libblis4-pthread*.deb")), folder / "blis"], check=True)
    return next((folder / "blis").rglob("libblis.so.4"))


def passes(library, known_faults=frozenset(), **variables):
    command = [sys.executable, "-m", "blastrace", "selftest", "--backend", library]
    run = subprocess.run(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True)
    lines = run.stdout.splitlines() or ["0 it did not load"]
    failing = {" ".join(found) for found in re.findall(r"bench -f ([a-z0-9]+)\S* -r (\S+)", run.stdout)}
    fine = run.returncode in (0, 1) and failing <= known_faults and int(lines[-1].split()[0]) > FEWEST_PASSED
    print(f"{'ok' if fine else 'FAILED'}: {lines[0]}\n    {lines[-1]} {sorted(failing) or ''}", flush=True)
    return fine


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    mkl = intels_mkl(folder)
    wheels = ("numpy==1.23.5", "numpy==1.26.4", "scipy==1.10.1", "scipy")
    results = [
        passes(mkl),
        passes(mkl, MKL_INTERFACE_LAYER="ILP64"),
        passes(mkl, MKL_INTERFACE_LAYER="LP64,GNU"),
        passes(debians_blis(folder)),
        passes(debians_blis(folder), BLIS_ARCH_TYPE="3"),  # haswell
        passes("host", OPENBLAS_FAULTS),
        *(passes(openblas(folder, wheel), OPENBLAS_FAULTS) for wheel in wheels),
    ]
    return not all(results)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).absolute()))
