"""What `blastrace run` costs a program, beside MKL_VERBOSE: `python benchmarks/recording.py LIBMKL_RT`.

MKL is on PyPI: `pip install mkl` in a scratch environment puts libmkl_rt.so.* in its lib/. The last parts need
scikit-learn, and Debian's liblapack-test. Times are of whole commands, so they include starting and writing everything.
"""

import os
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import replaying

LIBRARIES = Path("/usr/lib") / sysconfig.get_config_var("MULTIARCH")
BLASTRACE = [sys.executable, "-m", "blastrace"]
CALLS, ROUNDS = 2_000_000, 3

FLOOD = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void cblas_dgemm(int, int, int, int, int, int, double, double *, int, double *, int, double, double *, int);

int main(int argc, char **argv) {
    double a[16], b[16], c[16];
    for (int i = 0, calls = atoi(argv[1]); i < calls; i++) {
        for (int j = 0; j < 16; j++)
            a[j] = i + 0.1 * j, b[j] = i - 0.3 * j;
        cblas_dgemm(102, 111, 111, 4, 4, 4, argc > 2 ? 1.5 + 0.001 * i : 1.5, a, 4, b, 4, 0, c, 4);
    }
    char line[99];
    for (FILE *status = fopen("/proc/self/status", "r"); fgets(line, sizeof line, status);)
        if (!strncmp(line, "VmHWM:", 6))
            printf("%d\n", atoi(line + 6) / 1024);
}
"""

FIT = """
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression

LogisticRegression(max_iter=100_000).fit(*load_breast_cancer(return_X_y=True))
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # of the largest process
    output: str


def cost(command: list[object], rounds: int = ROUNDS, stdin: Path = Path(os.devnull), **env: object) -> Cost:
    """Of the round with the median time. Captures of earlier rounds are removed."""
    costs = []
    for _ in range(rounds):
        with stdin.open() as given, tempfile.TemporaryFile("w+") as output:
            variables = os.environ | {name: str(value) for name, value in env.items()}
            os.sync()
            start = time.perf_counter()
            process = subprocess.Popen(
                map(str, command), stdin=given, stdout=output, stderr=subprocess.DEVNULL, env=variables
            )
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            if status:
                sys.exit(f"{command} failed")
            output.seek(max(os.fstat(output.fileno()).st_size - 200, 0))
            costs.append(Cost(seconds, usage.ru_maxrss / 1024, output.read()))
        for old in Path().glob("*.old*.btrace"):
            old.unlink()
    return statistics.median_low(costs)


def floods(mkl: Path) -> None:
    subprocess.run(
        ["cc", "-O2", "-xc", "-", "-xnone", mkl, f"-Wl,-rpath,{mkl.parent}", "-o", "flood"],
        input=FLOOD,
        text=True,
        check=True,
    )
    os.environ |= {"MKL_THREADING_LAYER": "sequential", "BLASTRACE_LOG_PATH": "log"}
    plain = cost(["./flood", CALLS])
    verbose = cost(["./flood", CALLS], MKL_VERBOSE=1, MKL_VERBOSE_OUTPUT_FILE="mkl.log")
    Path("mkl.log").unlink()
    peer = (verbose.seconds - plain.seconds) / CALLS * 1e6
    print(f"{CALLS:,} 4x4 dgemms with changing data take {plain.seconds:.2f} s and {plain.output.strip()} MB.")
    print("What each call costs more; the megabytes of the program and of the largest process (of a tenth as many):")
    print(f"  {'MKL_VERBOSE, to a file':34}{peer:7.2f} us")
    for label, options, arguments, env in [
        ("trace", ["--layer", "trace"], [], {}),
        ("trace, with alpha changing too", ["--layer", "trace"], ["alpha"], {}),
        ("profile", ["--layer", "profile"], [], {}),
        ("NaN check", [], [], {"BLASTRACE_CHECK_NUMERICS": 2}),
        ("capture", ["-o", "flood.btrace"], [], {}),
    ]:
        tenth, whole = (
            cost([*BLASTRACE, "run", *options, "./flood", calls, *arguments], **env) for calls in (CALLS // 10, CALLS)
        )
        added = (whole.seconds - plain.seconds) / CALLS * 1e6
        memory = f"{int(whole.output)} ({int(tenth.output)}) and {whole.megabytes:.0f} ({tenth.megabytes:.0f}) MB"
        print(f"  {label:34}{added:7.2f} us, {peer / added:4.1f}x cheaper; {memory}", flush=True)


def fit() -> None:
    program = [sys.executable, "-c", FIT]
    plain, captured = cost(program, 5), cost([*BLASTRACE, "run", "-o", "fit.btrace", *program], 5)
    calls = subprocess.check_output([*BLASTRACE, "stats", "fit.btrace"], text=True).split()[0]
    ratio = captured.seconds / plain.seconds
    print(f"A LogisticRegression takes {plain.seconds:.2f} s, and {ratio:.2f}x that with its {calls} calls captured.")


def lapack_tester() -> None:
    lapack = LIBRARIES / "lapack"
    options = {"rounds": 1, "stdin": lapack / "dtest.in", "LD_LIBRARY_PATH": f"{LIBRARIES}/blas:{lapack}"}
    alone = cost([lapack / "xlintstd"], **options)
    profiled = cost([*BLASTRACE, "run", "--layer", "profile", lapack / "xlintstd"], **options)
    calls = sum(int(line.split()[-2]) for line in Path("log").read_text().splitlines() if line.startswith("-"))
    took = f"{profiled.seconds:.1f} s and {profiled.megabytes:.0f} MB"
    print(f"xlintstd takes {alone.seconds:.1f} s. Its {calls:,} calls are profiled in {took}.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    library = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        floods(library)
        replaying.main(Path("flood.btrace"), [])
        Path("flood.btrace").unlink()
        fit()
        lapack_tester()
