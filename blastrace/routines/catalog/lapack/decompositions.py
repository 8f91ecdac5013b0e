"""Descriptions of the routines for eigenvalues and singular values."""

from collections.abc import Callable
from typing import Any

from blastrace.routines.catalog.lapack.shorthand import (
    BESIDE_DIAGONAL,
    CHOLESKY,
    FEWER,
    M_BY_N,
    SQUARE,
    WORK_AND_INTEGERS,
    WORK_AND_REAL,
    describe_lapack,
    elimination,
    integers,
    reals,
)
from blastrace.routines.operand import Operand, cells, matrix, square
from blastrace.routines.parameters import Parameter, Role, flag
from blastrace.routines.routine import Routine
from blastrace.routines.sizes import Choice, IfLess, Size, Sum, minus
from blastrace.routines.workspace import Workspace

_THREE_KINDS = Workspace("work lwork iwork liwork", if_complex="work lwork rwork lrwork iwork liwork")
_TRIDIAGONAL_WORK = Workspace("work lwork iwork liwork", is_real=True)


def _matrix_if(flag: str, letters: str, rows: Size, cols: Size) -> Operand:
    return matrix(Choice(flag, letters, rows), Choice(flag, letters, cols))


def _decompose(name: str, letters: str, summary: str, *described: Any, **traits: Any) -> Routine:
    return describe_lapack("Eigenvalues and SVD", name, letters, summary, *described, **traits)


def _eigen_flops(for_values: float, for_vectors: float) -> Callable[[Any], float]:
    """In units of n^3. These are typical counts, since the methods iterate."""
    jobs = ("jobz", "jobvl", "jobvr", "jobvs")
    return lambda v: float(v.n**3 * (for_values + for_vectors * any(getattr(v, job, "") == "V" for job in jobs)))


def _tridiagonal_flops(v: Any) -> float:
    return float(v.n**2 * (30 + v.n * (v.jobz == "V")))


def _interval_is_empty(v: Any) -> tuple[str, str] | None:
    return ("vu", f"it must be above vl = {v.vl}") if v.range == "V" and v.n > 0 and v.vu <= v.vl else None


_EIGENVALUES = reals("n").written()
_VECTORS = _matrix_if("jobz", "V", "n", "n")
_MOST_FOUND = Choice("range", "I", minus(Sum("iu", 1), "il"), "n")
_SELECTED = {
    "m": integers().written(),
    "w": reals(_MOST_FOUND).written().counted("m").within(cells("n")),
    "z": _matrix_if("jobz", "V", "n", _MOST_FOUND).written().counted("m"),
    "isuppz": integers(Sum("n", "n")).written().spent(),
}


def _hermitian(prefix: str, letters: str) -> list[Routine]:
    whole = {"a": square("hermitian").becoming(_VECTORS), "w": _EIGENVALUES}
    # fmt: off
    return [
        _decompose(f"{prefix}ev", letters, "A Z = Z diag(w), by the QR method; A becomes Z", "jobz uplo n a lda w",
                   whole, _eigen_flops(4 / 3, 8), WORK_AND_REAL),
        _decompose(f"{prefix}evd", letters, "A Z = Z diag(w), by divide and conquer; A becomes Z",
                   "jobz uplo n a lda w", whole, _eigen_flops(4 / 3, 3), _THREE_KINDS),
        _decompose(f"{prefix}evr", letters, "A Z = Z diag(w), for the m eigenvalues in a range",
                   "jobz range uplo n a lda vl vu il iu abstol m w z ldz isuppz",
                   {"a": square("hermitian").spent(), **_SELECTED}, _eigen_flops(4 / 3, 2), _THREE_KINDS,
                   rule=_interval_is_empty),
        _decompose(f"{prefix}gvd", letters,
                   "A Z = B Z diag(w), A B Z = Z diag(w) or B A Z = Z diag(w), by itype; A becomes Z",
                   "itype jobz uplo n a lda b ldb w", {**whole, "b": CHOLESKY}, _eigen_flops(8 / 3, 4), _THREE_KINDS),
    ]
    # fmt: on


def _general(letters: str, eigenvalues: str, real_work: str) -> list[Routine]:
    values = dict.fromkeys(eigenvalues.split(), cells("n").written())
    sides = {side: _matrix_if(f"job{side}", "V", "n", "n").written() for side in ("vl", "vr")}
    # fmt: off
    return [
        _decompose("geev", letters, "the eigenvalues of A, and its left and right eigenvectors",
                   f"jobvl jobvr n a lda {eigenvalues} vl ldvl vr ldvr", {"a": SQUARE.spent(), **values, **sides},
                   _eigen_flops(10, 16), Workspace(f"work lwork {real_work}")),
        _decompose("gees", letters, "A = VS T VS^H, the Schur form; A becomes T",
                   f"jobvs sort select n a lda sdim {eigenvalues} vs ldvs",
                   {"select": cells(0, "predicate"), "a": SQUARE.updated(), "sdim": integers().written(), **values,
                    "vs": _matrix_if("jobvs", "V", "n", "n").written()},
                   _eigen_flops(10, 15), Workspace(f"work lwork {real_work} bwork")),
    ]
    # fmt: on


def _singular_vectors(left: str, right: str, in_u: Size = 0, in_vt: Size = 0) -> dict[str, Operand]:
    """By these flags. Where one is O, the matrix has `in_u` columns or `in_vt` rows."""
    columns = Choice(left, "A", "m", Choice(left, "S", FEWER, Choice(left, "O", in_u)))
    rows = Choice(right, "A", "n", Choice(right, "S", FEWER, Choice(right, "O", in_vt)))
    u = matrix(Choice(left, "AS", "m", Choice(left, "O", in_u)), columns)
    return {"s": reals(FEWER).written(), "u": u.written(), "vt": matrix(rows, "n").written()}


def _svd_flops(v: Any) -> float:
    has_vectors = any(getattr(v, job, "N") != "N" for job in ("jobz", "jobu", "jobvt"))
    return 4 * elimination(v) * (3 if has_vectors else 1)


def _both_overwrite(v: Any) -> tuple[str, str] | None:
    return ("jobvt", "it must not be O when jobu is") if v.jobu == v.jobvt == "O" else None


def _gesdd_real_work(v: Any) -> int:
    fewer = min(v.m, v.n)
    return int(0 if v.jobz == "N" else fewer * (5 * fewer + 2 * max(v.m, v.n) + 7))


_OVERWRITTEN = matrix(Choice("jobu", "O", "m", Choice("jobvt", "O", FEWER)), Choice("jobu", "O", FEWER, "n"))
_COLUMNS_OF_Z = Parameter(Role.INDEX, 2**31 - 1, lowest=Choice("jobz", "V", Choice("range", "AI", _MOST_FOUND)))
_TRIDIAGONAL = {"d": reals("n").spent(), "e": reals(BESIDE_DIAGONAL).spent()}

# fmt: off
DECOMPOSITIONS = [
    *_hermitian("sy", "s d"),
    *_hermitian("he", "c z"),
    _decompose("stemr", "s d c z", "T Z = Z diag(w), for the m eigenvalues in a range, where T has these diagonals",
               "jobz range n d e vl vu il iu m w z ldz nzc isuppz tryrac",
               {**_TRIDIAGONAL, "e": _TRIDIAGONAL["e"].within(cells("n")), **_SELECTED,
                "tryrac": integers().updated()},
               _tridiagonal_flops, _TRIDIAGONAL_WORK._replace(also_asks="nzc"),
               {"nzc": _COLUMNS_OF_Z}, rule=_interval_is_empty),
    _decompose("stevd", "s d", "T Z = Z diag(d), where T has these diagonals", "jobz n d e z ldz",
               {**_TRIDIAGONAL, "d": cells("n").updated(), "z": _VECTORS.written()}, _tridiagonal_flops,
               _TRIDIAGONAL_WORK),
    *_general("s d", "wr wi", ""),
    *_general("c z", "w", "rwork"),
    _decompose("gesvd", "s d c z", "A = U diag(s) VT, by the QR method", "jobu jobvt m n a lda s u ldu vt ldvt",
               {"a": M_BY_N.becoming(_OVERWRITTEN), **_singular_vectors("jobu", "jobvt")}, _svd_flops,
               WORK_AND_REAL, rule=_both_overwrite),
    _decompose("gesdd", "s d c z", "A = U diag(s) VT, by divide and conquer", "jobz m n a lda s u ldu vt ldvt",
               {"a": M_BY_N.becoming(_matrix_if("jobz", "O", "m", "n")),
                **_singular_vectors("jobz", "jobz", IfLess("m", "n", "m"), IfLess("m", "n", 0, "n"))},
               _svd_flops, WORK_AND_INTEGERS._replace(more_real=_gesdd_real_work), {"jobz": flag("SAON")}),
]
# fmt: on
