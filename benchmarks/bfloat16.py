"""Times large bfloat16 products on the CPU beside oneDNN, as PyTorch calls it. Both must have the same cores."""

import time
from collections.abc import Callable
from functools import partial
from itertools import product
from statistics import geometric_mean, median

import click
import ml_dtypes
import numpy as np
import pyopencl.array
import torch

import blastrace
from blastrace.kernels.gemm import pairs

ROUNDS, REPEATS = 7, 3
SETTLE_SECONDS = 0.05  # OpenMP's threads spin for a while after their work


def seconds_of(run: Callable[[], object]) -> float:
    time.sleep(SETTLE_SECONDS)
    run()
    start = time.perf_counter()
    for _ in range(REPEATS):
        run()
    return (time.perf_counter() - start) / REPEATS


def ratio_for(handle: blastrace.Handle, n: int, orders: tuple[str, str]) -> float:
    drawn = np.random.default_rng(0).uniform(-1, 1, (2, n, n))
    factors = [values.astype(ml_dtypes.bfloat16, order=order) for values, order in zip(drawn, orders, strict=True)]
    a, b, c = (pyopencl.array.to_device(handle.queue, each) for each in (*factors, np.zeros((n, n), factors[0].dtype)))
    tensors = [torch.from_numpy(each.view(np.int16)).view(torch.bfloat16) for each in factors]
    wanted = torch.empty(n, n, dtype=torch.bfloat16)

    def ours() -> None:
        blastrace.matmul(a, b, out=c, handle=handle)
        handle.queue.finish()

    times = [(seconds_of(ours), seconds_of(partial(torch.mm, *tensors, out=wanted))) for _ in range(ROUNDS)]
    np.testing.assert_allclose(c.get().astype(np.float32), wanted.float().numpy(), rtol=2**-6, atol=2**-8)
    our_speed, their_speed = (2 * n**3 / median(each) / 1e9 for each in zip(*times, strict=True))
    print(f"n = {n}, orders {''.join(orders)}: blastrace {our_speed:,.0f} GFLOP/s, oneDNN {their_speed:,.0f}")
    return our_speed / their_speed


@click.command()
@click.option("--method", type=click.Choice(pairs.Method), help="In place of the one that blastrace would pick.")
def main(method: pairs.Method | None) -> None:
    """BLASTRACE_DEVICE picks the device, and ONEDNN_MAX_CPU_ISA limits oneDNN's instructions."""
    if method is not None:
        pairs.fastest_method = lambda: method
    with blastrace.Handle() as handle:
        cores = handle.queue.device.max_compute_units
        torch.set_num_threads(cores)
        print(f"{handle.queue.device.name}, {cores} cores, {pairs.fastest_method().name}; PyTorch {torch.__version__}")
        ratios = [ratio_for(handle, n, orders) for n in (2048, 2000) for orders in product("CF", "CF")]
    print(f"against oneDNN: {min(ratios):.2f} at worst, mean {geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
