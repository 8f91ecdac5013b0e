"""Runs Netlib's own testers, unmodified, on our kernels: `python tests/conformance.py [TESTER]...`.

They come from Debian's libblas-test and liblapack-test. A tester passes if it reports no failure, and reports as
passed all that it does on the reference BLAS.
"""

import os
import re
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

LIBRARIES = Path("/usr/lib") / sysconfig.get_config_var("MULTIARCH")
BLAS, LAPACK = LIBRARIES / "blas", LIBRARIES / "lapack"
REFERENCE = {"LD_LIBRARY_PATH": f"{BLAS}:{LAPACK}"}

SMALL_SVD = """SVD: the singular value decomposition, at small sizes
6               Number of values of M
0 1 2 3 6 4     Values of M
1 1 3 2 4 7     Values of N
2               Number of parameter values
1 3             Values of NB
2 2             Values of NBMIN
1 0             Values of NX
2 1             Values of NRHS
50.0            Threshold
T               Test the LAPACK routines
T               Test the drivers
T               Test the error exits
1               Code to interpret the seed
SVD 16
"""

_FAILED = re.compile(r"FAIL|FATAL|SUSPECT|ABANDONED|\*\*\*|failed")


def blas_testers(letters="sdcz"):
    """Each tester's name, with the name of its input file. Level 1 takes none."""
    return {
        tester: None if level == 1 else data
        for letter in letters
        for level in (1, 2, 3)
        for tester, data in [
            (f"xblat{level}{letter}", f"{letter}blat{level}.in"),
            (f"x{letter}cblat{level}", f"{letter}in{level}"),
        ]
    }


def report(tester, launcher=()):
    """What the tester prints and writes, and the standard error of it and its launcher."""
    if tester == "xeigtstc":
        program, given = LAPACK / tester, SMALL_SVD
    else:
        data = blas_testers()[tester]
        program, given = BLAS / tester, (BLAS / data).read_text() if data else ""
    environment = {name: value for name, value in os.environ.items() if name != "BLASTRACE_LAYER"} | REFERENCE
    with tempfile.TemporaryDirectory() as directory:
        done = subprocess.run(
            [*launcher, program], input=given, capture_output=True, text=True, cwd=directory, env=environment
        )
        written = "".join(path.read_text() for path in Path(directory).glob("*.out"))
    assert done.returncode == 0, f"it exited with {done.returncode}:\n{done.stderr}"
    return (done.stdout + written).splitlines(), done.stderr


def check(tester):
    """Gives the number of calls that our kernels ran."""
    lines, errors = report(tester, [sys.executable, "-m", "blastrace", "run", "--backend", "opencl", "--"])
    assert not any(map(_FAILED.search, lines)), "\n".join(lines)
    passed = [line for line in lines if "PASS" in line.upper()]
    assert passed, "\n".join(lines)
    assert passed == [line for line in report(tester)[0] if "PASS" in line.upper()], "\n".join(lines)
    calls = re.search(r"^blastrace: ([\d,]+) BLAS calls", errors, re.MULTILINE)
    assert calls, errors
    assert "blastrace: warning" not in errors, errors  # after one, the program may have gone on with its own BLAS
    return int(calls[1].replace(",", ""))


def main(testers):
    failures = 0
    for tester in testers:
        start = time.monotonic()
        try:
            print(f"{tester:9} passed, {check(tester):7,} calls in {time.monotonic() - start:.0f} s", flush=True)
        except AssertionError as failure:
            failures += 1
            print(f"{tester:9} FAILED\n{failure}", flush=True)
    print(f"{len(testers) - failures} of {len(testers)} testers passed")
    return 1 if failures else 0


if __name__ == "__main__":
    if not (BLAS / "xblat1d").exists() or not (LAPACK / "xeigtstc").exists():
        sys.exit("Netlib's testers are missing: apt-get install libblas-test liblapack-test")
    sys.exit(main(sys.argv[1:] or [*blas_testers(), "xeigtstc"]))
