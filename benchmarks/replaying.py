"""What `replay --verify` costs for each call of a capture: `python benchmarks/replaying.py CAPTURE [BACKEND]...`."""

import sys
import time
from pathlib import Path

from processes import measured

from blastrace.formats import Record, open_log

BACKENDS = ("host", "opencl")


def reading_cost(capture: Path) -> tuple[int, float]:
    """The calls, and the seconds that it takes to read them with their operands."""
    calls, start = 0, time.perf_counter()
    with open_log(capture) as log:
        for entry in log:
            if isinstance(entry, Record):
                entry.inputs()
                entry.outputs()
                calls += 1
    return calls, time.perf_counter() - start


def replay_cost(capture: Path, backend: str, *options: str) -> tuple[float, float]:
    """The seconds of the whole command, in which no call may fail, and the peak megabytes of its larger process."""
    command = ["-m", "blastrace", "replay", "--verify", "--backend", backend, *options, capture]
    measured(*command, "--calls", "1-1000")  # so that the kernels are compiled
    return measured(*command)


def main(capture: Path, backends: list[str]) -> None:
    calls, seconds = reading_cost(capture)
    print(f"{f'reading {calls:,} calls':36} {seconds / calls * 1e6:6.1f} us a call")
    for backend in backends or BACKENDS:
        for options in ([], ["--json"]):
            seconds, megabytes = replay_cost(capture, backend, *options)
            title = " ".join(["replay --verify on", backend, *options])
            print(f"{title:36} {seconds / calls * 1e6:6.1f} us a call, {megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
