"""What each LAPACK routine's results must satisfy, as statements in the terms of lapack.c.

An input is named as in `A`, and an output as in `A_out`. Arguments have their own names.
"""

from collections.abc import Callable, Iterator
from types import SimpleNamespace

from blastrace.routines import Call

_LIMIT, _MRRR_LIMIT = 10, 100  # of a test ratio; the method of stemr and syevr never orthogonalizes

Claims = Iterator[str]
Arguments = SimpleNamespace  # and `is_complex`


def claims(call: Call, is_complex: bool) -> list[str]:
    """They hold if `info` is 0."""
    return list(_CLAIMS[call.routine.base](SimpleNamespace(**call.args, is_complex=is_complex)))


def _equal(claim: str, left: str, right: str, limit: int = _LIMIT) -> str:
    return f'equal("{claim}", {limit}, {left}, {right});'


def _orthonormal(name: str, columns: str, limit: int = _LIMIT) -> str:
    return f'orthonormal("{name} is orthonormal", {limit}, {columns});'


def _product(first: str, *others: str) -> str:
    return f"product({first}, {_product(*others)})" if others else first


def _solved(matrix: str) -> str:
    return _equal("A X = B", _product(matrix, "B_out"), "B")


def _inverted(matrix: str) -> Claims:
    """A method keeps X A - I small, or A X - I. This follows from either."""
    yield f"matrix whole = {matrix};"
    yield _equal("A X A = A", _product("whole", "A_out", "whole"), "whole")


def _factored(prefix: str, product: Callable[[Arguments, str], str]) -> dict[str, Callable[[Arguments], Claims]]:
    """`product` gives the matrix that has the factors whose names end as it is told."""

    def factors(v: Arguments) -> Claims:
        yield f"matrix whole = {product(v, '_out')};"
        yield _equal("A = the product of its factors", "A", "whole")

    def drives(v: Arguments) -> Claims:
        yield from factors(v)
        yield _solved("whole")

    def substitutes(v: Arguments) -> Claims:
        yield _solved(f"op({product(v, '')}, '{v.trans}')" if hasattr(v, "trans") else product(v, ""))

    routines = {"trf": factors, "sv": drives, "trs": substitutes, "tri": lambda v: _inverted(product(v, ""))}
    return {prefix + ending: each for ending, each in routines.items()}


def _qr(v: Arguments) -> Claims:
    yield "matrix q = from_reflectors(A_out, TAU_out);"
    yield _orthonormal("Q", "q")
    pivoted = hasattr(v, "jpvt")
    yield _equal(
        "A P = Q R" if pivoted else "A = Q R", "in_order(A, JPVT_out)" if pivoted else "A", "product(q, upper(A_out))"
    )


def _generated(v: Arguments) -> Claims:
    yield _equal("A = the first columns of Q", "A_out", "part(from_reflectors(A, TAU), 0, 0, m, n)")


def _reflected(v: Arguments) -> Claims:
    q = f"op(from_reflectors(A, TAU), '{v.trans}')"
    yield _equal("C = its product with Q", "C_out", _product(q, "C") if v.side == "L" else _product("C", q))


def _fitted(v: Arguments) -> Claims:
    """Where the rank is cut, X solves another problem."""
    yield f"matrix whole = op(A, '{getattr(v, 'trans', 'N')}'), x = part(B_out, 0, 0, whole.cols, nrhs);"
    normal = _equal("A^H A X = A^H B", _product("op(whole, 'C')", "whole", "x"), _product("op(whole, 'C')", "B"))
    yield f"if (integer_at(rank, 0) == {min(v.m, v.n)})\n    {normal}" if hasattr(v, "rank") else normal
    if hasattr(v, "s"):
        yield _equal("s = the singular values", "S_out", "singular_values(A)")


def _hermitian(matrix: str, values: str, vectors: str, limit: int = _LIMIT) -> Callable[[Arguments], Claims]:
    def eigen(v: Arguments) -> Claims:
        chosen = getattr(v, "range", "A")
        if v.jobz == "V":
            yield _equal("A Z = Z diag(w)", _product(matrix, vectors), _product(vectors, f"diagonal({values})"), limit)
            yield _orthonormal("Z", vectors, limit)
        if chosen == "I" or (chosen == "A" and v.jobz == "N"):
            span = "il - 1, iu - il + 1" if chosen == "I" else "0, n"
            yield _equal("w = the eigenvalues", f"eigenvalues({matrix}, {span})", values, limit)

    return eigen


def _generalized(v: Arguments) -> Claims:
    """In the forms whose sizes allow for an ill-conditioned B."""
    yield _equal("B = the product of its factors", "B", f"from_cholesky(B_out, '{v.uplo}')")
    if v.jobz == "N":
        return
    yield "matrix z = A_out, zh = op(z, 'C'), values = diagonal(W_out);"
    if v.itype == 3:
        yield _equal("Z Z^H = B", "product(z, zh)", "B")
        yield _equal("Z^H A Z = diag(w)", _product("zh", "A", "z"), "values")
        return
    yield _equal("Z^H B Z = I", _product("zh", "B", "z"), "identity(n)")
    if v.itype == 1:
        yield _equal("Z^H A Z = Z^H B Z diag(w)", _product("zh", "A", "z"), _product("zh", "B", "z", "values"))
    else:
        yield _equal("Z^H B A B Z = diag(w)", _product("zh", "B", "A", "B", "z"), "values")


def _spectrum(v: Arguments) -> Claims:
    yield f"matrix values = diagonal({'W_out' if v.is_complex else 'joined(WR_out, WI_out)'});"
    yield _equal("the sum of w = the trace of A", "trace(values)", "trace(A)")


def _eigenvectors(v: Arguments) -> Claims:
    yield from _spectrum(v)
    left, right = (name if v.is_complex else f"paired({name}, WI_out)" for name in ("VL_out", "VR_out"))
    if v.jobvl == "V":
        yield f"matrix left = op({left}, 'C');"
        yield _equal("VL^H A = diag(w) VL^H", "product(left, A)", "product(values, left)")
    if v.jobvr == "V":
        yield f"matrix right = {right};"
        yield _equal("A VR = VR diag(w)", "product(A, right)", "product(right, values)")


def _schur(v: Arguments) -> Claims:
    yield from _spectrum(v)
    if v.jobvs == "V":
        yield _equal("A VS = VS T", "product(A, VS_out)", "product(VS_out, A_out)")
        yield _orthonormal("VS", "VS_out")


def _svd(v: Arguments, job_u: str, job_vt: str) -> Claims:
    u, vt, fewer = "A_out" if job_u == "O" else "U_out", "A_out" if job_vt == "O" else "VT_out", min(v.m, v.n)
    if job_u != "N":
        yield _orthonormal("U", u)
    if job_vt != "N":
        yield _orthonormal("V", f"op({vt}, 'C')")
    if "N" in (job_u, job_vt):
        yield _equal("s = the singular values", "S_out", "singular_values(A)")
    else:
        factors = f"part({u}, 0, 0, m, {fewer})", "diagonal(S_out)", f"part({vt}, 0, 0, {fewer}, n)"
        yield _equal("A = U diag(s) VT", "A", _product(*factors))


def _divided_svd(v: Arguments) -> Claims:
    jobs = v.jobz * 2 if v.jobz != "O" else "SO" if v.m < v.n else "OS"
    return _svd(v, *jobs)


def _solves_with(matrix: str) -> Callable[[Arguments], Claims]:
    return lambda v: iter([_solved(matrix.format(**vars(v)))])


_TRIDIAGONAL = "tridiagonal(E, D, E)"
_CLAIMS: dict[str, Callable[[Arguments], Claims]] = {
    **_factored("ge", lambda v, end: f"from_lu(A{end}, IPIV{end})"),
    **_factored("po", lambda v, end: f"from_cholesky(A{end}, '{v.uplo}')"),
    **_factored("sy", lambda v, end: f"from_ldl(A{end}, IPIV{end}, '{v.uplo}', 'T')"),
    **_factored("he", lambda v, end: f"from_ldl(A{end}, IPIV{end}, '{v.uplo}', 'C')"),
    "trtrs": _solves_with("op(A, '{trans}')"),
    "trtri": lambda v: _inverted("A"),
    "gbsv": _solves_with("AB"),
    "gtsv": _solves_with("tridiagonal(DL, D, DU)"),
    **dict.fromkeys(("geqrf", "geqp3"), _qr),
    **dict.fromkeys(("orgqr", "ungqr"), _generated),
    **dict.fromkeys(("ormqr", "unmqr"), _reflected),
    **dict.fromkeys(("gels", "gelsd", "gelss", "gelsy"), _fitted),
    **dict.fromkeys(("syev", "heev", "syevd", "heevd"), _hermitian("A", "W_out", "A_out")),
    **dict.fromkeys(("syevr", "heevr"), _hermitian("A", "W_out", "Z_out", _MRRR_LIMIT)),
    **dict.fromkeys(("sygvd", "hegvd"), _generalized),
    "stemr": _hermitian(_TRIDIAGONAL, "W_out", "Z_out", _MRRR_LIMIT),
    "stevd": _hermitian(_TRIDIAGONAL, "D_out", "Z_out"),
    "geev": _eigenvectors,
    "gees": _schur,
    "gesvd": lambda v: _svd(v, v.jobu, v.jobvt),
    "gesdd": _divided_svd,
}
