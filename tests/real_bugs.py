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

from real_libraries import fetched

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


class Bug(NamedTuple):
    program: str  # it exits with 0 unless the bug shows
    routine: str  # that must be named
    report: str
    source: Callable  # gives the library of a version, or the newest
    version: str
    kernel: str = ""  # for OPENBLAS_CORETYPE


BUGS = [
    Bug("dgemm_wrong.py", "dgemm", "numpy/numpy#24903", numpy, "1.23.5", "Cooperlake"),
    Bug("sgemv_wrong.c", "sgemv", "OpenMathLib/OpenBLAS#3260", openblas, "0.3.16", "SkylakeX"),
    Bug("dgemm_crash.c", "dgemm", "OpenMathLib/OpenBLAS#6026", scipy_openblas, "0.3.34.0.0", "Haswell"),
    Bug("zhemv_overread.c", "zhemv", "OpenMathLib/OpenBLAS#3567", openblas, "0.3.20", "Haswell"),
    Bug("dgemmt_wrong.c", "dgemmt", "OpenMathLib/OpenBLAS#4905", openblas, "0.3.27"),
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


def tried(bug, folder):
    """Each claim with whether it holds, or None if the plain program does not show the bug."""
    faulty, control = bug.source(bug.version, folder), bug.source("", folder)
    work = folder / Path(bug.program).stem
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir()
    in_work = partial(run, cwd=work, OPENBLAS_CORETYPE=bug.kernel)
    suspect = command_for(PROGRAMS / bug.program, faulty, work / "suspect")
    innocent = command_for(PROGRAMS / bug.program, control, work / "innocent")
    # If the control fails too, this processor cannot run the kernel.
    if all(in_work(*suspect).returncode == 0 for _ in range(3)) or in_work(*innocent).returncode:
        return None
    check = in_work(*BLASTRACE, "check", "-o", "report", "--", *suspect)
    (work / "check.txt").write_text(check.stdout + check.stderr)
    is_named = re.search(rf"^Call [\d,]+, {bug.routine}\b", check.stdout, re.MULTILINE)
    selftest = [*BLASTRACE, "selftest", "--routines", bug.routine, "--backend"]
    return {
        "check names the routine": check.returncode == 1 and bool(is_named),
        "reproduce.c fails": reproduced(work / "report", faulty) not in (None, 0, 2, 127),
        "selftest finds it": in_work(*selftest, faulty).returncode == 1,
        "check passes the control": in_work(*BLASTRACE, "check", "-o", "control", "--", *innocent).returncode == 0,
        "reproduce.c passes the control": reproduced(work / "report", control) == 0,
        "selftest passes the control": in_work(*selftest, control).returncode == 0,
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
