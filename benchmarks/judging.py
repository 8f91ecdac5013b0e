"""The memory that judging takes for a call with one operand of 1 GB, and the time: `python benchmarks/judging.py`."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

# Each has a bench line, and a program that makes the same call.
CALLS = {
    "dgemv, with a large input": ("-f gemv -r d -m 11180 -n 11180", "random((11180, 11180)) @ random(11180)"),
    "dgemm, with a large output": ("-f gemm -r d -m 11180 -n 11180 -k 8", "random((11180, 8)) @ random((8, 11180))"),
    "sgemm, with long sums": (
        "-f gemm -r s -m 4000 -n 8 -k 62500",
        "random((4000, 62500), 'f') @ random((62500, 8), 'f')",
    ),
}
PROGRAM = "import numpy; random = numpy.random.default_rng(0).random; {}"


def held_by(pid: int) -> list[float]:
    """The gigabytes of a process and of each one under it. A shared page counts once in all."""
    with suppress(OSError, IndexError):
        kilobytes = int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
        children = " ".join(task.read_text() for task in Path(f"/proc/{pid}/task").glob("*/children"))
        return [kilobytes * 1024 / 1e9, *(each for child in children.split() for each in held_by(int(child)))]
    return [0]


def report(title: str, *arguments: object, data: str = "") -> None:
    start, largest, together = time.perf_counter(), 0.0, 0.0
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        held = held_by(process.pid)
        largest, together = max(largest, *held), max(together, sum(held))
        time.sleep(0.02)
    if process.returncode:
        sys.exit(f"{arguments} failed")
    seconds = time.perf_counter() - start
    print(f"  {title:32}{together:5.2f} GB in all, {largest:5.2f} in one process, {seconds:5.1f} s", flush=True)


def main(folder: Path) -> None:
    log, capture, blastrace = folder / "call.log", folder / "call.btrace", ["-m", "blastrace"]
    for title, (options, product) in CALLS.items():
        program = ["-c", PROGRAM.format(product)]
        log.write_text(f"blastrace bench {options}\n")
        subprocess.run([sys.executable, *blastrace, "run", "-o", capture, sys.executable, *program], check=True)
        print(title)
        report("the program alone", *program)
        report("check, with the program", *blastrace, "check", sys.executable, *program)
        report("replay --verify of a text log", *blastrace, "replay", "--verify", "--backend", "host", log)
        report("replay --verify of a capture", *blastrace, "replay", "--verify", "--backend", "host", capture)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
