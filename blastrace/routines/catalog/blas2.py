"""Descriptions of the matrix-vector routines."""

from functools import partial
from typing import Any

from blastrace.routines.layout import Structure
from blastrace.routines.operand import Operand, Storage, band, matrix, square, vector
from blastrace.routines.precision import Typing, typed
from blastrace.routines.routine import Routine, describe
from blastrace.routines.sizes import Choice

_describe = partial(describe, family="Level 2", skips_zeros=True)

# How each storage appears in a parameter list: the sizes, then the matrix.
_PARAMS = {"dense": ("n", "a lda"), "band": ("n k", "a lda"), "packed": ("n", "a")}

_HALF_GEMV = [
    Typing(f"{name}gemv", (data, out), {"alpha": "f32_r", "beta": "f32_r", "y": out}, batched_only=True)
    for name, data, out in [
        ("hsh", "f16_r", "f16_r"),
        ("hss", "f16_r", "f32_r"),
        ("tst", "bf16_r", "bf16_r"),
        ("tss", "bf16_r", "f32_r"),
    ]
]


def _beside_diagonal(v: Any) -> float:
    """The elements on one side of the diagonal of a square matrix, banded or not."""
    width = min(getattr(v, "k", v.n), v.n - 1)
    return float(width * (v.n - (width + 1) / 2))


def _general_product(a: Operand) -> dict[str, Operand]:
    x, y = vector(Choice("transa", "N", "n", "m")), vector(Choice("transa", "N", "m", "n"))
    return {"a": a.times("alpha"), "x": x.times("alpha"), "y": y.updated().times("beta")}


def _product(typings: list[Typing], structure: Structure, storage: Storage) -> Routine:
    sizes, a = _PARAMS[storage]
    operands = {
        "a": square(structure, storage).times("alpha"),
        "x": vector().times("alpha"),
        "y": vector().updated().times("beta"),
    }
    params = f"uplo {sizes} alpha {a} x incx beta y incy"
    name = typings[0].name[1:]
    return _describe(name, "y = alpha A x + beta y", params, typings, operands, _product_flops)


def _product_flops(v: Any) -> float:
    return float(4 * _beside_diagonal(v) + 4 * v.n)


def _triangular(name: str, summary: str, storage: Storage) -> Routine:
    sizes, a = _PARAMS[storage]
    operands = {"a": square("triangular", storage), "x": vector().updated()}
    params = f"uplo transa diag {sizes} {a} x incx"
    return _describe(name, summary, params, typed("{}" + name), operands, lambda v: 2 * _beside_diagonal(v) + v.n)


def _outer(name: str, letters: str, summary: str, **traits: Any) -> Routine:
    operands = {"x": vector("m").times("alpha"), "y": vector().times("alpha"), "a": matrix("m", "n").updated()}
    params = "m n alpha x incx y incy a lda"
    return _describe(name, summary, params, typed("{}" + name, letters), operands, lambda v: 2 * v.m * v.n, **traits)


def _update(typings: list[Typing], summary: str, structure: Structure, storage: Storage, vectors: str) -> Routine:
    operands = {name: vector().times("alpha") for name in vectors} | {"a": square(structure, storage).updated()}
    params = f"uplo n alpha {' '.join(f'{name} inc{name}' for name in vectors)} {_PARAMS[storage][1]}"
    return _describe(
        typings[0].name[1:],
        summary,
        params,
        typings,
        operands,
        lambda v: len(vectors) * v.n * (v.n + 2),
        conjugate_outer=structure == "hermitian",
    )


_SYR, _SYR2 = "A = alpha x x^T + A", "A = alpha x y^T + alpha y x^T + A"
_HER, _HER2 = "A = alpha x x^H + A", "A = alpha x y^H + conj(alpha) y x^H + A"
_MULTIPLY, _SOLVE = "x = op(A) x", "x = the solution of op(A) x = x"

# fmt: off
LEVEL_2 = [
    _describe("gemv", "y = alpha op(A) x + beta y", "transa m n alpha a lda x incx beta y incy",
              typed("{}gemv") + _HALF_GEMV, _general_product(matrix("m", "n")),
              lambda v: 2 * v.m * v.n + 2 * (v.m if v.transa == "N" else v.n)),
    _describe("gbmv", "y = alpha op(A) x + beta y", "transa m n kl ku alpha a lda x incx beta y incy",
              typed("{}gbmv"), _general_product(band("m", "n", "kl", "ku")),
              lambda v: 2 * min(v.m * v.n, min(v.m, v.n) * (v.kl + v.ku + 1))),
    _product(typed("{}symv", netlib="s d"), "symmetric", "dense"),
    _product(typed("{}sbmv", "s d"), "symmetric", "band"),
    _product(typed("{}spmv", "s d"), "symmetric", "packed"),
    _product(typed("{}hemv", "c z"), "hermitian", "dense"),
    _product(typed("{}hbmv", "c z"), "hermitian", "band"),
    _product(typed("{}hpmv", "c z"), "hermitian", "packed"),
    _triangular("trmv", _MULTIPLY, "dense"),
    _triangular("tbmv", _MULTIPLY, "band"),
    _triangular("tpmv", _MULTIPLY, "packed"),
    _triangular("trsv", _SOLVE, "dense"),
    _triangular("tbsv", _SOLVE, "band"),
    _triangular("tpsv", _SOLVE, "packed"),
    _outer("ger", "s d", "A = alpha x y^T + A"),
    _outer("geru", "c z", "A = alpha x y^T + A"),
    _outer("gerc", "c z", "A = alpha x y^H + A", conjugate_outer=True),
    _update(typed("{}syr", netlib="s d"), _SYR, "symmetric", "dense", "x"),
    _update(typed("{}spr", netlib="s d"), _SYR, "symmetric", "packed", "x"),
    _update(typed("{}syr2", netlib="s d"), _SYR2, "symmetric", "dense", "xy"),
    _update(typed("{}spr2", "s d"), _SYR2, "symmetric", "packed", "xy"),
    _update(typed("{}her", "c z", real="alpha"), _HER, "hermitian", "dense", "x"),
    _update(typed("{}hpr", "c z", real="alpha"), _HER, "hermitian", "packed", "x"),
    _update(typed("{}her2", "c z"), _HER2, "hermitian", "dense", "xy"),
    _update(typed("{}hpr2", "c z"), _HER2, "hermitian", "packed", "xy"),
]
# fmt: on
