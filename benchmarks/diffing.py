"""The time and memory of `blastrace diff` on long traces, beside GNU diff on the same text."""

import random
import re
import subprocess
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


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "a.csv"), Path(folder, "b.csv")
        for title, logs in CASES.items():
            for count in (CALLS // 10, CALLS):
                for path, lines in zip(paths, logs(count), strict=True):
                    with path.open("w") as file:
                        file.writelines(lines)
                seconds, megabytes = measured("-m", "blastrace", "diff", *paths, allowed=(1,))
                start = time.perf_counter()
                subprocess.run(["diff", *paths], stdout=subprocess.DEVNULL, check=False)
                peer = time.perf_counter() - start
                print(f"{title:26} {count:9,} calls {seconds:5.1f} s {megabytes:5.0f} MB   GNU diff {peer:4.1f} s")


if __name__ == "__main__":
    main()
