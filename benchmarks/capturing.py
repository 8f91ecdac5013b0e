"""The speed and size of captures, beside a plain file write, and the memory that replaying a large one takes."""

import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from processes import measured

import blastrace
from blastrace import blas
from blastrace.layers.inspection import Inspector
from blastrace.layers.observer import Ending, Origin
from blastrace.layers.settings import read_settings
from blastrace.routines import Call, Ref, logged_names

N, MATRICES, ROUNDS = 1448, 128, 5  # 16 MiB a matrix, 2 GiB in all


def products(handle: blastrace.Handle, a: np.ndarray, calls: int, fresh: bool) -> float:
    """The seconds of so many gemv calls; if `fresh`, each is on data that no call has seen."""
    n = len(a)
    x, y = np.ones(n), np.zeros(n)
    start = time.perf_counter()
    for _ in range(calls):
        a[0, 0] += fresh
        blas.gemv(handle, "N", n, n, 1, a, n, x, 1, 0, y, 1)
    return time.perf_counter() - start


def plain_write(path: Path, a: np.ndarray) -> float:
    start = time.perf_counter()
    with path.open("wb", buffering=0) as file:
        for _ in range(MATRICES):
            file.write(a.data)
    return time.perf_counter() - start


def layer_alone(path: Path, a: np.ndarray) -> float:
    """The capture layer's own work on the same matrices, with no kernel between its two steps."""
    routine, precision = logged_names()["dscal"]
    call = Call(routine, precision, {"n": a.size, "alpha": 1.0, "x": Ref(0), "incx": 1})
    with closing(Inspector(read_settings({}, layers="capture", capture_path=path))) as inspector:
        start = time.perf_counter()
        for _ in range(MATRICES):
            a[0, 0] += 1
            inspector.begin(call, Origin(), {"x": a.reshape(1, -1)})(Ending())
        return time.perf_counter() - start


def main() -> None:
    a = np.random.default_rng(0).random((N, N))
    with blastrace.Handle() as handle, tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "capture.btrace")
        products(handle, a, 2, fresh=False)
        rounds = []
        for _ in range(ROUNDS):
            path.unlink(missing_ok=True)
            plain = plain_write(path, a)
            path.unlink()
            alone = layer_alone(path, a)
            path.unlink()
            with blastrace.tracing("capture", capture_path=path):
                captured = products(handle, a, MATRICES, fresh=True)
            rounds.append((plain, alone, captured - products(handle, a, MATRICES, fresh=True)))
        speeds = [MATRICES * a.nbytes / statistics.median(times) / 1e9 for times in zip(*rounds, strict=True)]
        titles = ("a plain write", "the capture layer", "all that capture adds to gemv calls")
        for title, speed in zip(titles, speeds, strict=True):
            print(f"{title:42} {speed:.2f} GB/s, {speed / speeds[0]:.2f} of the plain write")

        for calls in ("1-10", "1-"):
            _, megabytes = measured("-m", "blastrace", "replay", "--verify", "--calls", calls, path)
            size = f"{path.stat().st_size / 1e9:.2f} GB capture, whose calls hold {a.nbytes / 1e6:.0f} MB each"
            print(f"replay --verify --calls {calls:4} of a {size}: {megabytes:.0f} MB in its largest process")

        path.unlink()
        with blastrace.tracing("capture", capture_path=path):
            products(handle, a, 1000, fresh=False)
        print(f"1,000 calls on one matrix of {a.nbytes / 1e6:.1f} MB: a capture of {path.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
