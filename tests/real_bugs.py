"""Tries blastrace on public bugs of other libraries: `python tests/real_bugs.py FOLDER [BUG]...`.

The libraries are fetched into FOLDER, where the reports go too. A bug passes if `check` names its routine, the
reproduce.c that it writes fails, `selftest` finds it, and none of the three flags the newest release of the library.
"""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from real_libraries import fetched, intels_mkl
from support import REFERENCE_LAPACK

from blastrace.interfaces.probes import VARIABLES

PROGRAMS = Path(__file__).with_name("bugs")
BLASTRACE = [sys.executable, "-m", "blastrace"]


def conda(prefix, *packages):
    if not prefix.exists():
        subprocess.run(["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", *packages], check=True)


def openblas(version, folder):
    conda(prefix := folder / f"openblas-{version or 'newest'}", f"libopenblas={version or '*'}")
    return prefix / "lib/libopenblas.so.0"


def scipy_openblas(version, folder):
    if not (target := folder / f"scipy-openblas-{version or 'newest'}").exists():
        fetched(f"scipy-openblas32=={version}" if version else "scipy-openblas32", "--target", target)
    return target / "scipy_openblas32/lib/libscipy_openblas.so"


def numpy(version, folder):
    """With a Python of its own, since the old wheels were built for none after 3.11."""
    conda(prefix := folder / f"numpy-{version or 'newest'}", "python=3.11", "pip")
    if not list(prefix.glob(library := "lib/python3.11/site-packages/numpy.libs/*openblas*")):
        requirement = f"numpy=={version}" if version else "numpy"
        subprocess.run([prefix / "bin/python", "-m", "pip", "install", "--quiet", requirement], check=True)
    return next(prefix.glob(library))


def reference(folder):
    return REFERENCE_LAPACK


class Bug(NamedTuple):
    program: str  # it exits with 0 unless the bug shows
    routine: str  # that must be named
    report: str
    source: Callable  # gives the library of a version, or the newest
    version: str
    kernel: str = ""  # for OPENBLAS_CORETYPE
    control: Callable | None = None  # gives a right library, where the newest release is wrong too
    blames: str = ""  # what `check` must say of a LAPACK call; selftest is then not asked
    lingering: str = ""  # what selftest says of another bug of this routine, which the newest release still has


BUGS = [
    Bug("dgemm_wrong.py", "dgemm", "numpy/numpy#24903", numpy, "1.23.5", "Cooperlake"),
    Bug("sgemv_wrong.c", "sgemv", "OpenMathLib/OpenBLAS#3260", openblas, "0.3.16", "SkylakeX"),
    Bug("dgemm_crash.c", "dgemm", "OpenMathLib/OpenBLAS#6026", scipy_openblas, "0.3.34.0.0", "Haswell"),
    Bug("zhemv_overread.c", "zhemv", "OpenMathLib/OpenBLAS#3567", openblas, "0.3.20", "Haswell", lingering="uplo = U"),
    Bug("dgemmt_wrong.c", "dgemmt", "OpenMathLib/OpenBLAS#4905", openblas, "0.3.27"),
    Bug("dgemm_wrong_in_solve.py", "dgesv", "numpy/numpy#24903", numpy, "1.23.5", "Cooperlake", blames="this dgemm"),
    Bug("dgesdd_hang.py", "dgesdd", "numpy/numpy#32591", numpy, "2.3.4", control=intels_mkl, blames="LAPACK itself"),
    Bug("dgetrf_nan.py", "dgetrf", "numpy/numpy#22025", numpy, "1.23.5", control=reference, blames="LAPACK itself"),
]


def run(*command, cwd, **variables):
    environment = {name: value for name, value in os.environ.items() if name not in VARIABLES}
    environment |= {name: str(value) for name, value in variables.items() if value}
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, errors="replace")


def command_for(program, library, executable):
    if program.suffix == ".py":
        return [library.parents[4] / "bin/python", program]
    subprocess.run(["cc", "-g", program, library, f"-Wl,-rpath,{library.parent}", "-o", executable], check=True)
    return [executable]


def reproduced(report, library):
    """The status of reproduce.c, which must set the kernel itself; None if it does not build without a word."""
    in_report = partial(run, cwd=report, LD_LIBRARY_PATH=library.parent)
    if not (report / "reproduce.c").exists() or in_report("cc", "reproduce.c", library, "-lm").stderr:
        return None
    return in_report("./a.out").returncode


def selftest_finds(bug, in_work, library):
    selftest = in_work(*BLASTRACE, "selftest", "--routines", bug.routine, "--backend", library)
    kinds = [line for line in selftest.stdout.splitlines() if "failed in this way" in line]
    return selftest.returncode == 1 and any(not bug.lingering or bug.lingering not in kind for kind in kinds)


def tried(bug, folder):
    """Each claim with whether it holds, or None if the plain program does not show the bug."""
    faulty = bug.source(bug.version, folder)
    control = bug.control(folder) if bug.control else bug.source("", folder)
    work = folder / Path(bug.program).stem
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir()
    in_work = partial(run, cwd=work, OPENBLAS_CORETYPE=bug.kernel)
    suspect = command_for(PROGRAMS / bug.program, faulty, work / "suspect")
    innocent = None if bug.control else command_for(PROGRAMS / bug.program, control, work / "innocent")
    # If the control fails too, this processor cannot run the kernel.
    if all(in_work(*suspect).returncode == 0 for _ in range(3)) or (innocent and in_work(*innocent).returncode):
        return None
    check = partial(in_work, *BLASTRACE, "check", "--timeout", "4", "-o")
    found = check("report", "--", *suspect)
    (work / "check.txt").write_text(found.stdout + found.stderr)
    is_named = re.search(rf"^Call [\d,]+, {bug.routine}\b", found.stdout, re.MULTILINE)
    claims = {
        "check names the routine": found.returncode == 1 and bool(is_named),
        "reproduce.c fails": reproduced(work / "report", faulty) not in (None, 0, 2, 127),
        "reproduce.c passes the control": reproduced(work / "report", control) == 0,
    }
    if innocent:
        claims["check passes the control"] = check("control", "--", *innocent).returncode == 0
    if bug.blames:
        return claims | {f"check says '{bug.blames}'": bug.blames in found.stdout}
    return claims | {
        "selftest finds it": selftest_finds(bug, in_work, faulty),
        "selftest does not find it in the control": not selftest_finds(bug, in_work, control),
    }


def main(folder, names):
    bugs = {Path(bug.program).stem: bug for bug in BUGS}
    if unknown := set(names) - bugs.keys():
        return f"there is no bug {unknown.pop()}; there are {', '.join(bugs)}"
    folder.mkdir(parents=True, exist_ok=True)
    failed = False
    for name in names or bugs:
        claims = tried(bugs[name], folder)
        broken = [claim for claim, holds in (claims or {}).items() if not holds]
        verdict = "not shown on this processor" if claims is None else "FAILED" if broken else "ok"
        print(
            f"{name} ({bugs[name].report}): {verdict}",
            *(f"    not so: {each}" for each in broken),
            sep="\n",
            flush=True,
        )
        failed |= bool(broken)
    return failed


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).absolute(), sys.argv[2:]))
