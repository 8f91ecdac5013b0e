"""What `blastrace run` costs a program, beside MKL_VERBOSE: `python benchmarks/recording.py [LIBMKL_RT]`.

MKL is on PyPI: `pip install mkl` in a scratch environment puts libmkl_rt.so.* in its lib/. Without it the
reference BLAS does the work, and there is no peer. The second part needs Debian's liblapack-test.
"""

import os
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

LIBRARIES = Path("/usr/lib") / sysconfig.get_config_var("MULTIARCH")
RUN = [sys.executable, "-m", "blastrace", "run"]
BURST, FLOOD, ROUNDS = 100_000, 1_000_000, 5  # a burst fits the recorder's ring, and a flood does not

LOOP = r"""
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

void cblas_dgemm(int, int, int, int, int, int, double, double *, int, double *, int, double, double *, int);

int main(int argc, char **argv) {
    double a[16] = {1}, b[16] = {2}, c[16];
    struct timespec start, end;
    int calls = atoi(argv[1]);
    for (int i = -1; i < calls; i++) {
        if (i == 0) /* the first call loads the library */
            clock_gettime(CLOCK_MONOTONIC, &start);
        cblas_dgemm(102, 111, 111, 4, 4, 4, 1.5, a, 4, b, 4, 0, c, 4);
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%f\n", ((end.tv_sec - start.tv_sec) * 1e6 + (end.tv_nsec - start.tv_nsec) / 1e3) / calls);
}
"""


def cost_of_a_call(folder: Path, mkl: Path | None) -> None:
    library = mkl or LIBRARIES / "blas/libblas.so.3"
    loop = folder / "loop"
    flags = [library, f"-Wl,-rpath,{library.parent}", "-o", loop]
    subprocess.run(["cc", "-O2", "-xc", "-", "-xnone", *flags], input=LOOP, text=True, check=True)
    base = {"MKL_THREADING_LAYER": "sequential", "BLASTRACE_LOG_PATH": str(folder / "log")}

    def microseconds(launcher: list[str], calls: int = BURST, rounds: int = ROUNDS, **env: str) -> float:
        options = {"env": os.environ | base | env, "capture_output": True, "check": True}
        runs = (subprocess.run([*launcher, loop, str(calls)], **options) for _ in range(rounds))
        return statistics.median(float(done.stdout) for done in runs)

    plain = microseconds([])
    print(f"A 4x4 dgemm on {library.name} takes {plain:.2f} us. Logging adds, inside the program:")
    peer = None
    if mkl:
        peer = microseconds([], MKL_VERBOSE="1", MKL_VERBOSE_OUTPUT_FILE=str(folder / "mkl.log")) - plain
        print(f"  {'MKL_VERBOSE, to a file':44}{peer:7.2f} us")
    for label, options, calls in [
        (f"trace, {BURST:,} calls in a row", ["--layer", "trace"], BURST),
        (f"profile, {FLOOD:,} calls in a row", ["--layer", "profile"], FLOOD),
        (f"no layer (timed), {FLOOD:,} calls in a row", [], FLOOD),
    ]:
        added = microseconds([*RUN, *options], calls) - plain
        against = f", {peer / added:.0f}x less than MKL_VERBOSE" if peer else ""
        print(f"  {label:44}{added:7.2f} us{against} (target: under 1 us, and 5x less)")
    added = microseconds([*RUN, "--layer", "trace"], FLOOD, rounds=1) - plain
    print(f"  {f'trace, {FLOOD:,} calls in a row':44}{added:7.2f} us (the program waits for the log to be written)")


def cost_of_a_profile(folder: Path) -> None:
    lapack, profile = LIBRARIES / "lapack", folder / "profile.yaml"
    env = os.environ | {"LD_LIBRARY_PATH": f"{LIBRARIES}/blas:{lapack}", "BLASTRACE_LOG_PATH": str(profile)}

    def measured(launcher: list[str]) -> str:
        start = time.perf_counter()
        with (lapack / "dtest.in").open() as given:
            options = {"stdin": given, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "env": env}
            usage = os.wait4(subprocess.Popen([*launcher, lapack / "xlintstd"], **options).pid, 0)[2]
        return f"{time.perf_counter() - start:.1f} s and {usage.ru_maxrss * 1024 / 1e6:.0f} MB"

    alone, profiled = measured([]), measured([*RUN, "--layer", "profile"])
    calls = sum(int(line.split()[-2]) for line in profile.read_text().splitlines())
    print(f"xlintstd takes {alone}. Its {calls:,} calls are profiled in {profiled} (target: 60 s and 300 MB).")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        cost_of_a_call(Path(name), Path(sys.argv[1]).absolute() if sys.argv[1:] else None)
        cost_of_a_profile(Path(name))
