"""What is measured: the rows of the table, and their calls."""

from itertools import cycle, product
from pathlib import Path
from typing import Any, NamedTuple

from blastrace.formats import Record, read_log
from blastrace.routines import Call, Role, logged_names
from blastrace.routines.defaults import completed
from blastrace.routines.types import cast

CPU_LOG_FLOPS = 5e9  # a log's larger calls are left to the GPU


class Row(NamedTuple):
    name: str
    calls: list[Call]
    mean: bool = False  # whether its calls differ so much that their geometric mean is shown beside the worst
    against_sgemm: bool = False  # whether the peer is our own sgemm of the same shape
    as_ampere: bool = False  # whether it is for Hopper alone, with its own instructions off


def call(name: str, types: tuple[str, ...] = (), **given: Any) -> Call:
    """Tightly stored. `size` stands for any of m, n and k. No library has a shortcut for alpha = -1."""
    routine, precision = logged_names()[name]
    precision = routine.precision(types) if types else precision
    args = dict.fromkeys(routine.named(Role.SIZE), given.get("size")) | {"alpha": -1, "beta": 0} | given
    args |= {key: cast(precision.of[key], args[key]) for key in routine.scalars if key in args}
    args |= dict(zip(routine.type_params, types, strict=False))
    return completed(Call(routine, precision, {key: args.get(key) for key in routine.params}))[0]


def label(made: Call) -> str:
    flags = "".join(made.args[name] for name in made.routine.named(Role.FLAG))
    sizes = "x".join(str(made.args[name]) for name in made.routine.named(Role.SIZE))
    batch = f"*{made.batch_count}" if made.batch_count > 1 else None
    return " ".join(filter(None, (made.name, made.args.get("a_type"), flags, sizes, batch)))


def standard_rows(gpu: bool) -> list[Row]:
    large = (4096, 4000) if gpu else (2048, 2000)
    half = large[0] // 2

    def square(name: str, types: tuple[str, ...] = (), sizes: tuple[int, ...] = large) -> list[Call]:
        return [call(name, types, size=n, transa=a, transb=b) for n, a, b in product(sizes, "NT", "NT")]

    def flagged(names: str, keys: str, letters: str) -> list[Call]:
        """Each routine with each set of flags, at the large sizes in turn."""
        return [
            call(name, size=n, **dict(zip(keys.split(), flags, strict=True)))
            for name in names.split()
            for flags, n in zip(letters.split(), cycle(large))
        ]

    def shaped(*shapes: tuple[int, int, int]) -> list[Call]:
        return [call(name, m=m, n=n, k=k) for name in ("sgemm", "dgemm") for m, n, k in shapes]

    def halves(name: str) -> list[Call]:
        return square("gemm_ex", (name,) * 4 + ("f32_r",))

    plain = [("sgemm", 4096)] if gpu else product(("sgemm", "dgemm"), (1536, 2000))
    vector_routines = ("{}axpy", "{}scal", "{}copy", "{}swap", "{}rot", "{}dot", "{}nrm2", "{}asum", "i{}amax")
    level_1 = [call(name.format(letter), n=1 << (26 if gpu else 25)) for name in vector_routines for letter in "sd"]
    mirrored = [call(name, size=4096, uplo=uplo) for name in ("ssymv", "dsymv", "chemv") for uplo in "UL"]
    solves = [call(name, size=4096, transa=flag) for name in ("strsv", "dtrsv") for flag in "NT"]
    level_2 = [call(name, size=4096) for name in ("sspmv", "chpmv", "ssyr", "ssyr2", "sspr", "cher")]
    level_2 += [call(name, size=4096, transa=flag) for name in ("strmv", "stpmv", "stpsv") for flag in "NT"]
    band = 1 << (18 if gpu else 14)  # CLBlast walks the whole square, which on a CPU takes minutes
    banded = [call("sgbmv", size=band, kl=31, ku=32, transa=flag) for flag in "NT"]
    banded += [call(name, n=band, k=63) for name in ("ssbmv", "dsbmv", "chbmv", "stbmv")]
    banded += [call("stbsv", n=1 << 14, k=63, transa=flag) for flag in "NT"]
    batches = [call("sgemm_strided_batched", size=n, batch_count=2 * half * 64 // n) for n in (16, 64, 256)]
    return [
        Row("sgemm, large", square("sgemm")),
        Row("dgemm, large", square("dgemm")),
        Row("cgemm, large", square("cgemm")),
        Row("zgemm, large", square("zgemm")),
        Row("fp16 gemm_ex, large", halves("f16_r"), against_sgemm=not gpu),
        Row("bf16 gemm_ex, large", halves("bf16_r"), against_sgemm=not gpu),
        *(Row(f"{name} NN, n = {n}", [call(name, size=n)]) for name, n in plain),
        Row("syrk", flagged("ssyrk dsyrk", "uplo transa", "LN LT UT UN")),
        Row("herk", flagged("cherk zherk", "uplo transa", "LN UC")),
        Row("symm", flagged("ssymm dsymm", "side uplo", "LL LU RU RL")),
        Row("trmm", flagged("strmm dtrmm", "side uplo transa", "LLN LLT RLT RLN")),
        Row("trsm", flagged("strsm dtrsm", "side uplo transa", "LLN LLT RLT RLN")),
        Row("gemv", [call(f"{letter}gemv", size=8192, transa=flag) for letter in "sd" for flag in "NT"]),
        Row("ger", [call(f"{letter}ger", size=8192) for letter in "sd"]),
        Row("level 1", level_1),
        Row("symv, hemv", mirrored),
        Row("trsv", solves),
        Row("banded level 2", banded, mean=True),
        Row("other level 2", level_2, mean=True),
        Row("other level 3", [call(name, size=half) for name in ("ssyr2k", "cher2k", "chemm", "ctrsm")], mean=True),
        Row("gemm, awkward sizes", shaped((half + 1,) * 3, (half - 3, half + 7, 777)), mean=True),
        Row("gemm, small", shaped((64,) * 3, (200,) * 3, (512,) * 3), mean=True),
        Row("gemm, skinny", shaped((4 * half, 16, half), (16, 4 * half, half), (2 * half, 2 * half, 16)), mean=True),
        Row("gemm, long k", shaped((32, 32, 256 * half), (256, 256, 32 * half)), mean=True),
        Row("gemm, batched", batches, mean=True),
        Row("dgemm, zgemm by Ampere's kernels", square("dgemm")[::3] + square("zgemm")[::6], as_ampere=True),
        Row("fp16, bf16 by Ampere's kernels", halves("f16_r")[::2] + halves("bf16_r")[1::2], as_ampere=True),
    ]


def log_row(path: Path, gpu: bool) -> Row:
    """The log's distinct shapes."""
    distinct = {each.shape_and_scalars: each for each in _logged(path, gpu)}
    return Row(f"shapes of {path.name}", list(distinct.values()), mean=True)


def halves_row(folder: Path, gpu: bool) -> Row:
    """The distinct fp16 and bfloat16 GEMM shapes of all the logs in the folder."""
    logged = (each for path in sorted(folder.iterdir()) for each in _logged(path, gpu))
    products = (each for each in logged if each.routine.compute_bound)
    halves = (_summed_in_fp32(each) for each in products if each.precision.of["a"] in ("f16_r", "bf16_r"))
    distinct = {(label(each), each.precision.types): each for each in halves}
    return Row("fp16 and bf16 shapes of logs", list(distinct.values()), mean=True)


def _summed_in_fp32(logged: Call) -> Call:
    """cuBLAS's hgemm sums in fp16. Some logs have an alpha that overflows."""
    if logged.routine.type_params:
        return logged.changed(alpha=1.0)
    return call(f"{logged.routine.name}_ex", ("f16_r",) * 4 + ("f32_r",), **{**logged.args, "alpha": 1})


def _logged(path: Path, gpu: bool) -> list[Call]:
    """Its calls, without the fused steps and the lower precision that only some libraries have."""
    records = (entry for entry in read_log(path, operands=False) if isinstance(entry, Record))
    calls = (completed(record.call.on_terms(None))[0] for record in records)
    return [each for each in calls if gpu or each.flops < CPU_LOG_FLOPS]
