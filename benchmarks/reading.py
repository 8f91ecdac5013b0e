"""How fast logs are read, and in how much memory: python benchmarks/reading.py [--lines N]."""

import random
import tempfile
from pathlib import Path

import click
from processes import measured

SHAPES = 1000
STATS = ["-m", "blastrace", "stats"]
# What replay and diff do: every call with its scalars and operands.
CALLS = ["-c", "import sys, blastrace.formats as f\nfor entry in f.read_log(sys.argv[1]): pass"]
# The peer does the least that a reader must.
CSV = ["-c", "import sys, csv\nfor row in csv.reader(open(sys.argv[1])): pass"]


def write_log(path: Path, lines: int, native: bool) -> Path:
    """Operands change from line to line, and in a native trace alpha does too."""
    rng = random.Random(0)
    shapes = [[rng.randrange(1, 2000) for _ in "mnk"] for _ in range(SHAPES)]
    with path.open("w") as log:
        for _ in range(lines):
            m, n, k = rng.choice(shapes)
            if native:
                start = f"blastrace_dgemm,N,N,{m},{n},{k},{rng.random()}"
                a, b, c = (f"b{rng.randrange(300)}" for _ in "abc")
            else:
                start = f"rocblas_sgemm,N,N,{m},{n},{k},1"
                a, b, c = (hex(0x7F0000000000 + (rng.getrandbits(30) << 8)) for _ in "abc")
            log.write(f"{start},{a},{m},{b},{k},0,{c},{m},atomics_not_allowed\n")
    return path


@click.command()
@click.option("--lines", default=2_000_000, show_default=True)
def main(lines: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        small, tenth, large = (write_log(Path(folder, str(n)), n, native=False) for n in (20, lines // 10, lines))
        native = write_log(Path(folder, "native"), lines // 10, native=True)
        rows = [
            ("stats, rocBLAS trace", STATS, large, lines),
            ("csv.reader, the same", CSV, large, lines),
            ("stats, a tenth of it", STATS, tenth, lines // 10),
            ("stats, 20 lines", STATS, small, 20),
            ("read_log, rocBLAS trace", CALLS, tenth, lines // 10),
            ("read_log, native, new scalars", CALLS, native, lines // 10),
        ]
        for name, arguments, log, count in rows:
            seconds, megabytes = measured(*arguments, log)
            print(f"{name:30} {count:9,} lines {seconds:6.2f} s {count / seconds:9,.0f}/s {megabytes:4.0f} MB")


if __name__ == "__main__":
    main()
