"""Tunes CLBlast's GEMM for the device, so that the benchmark compares like with like.

CLBlast's own tuner tries thousands of kernels, which takes hours on PoCL. This climbs through the same parameters.
"""

import ctypes
import json
import os
import random
import time
from pathlib import Path

import click
import pyopencl as cl

from benchmarks.blas.measure import disagreement, first_run, operands
from benchmarks.blas.rows import call
from blastrace.backends.clblast import CLBlast
from blastrace.blas.handle import new_queue
from blastrace.interfaces import clblast
from blastrace.kernels.runtime.engine import Engine
from blastrace.routines.errors import Error

Parameters = dict[str, int]

PRECISIONS = {"sgemm": 32, "dgemm": 64, "cgemm": 3232, "zgemm": 6464}  # as CLBlast numbers them
SHARED = {"MWG": (16, 32, 64, 128), "MDIMC": (2, 4, 8, 16, 32), "NDIMC": (2, 4, 8, 16, 32)}
SHARED |= {"VWM": (1, 2, 4, 8, 16), "VWN": (1, 2, 4, 8, 16)}
# CLBlast has two kernels: one with tiles in local memory, and one with tiles in registers.
SPACES = [
    SHARED
    | {"NWG": SHARED["MWG"], "KWG": (16, 32), "KWI": (1, 2, 8)}
    | dict.fromkeys(("STRM", "STRN", "SA", "SB"), (0, 1)),
    SHARED | {"KREG": (1, 2, 4, 8, 16)},
]
PLAIN = {"MWG": 64, "NWG": 64, "MDIMC": 8, "NDIMC": 8, "VWM": 4, "VWN": 4, "STRM": 0, "STRN": 0}
STARTS = [
    PLAIN | {"GEMMK": 0, "KWG": 16, "KWI": 2, "KREG": 1, "SA": 1, "SB": 1},
    PLAIN | {"GEMMK": 1, "KWG": 1, "KWI": 1, "KREG": 4, "SA": 0, "SB": 0},
]
FOR_A_GPU = {"MWG": 128, "NWG": 128, "MDIMC": 16, "NDIMC": 16, "STRM": 1, "STRN": 1}
FOR_A_CPU = {"MWG": 32, "NWG": 32, "MDIMC": 2}


def override(device: cl.Device, name: str, parameters: Parameters) -> None:
    """For the rest of this process."""
    every = parameters | {"MDIMA": parameters["MDIMC"], "NDIMB": parameters["NDIMC"]}
    names = (ctypes.c_char_p * len(every))(*(key.encode() for key in every))
    values, count = (ctypes.c_size_t * len(every))(*every.values()), ctypes.c_size_t(len(every))
    function = ctypes.CDLL(clblast.FILE).CLBlastOverrideParameters
    if status := function(ctypes.c_void_p(device.int_ptr), b"Xgemm", PRECISIONS[name], count, names, values):
        raise Error(f"CLBlast refused the parameters for {name}, with status {status}")


def is_valid(p: Parameters, most_sums: int) -> bool:
    multiples = [(p["MWG"], p["MDIMC"] * p["VWM"]), (p["NWG"], p["NDIMC"] * p["VWN"])]
    multiples += [(p["KREG"], p["VWN"])] if p["GEMMK"] else [(p["KWG"], p[key]) for key in ("KWI", "MDIMC", "NDIMC")]
    sums = p["MWG"] * p["NWG"] // (p["MDIMC"] * p["NDIMC"])
    return sums <= most_sums and all(whole % part == 0 for whole, part in multiples)


def neighbour(parameters: Parameters, chance: random.Random) -> Parameters:
    space = SPACES[parameters["GEMMK"]]
    changed = parameters | {key: chance.choice(space[key]) for key in chance.sample(list(space), 2)}
    return changed | {"NWG": changed["MWG"]} if changed["GEMMK"] else changed


def tuned(engine: Engine, name: str, seconds: float) -> Parameters | None:
    """None unless they beat the stock parameters."""
    product, backend = call(name, size=2048 if engine.device.is_gpu else 1024), CLBlast(engine)
    stock_job, wanted = first_run(backend, *operands(product))
    stock = min(stock_job.run(), stock_job.run())

    def time_with(parameters: Parameters) -> float:
        override(engine.queue.device, name, parameters)
        placed, memory = operands(product)
        try:
            job, got = first_run(backend, placed, memory)
        except Error:  # such as too much local memory
            return float("inf")
        return float("inf") if disagreement(placed, got, wanted) else min(job.run(), job.run())

    chance, deadline = random.Random(0), time.perf_counter() + seconds
    lanes = max(engine.device.vector_bytes // product.element_size("a"), 1)
    starts = [*STARTS, STARTS[0] | FOR_A_GPU if engine.device.is_gpu else STARTS[1] | FOR_A_CPU | {"VWM": lanes}]
    # With more for a work-item, one build takes many seconds.
    most_sums = 512 // product.element_size("a") if engine.device.is_gpu else 256
    tried = [(time_with(start), start) for start in starts]
    while time.perf_counter() < deadline:
        tried.sort(key=lambda pair: pair[0])
        candidate = neighbour(chance.choices(tried, [4.0**-rank for rank in range(len(tried))])[0][1], chance)
        if is_valid(candidate, most_sums) and all(candidate != known for _, known in tried):
            tried.append((time_with(candidate), candidate))
    least, best = min(tried, key=lambda pair: pair[0])
    print(f"{name}: the best of {len(tried)} kernels has {stock / least:.2f} times the stock one's speed")
    return best if least < stock else None


@click.command()
@click.argument("output", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--seconds", default=120.0, show_default=True, help="The search's time for each of the four precisions.")
def main(output: Path, seconds: float) -> None:
    """Writes OUTPUT, for the benchmark's --clblast-tuning. BLASTRACE_DEVICE picks the device."""
    os.environ["POCL_AFFINITY"] = "1"  # as in the benchmark
    engine = Engine(new_queue())
    found = {name: tuned(engine, name, seconds) for name in PRECISIONS}
    output.write_text(json.dumps({name: parameters for name, parameters in found.items() if parameters}) + "\n")


if __name__ == "__main__":
    main()
