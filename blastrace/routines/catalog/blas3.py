"""Descriptions of the matrix-matrix routines."""

from functools import partial
from typing import Any

from blastrace.routines.layout import Structure
from blastrace.routines.operand import matrix, square, vector
from blastrace.routines.parameters import flag
from blastrace.routines.precision import Typing, mixed, typed
from blastrace.routines.routine import Routine, describe
from blastrace.routines.sizes import Choice

_describe = partial(describe, family="Level 3", skips_zeros=True, zero_leading=True, compute_bound=True)

_BY_SIDE = Choice("side", "L", "m", "n")
_M_BY_N = matrix("m", "n")
_TRIANGLE = square("triangular", order=_BY_SIDE).times("alpha")


def _factors(rows: str) -> dict[str, Any]:
    return {"a": matrix(rows, "k", op="transa").times("alpha"), "b": matrix("k", "n", op="transb").times("alpha")}


def _gemm_flops(v: Any) -> float:
    return float(2 * v.m * v.n * max(v.k, 1))


def _sided_flops(v: Any) -> float:
    return float(v.m * v.n * (v.m if v.side == "L" else v.n))


def _sided_product(name: str, letters: str, structure: Structure) -> Routine:
    operands = {
        "a": square(structure, order=_BY_SIDE).times("alpha"),
        "b": _M_BY_N.times("alpha"),
        "c": _M_BY_N.updated().times("beta"),
    }
    summary = "C = alpha A B + beta C, or alpha B A + beta C on side R"
    params = "side uplo m n alpha a lda b ldb beta c ldc"
    return _describe(name, summary, params, typed("{}" + name, letters), operands, lambda v: 2 * _sided_flops(v))


def _rank_k(typings: list[Typing], summary: str, structure: Structure, factors: str, products: int = 1) -> Routine:
    operands = {name: matrix("n", "k", op="transa").times("alpha") for name in factors}
    operands["c"] = square(structure).updated().times("beta")
    return _describe(
        typings[0].name[1:],
        summary,
        f"uplo transa n k alpha {' '.join(f'{name} ld{name}' for name in factors)} beta c ldc",
        typings,
        operands,
        lambda v: products * v.n * v.n * v.k,
        {"transa": flag("NTC", if_complex="NC" if structure == "hermitian" else "NT")},
    )


# fmt: off
LEVEL_3 = [
    _describe("gemm", "C = alpha op(A) op(B) + beta C", "transa transb m n k alpha a lda b ldb beta c ldc",
              typed("{}gemm", "s d c z h"), {**_factors("m"), "c": _M_BY_N.updated().times("beta")}, _gemm_flops),
    _describe("gemm_ex", "D = alpha op(A) op(B) + beta C",
              "transa transb m n k alpha a a_type lda b b_type ldb beta c c_type ldc d d_type ldd compute_type"
              " algo solution_index flags",
              mixed("gemm_ex", "s s s s s", "d d d d d", "c c c c c", "z z z z z", "h h h h h", "h h h h s",
                    "h h s s s", "bf bf bf bf s", "bf bf s s s", "i8_r i8_r i32_r i32_r i32_r"),
              {**_factors("m"), "c": _M_BY_N.times("beta"), "d": _M_BY_N.written("c")}, _gemm_flops,
              in_place={"d": "c"}, takes_fused_steps=True),
    _describe("gemmt", "one triangle of C = alpha op(A) op(B) + beta C",
              "uplo transa transb n k alpha a lda b ldb beta c ldc",
              typed("{}gemmt", netlib=""), {**_factors("n"), "c": square("symmetric").updated().times("beta")},
              lambda v: v.k * v.n * (v.n + 1)),
    _sided_product("symm", "s d c z", "symmetric"),
    _sided_product("hemm", "c z", "hermitian"),
    _rank_k(typed("{}syrk"), "C = alpha op(A) op(A)^T + beta C", "symmetric", "a"),
    _rank_k(typed("{}herk", "c z", real="alpha beta"), "C = alpha op(A) op(A)^H + beta C", "hermitian", "a"),
    _rank_k(typed("{}syrkx", netlib=""), "one triangle of C = alpha op(A) op(B)^T + beta C", "symmetric", "ab"),
    _rank_k(typed("{}herkx", "c z", netlib="", real="beta"),
            "one triangle of C = alpha op(A) op(B)^H + beta C", "hermitian", "ab"),
    _rank_k(typed("{}syr2k"),
            "C = alpha op(A) op(B)^T + alpha op(B) op(A)^T + beta C", "symmetric", "ab", products=2),
    _rank_k(typed("{}her2k", "c z", real="beta"),
            "C = alpha op(A) op(B)^H + conj(alpha) op(B) op(A)^H + beta C", "hermitian", "ab", products=2),
    _describe("trmm", "C = alpha op(A) B, or alpha B op(A) on side R; C may be B",
              "side uplo transa diag m n alpha a lda b ldb c ldc",
              typed("{}trmm"), {"a": _TRIANGLE, "b": _M_BY_N.times("alpha"), "c": _M_BY_N.written("b")}, _sided_flops,
              in_place={"c": "b"}),
    _describe("trsm", "B = the solution of op(A) X = alpha B, or of X op(A) = alpha B on side R",
              "side uplo transa diag m n alpha a lda b ldb",
              typed("{}trsm"), {"a": _TRIANGLE, "b": _M_BY_N.updated().times("alpha")}, _sided_flops),
    _describe("geam", "C = alpha op(A) + beta op(B)", "transa transb m n alpha a lda beta b ldb c ldc",
              typed("{}geam", netlib=""),
              {"a": matrix("m", "n", op="transa").times("alpha"), "b": matrix("m", "n", op="transb").times("beta"),
               "c": _M_BY_N.written("a", "b")},
              lambda v: 3 * v.m * v.n),
    _describe("dgmm", "C = diag(x) A, or A diag(x) on side R", "side m n a lda x incx c ldc",
              typed("{}dgmm", netlib=""), {"a": _M_BY_N, "x": vector(_BY_SIDE), "c": _M_BY_N.written("a")},
              lambda v: v.m * v.n, zero_increments=True),
]
# fmt: on
