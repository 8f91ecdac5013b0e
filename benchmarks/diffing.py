"""The time and memory of `blastrace diff` on long traces and captures, beside GNU diff or cmp on the same files."""

import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from processes import measured

CALLS, CHANGES = 1_000_000, 100


def gemm(m: int, alpha: float = 1, letter: str = "d") -> str:
    return f"blastrace_{letter}gemm,N,N,{m},64,64,{alpha},b0,{m},b1,64,0,b2,{m},atomics_not_allowed\n"


def varied(count: int, seed: int = 0, letter: str = "d") -> Iterator[str]:
    """1,000 shapes in random order, each call with an alpha of its own."""
    draw = random.Random(seed)
    return (gemm(draw.randint(1, 1000), draw.random(), letter) for _ in range(count))


def changed(lines: Iterator[str], count: int) -> Iterator[str]:
    """With calls removed, added and altered at random places."""
    places = {place: kind % 3 for kind, place in enumerate(random.Random(1).sample(range(count), CHANGES))}
    for place, line in enumerate(lines):
        yield ("", line + gemm(5000), line.replace(",64,64,", ",64,32,"), line)[places.get(place, 3)]


def same(count: int) -> Iterator[str]:
    return (gemm(64) for _ in range(count))


def addressed(lines: Iterator[str], seed: int) -> Iterator[str]:
    """As rocBLAS spells them, with operands that never lie where they lay before."""
    draw = random.Random(seed)
    for line in lines:
        text = re.sub(r"\bb\d\b", lambda _: hex(0x7F0000000000 + (draw.getrandbits(32) << 8)), line)
        yield text.replace("blastrace_", "rocblas_")


CASES: dict[str, Callable[[int], tuple[Iterator[str], Iterator[str]]]] = {
    "100 scattered changes": lambda count: (varied(count), changed(varied(count), count)),
    "the same, with addresses": lambda count: (
        addressed(varied(count), 1),
        addressed(changed(varied(count), count), 2),
    ),
    "the same, in equal calls": lambda count: (same(count), changed(same(count), count)),
    "every precision differs": lambda count: (varied(count), varied(count, letter="s")),
    "unrelated calls": lambda count: (varied(count), varied(count, seed=1)),
}


ITERATION = """
import sys, numpy as np
weights = np.random.default_rng(0).normal(size=(8, 8)) * 2
x = np.ones((8, 2)) + float(sys.argv[2])
for _ in range(int(sys.argv[1])):
    x = np.sin(weights @ x)
"""
# OpenBLAS's kernels in the two runs, and what is added to the second one's start.
CAPTURES = {
    "captures, equal": (("Haswell", "Haswell"), 0),
    "captures, rounding grows": (("Haswell", "Sandybridge"), 0),
    "captures, other data": (("Haswell", "Haswell"), 0.5),
}


def report(title: str, count: int, paths: tuple[Path, Path], peer: list[str]) -> None:
    seconds, megabytes = measured("-m", "blastrace", "diff", *paths, allowed=(0, 1))
    start = time.perf_counter()
    subprocess.run([*peer, *paths], stdout=subprocess.DEVNULL, check=False)
    peer_seconds = time.perf_counter() - start
    print(
        f"{title:26} {count:9,} calls {seconds:5.1f} s {megabytes:5.0f} MB   {peer[0]} {peer_seconds:4.1f} s",
        flush=True,
    )


def traces(paths: tuple[Path, Path]) -> None:
    for title, logs in CASES.items():
        for count in (CALLS // 10, CALLS):
            for path, lines in zip(paths, logs(count), strict=True):
                with path.open("w") as file:
                    file.writelines(lines)
            report(title, count, paths, ["diff"])


def captures(paths: tuple[Path, Path]) -> None:
    for title, (kernels, shift) in CAPTURES.items():
        for count in (CALLS // 10, CALLS):
            for path, kernel, start in zip(paths, kernels, (0, shift), strict=True):
                path.unlink(missing_ok=True)
                program = [sys.executable, "-c", ITERATION, str(count), str(start)]
                run = [sys.executable, "-m", "blastrace", "run", "-o", str(path), "--", *program]
                subprocess.run(run, env=os.environ | {"OPENBLAS_CORETYPE": kernel}, check=True)
            report(title, count, paths, ["cmp", "--verbose"])


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for part in (traces, captures):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part((Path(folder, "a"), Path(folder, "b")))


if __name__ == "__main__":
    main()
