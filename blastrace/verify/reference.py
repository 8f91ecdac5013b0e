"""What each routine computes, in fp64.

A formula takes the arguments as attributes of `v`, with operands and scalars Bounded. An operand that the call does
not read is zero, and `v.new` has the outputs that are being judged. For each output, it gives the value wanted or,
where a right answer need not be close to the exact one, an Equation that the answer must satisfy.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from blastrace.operands.elements import Array
from blastrace.verify.bounded import Bounded


class Equation(NamedTuple):
    got: Bounded
    wanted: Bounded
    exact: Callable[[], Array] | None = None  # the solution, asked for only to excuse an overflow


Formula = Callable[[Any], dict[str, Bounded | Equation]]

_ROTATION_ROUNDINGS = 8


def _solve(a: Bounded, x: Bounded, b: Bounded) -> Equation:
    return Equation(a @ x, b, lambda: np.linalg.solve(a.dense(), b.value))


def _trsm(v: Any) -> dict[str, Bounded | Equation]:
    a, b = v.a.op(v.transa), v.alpha * v.b
    if not v.alpha.value.any():
        return {"b": b}
    if v.side == "L":
        return {"b": _solve(a, v.new.b, b)}
    return {"b": Equation(v.new.b @ a, b, _solve(a.T, v.new.b.T, b.T).exact)}


def _sided(v: Any, a: Bounded) -> Any:
    return v.alpha * (a @ v.b if v.side == "L" else v.b @ a)


def _product(v: Any) -> Any:
    return v.alpha * (v.a.op(v.transa) @ v.b.op(v.transb)) + v.beta * v.c


def _rank_k(v: Any, left: Bounded, right: Bounded, flip: str) -> Bounded:
    return left @ right.op(flip) if v.transa == "N" else left.op(flip) @ right


def _rank_2k(v: Any, flip: str, second_alpha: Bounded) -> Any:
    return v.alpha * _rank_k(v, v.a, v.b, flip) + second_alpha * _rank_k(v, v.b, v.a, flip) + v.beta * v.c


def _one_norms(x: Bounded) -> Any:
    return np.abs(x.value.real) + np.abs(x.value.imag)


def _asum(v: Any) -> dict[str, Bounded | Equation]:
    return {"result": Bounded.of(_one_norms(v.x).sum(axis=1, keepdims=True), v.x.value.shape[1])}


def _nrm2(v: Any) -> dict[str, Bounded | Equation]:
    scale = v.x.magnitude.max(axis=1, keepdims=True, initial=0)
    scale = np.where(np.isfinite(scale) & (scale > 0), scale, 1)
    norm = scale * np.sqrt(np.square(v.x.magnitude / scale).sum(axis=1, keepdims=True))
    return {"result": Bounded.of(norm, v.x.value.shape[1] + 2)}


def _search(v: Any, pick: Callable[..., Array]) -> dict[str, Bounded | Equation]:
    """The first extreme's index. The index given stands where NaNs or the rounding of |re| + |im| leave a doubt."""
    keys, given = _one_norms(v.x), v.new.result.value
    if keys.shape[1] == 0:
        return {"result": Bounded.of(np.zeros_like(given))}
    best = pick(keys, axis=1, keepdims=True)
    in_range = (given >= 1) & (given <= keys.shape[1])
    chosen, extreme = (np.take_along_axis(keys, at, 1) for at in (np.where(in_range, given - 1, 0).astype(int), best))
    near = np.iscomplexobj(v.x.value) & (chosen != extreme) & (abs(chosen - extreme) <= 2 * v.roundoff * extreme)
    return {"result": Bounded(np.where(in_range & (near | np.isnan(extreme)), given, best + 1), np.zeros(best.shape))}


def _rotg(v: Any) -> dict[str, Bounded | Equation]:
    a, b = v.a.value, v.b.value
    norm = np.hypot(abs(a), abs(b))
    if np.iscomplexobj(a):
        phase = np.where(a == 0, 1, a / abs(a))
        r, c, s, z = phase * norm, abs(a) / norm, phase * (b.conj() / norm), b
    else:
        r = np.copysign(norm, np.where(abs(a) > abs(b), a, b))
        c, s = a / r, b / r
        z = np.where(abs(a) > abs(b), s, np.where(c == 0, 1, 1 / c))
    wanted = {"a": (a, r), "b": (b, z), "c": (1, c), "s": (0, s)}
    return {name: Bounded.of(np.where(b == 0, *pair), _ROTATION_ROUNDINGS) for name, pair in wanted.items()}


def _givens_matrix(param: Bounded) -> Bounded:
    flag, h = param.value[:, :1], param.value[:, 1:, 0].reshape(-1, 2, 2).mT  # the implied entries are zero here
    return Bounded.of(h + np.isin(flag, (0, -2)) * np.eye(2) + (flag == 1) * np.array([[0, 1], [-1, 0]]))


def _rotm(v: Any) -> dict[str, Bounded | Equation]:
    if v.n <= 0:
        return {}
    h = _givens_matrix(v.param)
    return {"x": h[:, :1, :1] * v.x + h[:, :1, 1:] * v.y, "y": h[:, 1:, :1] * v.x + h[:, 1:, 1:] * v.y}


def _rotmg(v: Any) -> dict[str, Bounded | Equation]:
    """H must take (x1, y1) to (new x1, 0) and keep the weights: H^T diag(new d) H = diag(d)."""
    d1, d2, x1, y1 = v.d1.value, v.d2.value, v.x1.value, v.y1.value
    # Without a real rotation, Netlib zeroes everything.
    possible = (d1 >= 0) & ((d2 >= 0) | (y1 == 0) | (d1 * x1**2 > -d2 * y1**2))
    h = _givens_matrix(v.new.param)
    weights = Bounded.of(np.concatenate([v.new.d1.value, v.new.d2.value], axis=1), _ROTATION_ROUNDINGS)
    turned = h @ Bounded.of(np.concatenate([x1, y1], axis=1), _ROTATION_ROUNDINGS)
    return {
        "x1": Equation(v.new.x1, turned[:, :1]),
        "d2": Equation(v.new.d2 * turned[:, 1:], Bounded.of(0 * d2)),
        "param": Equation(h.T @ (weights * h), Bounded.of(possible * np.concatenate([d1, d2], axis=1) * np.eye(2))),
    }


_FORMULAS: dict[str, Formula] = {
    "asum": _asum,
    "axpy axpy_ex": lambda v: {"y": v.alpha * v.x + v.y},
    "axpby": lambda v: {"y": v.alpha * v.x + v.beta * v.y},
    "copy": lambda v: {"y": v.x},
    "dot dot_ex dsdot": lambda v: {"result": v.x.T @ v.y},
    "dotc dotc_ex": lambda v: {"result": v.x.H @ v.y},
    "sdsdot": lambda v: {"result": v.alpha + v.x.T @ v.y},
    "iamax": lambda v: _search(v, np.argmax),
    "iamin": lambda v: _search(v, np.argmin),
    "nrm2 nrm2_ex": _nrm2,
    "rot": lambda v: {"x": v.c * v.x + v.s * v.y, "y": v.c * v.y - v.s.conj() * v.x},
    "rotg": _rotg,
    "rotm": _rotm,
    "rotmg": _rotmg,
    "scal scal_ex": lambda v: {"x": v.alpha * v.x},
    "swap": lambda v: {"x": v.y, "y": v.x},
    "gemv gbmv": lambda v: {"y": v.alpha * (v.a.op(v.transa) @ v.x) + v.beta * v.y},
    "symv sbmv spmv hemv hbmv hpmv": lambda v: {"y": v.alpha * (v.a @ v.x) + v.beta * v.y},
    "trmv tbmv tpmv": lambda v: {"x": v.a.op(v.transa) @ v.x},
    "trsv tbsv tpsv": lambda v: {"x": _solve(v.a.op(v.transa), v.new.x, v.x)},
    "ger geru": lambda v: {"a": v.alpha * v.x * v.y.T + v.a},
    "gerc": lambda v: {"a": v.alpha * v.x * v.y.H + v.a},
    "syr spr": lambda v: {"a": v.alpha * v.x * v.x.T + v.a},
    "her hpr": lambda v: {"a": v.alpha * v.x * v.x.H + v.a},
    "syr2 spr2": lambda v: {"a": v.alpha * v.x * v.y.T + v.alpha * v.y * v.x.T + v.a},
    "her2 hpr2": lambda v: {"a": v.alpha * v.x * v.y.H + v.alpha.conj() * v.y * v.x.H + v.a},
    "gemm gemmt": lambda v: {"c": _product(v)},
    "gemm_ex": lambda v: {"d": _product(v)},
    "symm hemm": lambda v: {"c": _sided(v, v.a) + v.beta * v.c},
    "syrk": lambda v: {"c": v.alpha * _rank_k(v, v.a, v.a, "T") + v.beta * v.c},
    "herk": lambda v: {"c": v.alpha * _rank_k(v, v.a, v.a, "C") + v.beta * v.c},
    "syrkx": lambda v: {"c": v.alpha * _rank_k(v, v.a, v.b, "T") + v.beta * v.c},
    "herkx": lambda v: {"c": v.alpha * _rank_k(v, v.a, v.b, "C") + v.beta * v.c},
    "syr2k": lambda v: {"c": _rank_2k(v, "T", v.alpha)},
    "her2k": lambda v: {"c": _rank_2k(v, "C", v.alpha.conj())},
    "trmm": lambda v: {"c": _sided(v, v.a.op(v.transa))},
    "trsm": _trsm,
    "geam": lambda v: {"c": v.alpha * v.a.op(v.transa) + v.beta * v.b.op(v.transb)},
    "dgmm": lambda v: {"c": (v.x if v.side == "L" else v.x.T) * v.a},
}
FORMULAS = {name: formula for names, formula in _FORMULAS.items() for name in names.split()}
