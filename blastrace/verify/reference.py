"""What each routine computes, in fp64.

A formula takes the arguments as attributes of `v`, with operands and scalars Expressions. An operand that is
not read is zero, and `v.new` has the outputs that are being judged. For each output, it gives the value wanted or,
where a right answer need not be close to the exact one, an Equation that the answer must satisfy.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from blastrace.operands.elements import Array
from blastrace.routines.types import FP8, TYPES
from blastrace.verify.bounded import Bounded
from blastrace.verify.expressions import Activated, Expression, Known, Places, RealDiagonal, Root, blocks_of
from blastrace.verify.stored import Stored


class Equation(NamedTuple):
    got: Expression
    wanted: Expression
    largest: Callable[[], float] | None = None  # number that solving it meets, asked for only to excuse an overflow


Formula = Callable[[Any], dict[str, Expression | Equation]]

_ROTATION_ROUNDINGS = 8


def _largest_in_solve(a: Array, b: Array) -> float:
    """A library may multiply by the reciprocals of the diagonal, and may apply alpha last."""
    reciprocals = 1 / abs(np.diagonal(a, axis1=1, axis2=2))
    if np.tril(a, -1).any():  # in an upper triangle, solve finds no rows to exchange, and substitutes as BLAS does
        a, b = a[:, ::-1, ::-1], b[:, ::-1]
    return float(np.maximum(abs(np.linalg.solve(a, b)).max(), reciprocals.max()))


def _trsv(v: Any) -> dict[str, Expression | Equation]:
    a = v.a.op(v.transa)
    return {"x": Equation(a @ v.new.x, v.x, lambda: _largest_in_solve(a.value, v.x.value))}


def _trsm(v: Any) -> dict[str, Expression | Equation]:
    a, b, scale = v.a.op(v.transa), v.alpha * v.b, np.maximum(abs(v.alpha.value), 1)
    if not v.alpha.value.any():
        return {"b": b}
    if v.side == "L":
        return {"b": Equation(a @ v.new.b, b, lambda: _largest_in_solve(a.value, scale * v.b.value))}
    return {"b": Equation(v.new.b @ a, b, lambda: _largest_in_solve(a.T.value, scale * v.b.T.value))}


def _sided(v: Any, a: Stored) -> Any:
    return v.alpha * (a @ v.b if v.side == "L" else v.b @ a)


def _product(v: Any) -> Any:
    return v.alpha * (v.a.op(v.transa) @ v.b.op(v.transb)) + v.beta * v.c


def _gelu(x: Array) -> Array:
    """By the tanh formula, as cuBLASLt has it."""
    return np.asarray(x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))))


def _fused_product(v: Any) -> dict[str, Expression | Equation]:
    """D = d_scale activation(alpha a_scale b_scale op(A) op(B) + beta c_scale C + bias), as far as it has those."""

    def scaled(expression: Expression, *names: str) -> Expression:
        for name in filter(vars(v).__contains__, names):
            expression = getattr(v, name) * expression
        return expression

    d = scaled(v.a.op(v.transa) @ v.b.op(v.transb), "alpha", "a_scale", "b_scale") + scaled(v.c, "beta", "c_scale")
    for step in v.steps:
        d = Activated(d, _ACTIVATIONS[step]) if step in _ACTIVATIONS else d + (v.bias if step == "bias" else v.bias.T)
    if v.d_type in FP8:  # only such a D is scaled, and it saturates
        largest = TYPES[v.d_type].largest
        d = Activated(scaled(d, "d_scale"), lambda x: np.clip(x, -largest, largest))
    return {"d": d}


_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {"relu": lambda x: np.maximum(x, 0), "gelu": _gelu}


def _rank_k(v: Any, left: Stored, right: Stored, flip: str) -> Expression:
    return left @ right.op(flip) if v.transa == "N" else left.op(flip) @ right


def _rank_2k(v: Any, flip: str, second_alpha: Expression) -> Any:
    return v.alpha * _rank_k(v, v.a, v.b, flip) + second_alpha * _rank_k(v, v.b, v.a, flip) + v.beta * v.c


def _one_norms(values: Array) -> Array:
    return np.asarray(abs(values.real) + abs(values.imag)) if np.iscomplexobj(values) else abs(values)


def _asum(v: Any) -> dict[str, Expression | Equation]:
    ones = np.broadcast_to(1.0, v.x.shape)
    return {"result": v.x.mapped(_one_norms).T @ Known(Bounded(ones, ones))}


def _nrm2(v: Any) -> dict[str, Expression | Equation]:
    """Each member is scaled by a power of two, so that no square leaves the range of fp64."""
    largest = np.zeros((v.x.shape[0], 1, 1))
    for block in blocks_of(v.x.shape):
        largest[block.members] = np.maximum(largest[block.members], abs(v.x.values(block)).max(axis=1, keepdims=True))
    scale = np.ldexp(1.0, np.clip(np.frexp(largest)[1], -1000, 1000))
    sizes, shrink = v.x.mapped(np.abs), Known.of(1 / scale)
    return {"result": Root(Known.of(scale), (shrink * sizes.T) @ (shrink * sizes))}


def _search(v: Any, sign: int) -> dict[str, Expression | Equation]:
    """The first extreme's index. The index given stands where NaNs or the rounding of |re| + |im| leave a doubt."""
    keys, given = v.x.mapped(lambda values: sign * _one_norms(values)), v.new.result.value[:, 0, 0]
    count, length, _ = keys.shape
    if length == 0:
        return {"result": Known.of(0)}
    best, extreme = np.zeros(count), np.full(count, -np.inf)
    for block in blocks_of(keys.shape):
        part, so_far = keys.values(block)[..., 0], extreme[block.members]
        np.copyto(best[block.members], block.rows.start + part.argmax(axis=1), where=part.max(axis=1) > so_far)
        np.maximum(so_far, part.max(axis=1), out=so_far)
    in_range = (given >= 1) & (given <= length)
    chosen = keys.at(Places(np.arange(count), np.where(in_range, given - 1, 0).astype(int), np.zeros(count, int)))
    near = np.iscomplexobj(v.x.elements) & (chosen != extreme) & (extreme - chosen <= 2 * v.roundoff * abs(extreme))
    return {"result": Known.of(np.where(in_range & (near | np.isnan(extreme)), given, best + 1)[:, None, None])}


def _rotg(v: Any) -> dict[str, Expression | Equation]:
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
    return {name: Known.of(np.where(b == 0, *pair), _ROTATION_ROUNDINGS) for name, pair in wanted.items()}


def _givens_matrix(param: Stored) -> Known:
    flag, h = param.value[:, :1], param.value[:, 1:, 0].reshape(-1, 2, 2).mT  # the implied entries are zero here
    return Known.of(h + np.isin(flag, (0, -2)) * np.eye(2) + (flag == 1) * np.array([[0, 1], [-1, 0]]))


def _rotm(v: Any) -> dict[str, Expression | Equation]:
    if v.n <= 0:
        return {}
    h = _givens_matrix(v.param)
    return {"x": h[:, :1, :1] * v.x + h[:, :1, 1:] * v.y, "y": h[:, 1:, :1] * v.x + h[:, 1:, 1:] * v.y}


def _rotmg(v: Any) -> dict[str, Expression | Equation]:
    """H must take (x1, y1) to (new x1, 0) and keep the weights: H^T diag(new d) H = diag(d)."""
    d1, d2, x1, y1 = v.d1.value, v.d2.value, v.x1.value, v.y1.value
    # Without a real rotation, Netlib zeroes everything.
    possible = (d1 >= 0) & ((d2 >= 0) | (y1 == 0) | (d1 * x1**2 > -d2 * y1**2))
    h = _givens_matrix(v.new.param)
    weights = Known.of(np.concatenate([v.new.d1.value, v.new.d2.value], axis=1), _ROTATION_ROUNDINGS)
    turned = (h @ Known.of(np.concatenate([x1, y1], axis=1), _ROTATION_ROUNDINGS)).known()
    return {
        "x1": Equation(v.new.x1, turned[:, :1]),
        "d2": Equation(v.new.d2 * turned[:, 1:], Known.of(0 * d2)),
        "param": Equation(
            (h.T @ (weights * h)).known(), Known.of(possible * np.concatenate([d1, d2], axis=1) * np.eye(2))
        ),
    }


_FORMULAS: dict[str, Formula] = {
    "asum": _asum,
    "axpy axpy_ex": lambda v: {"y": v.alpha * v.x + v.y},
    "axpby": lambda v: {"y": v.alpha * v.x + v.beta * v.y},
    "copy": lambda v: {"y": v.x},
    "dot dot_ex dsdot": lambda v: {"result": v.x.T @ v.y},
    "dotc dotc_ex": lambda v: {"result": v.x.H @ v.y},
    "sdsdot": lambda v: {"result": v.alpha + v.x.T @ v.y},
    "iamax": lambda v: _search(v, 1),
    "iamin": lambda v: _search(v, -1),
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
    "trsv tbsv tpsv": _trsv,
    "ger geru": lambda v: {"a": v.alpha * v.x * v.y.T + v.a},
    "gerc": lambda v: {"a": v.alpha * v.x * v.y.H + v.a},
    "syr spr": lambda v: {"a": v.alpha * v.x * v.x.T + v.a},
    "her hpr": lambda v: {"a": v.alpha * v.x * v.x.H + v.a},
    "syr2 spr2": lambda v: {"a": v.alpha * v.x * v.y.T + v.alpha * v.y * v.x.T + v.a},
    "her2 hpr2": lambda v: {"a": v.alpha * v.x * v.y.H + v.alpha.conj() * v.y * v.x.H + v.a},
    "gemm gemmt": lambda v: {"c": _product(v)},
    "gemm_ex": _fused_product,
    "symm hemm": lambda v: {"c": _sided(v, v.a) + v.beta * v.c},
    "syrk": lambda v: {"c": v.alpha * _rank_k(v, v.a, v.a, "T") + v.beta * v.c},
    "herk": lambda v: {"c": v.alpha * _rank_k(v, v.a, v.a, "C") + v.beta * v.c},
    "syrkx": lambda v: {"c": v.alpha * _rank_k(v, v.a, v.b, "T") + v.beta * v.c},
    "herkx": lambda v: {"c": RealDiagonal(v.alpha * _rank_k(v, v.a, v.b, "C") + v.beta * v.c)},
    "syr2k": lambda v: {"c": _rank_2k(v, "T", v.alpha)},
    "her2k": lambda v: {"c": _rank_2k(v, "C", v.alpha.conj())},
    "trmm": lambda v: {"c": _sided(v, v.a.op(v.transa))},
    "trsm": _trsm,
    "geam": lambda v: {"c": v.alpha * v.a.op(v.transa) + v.beta * v.b.op(v.transb)},
    "dgmm": lambda v: {"c": (v.x if v.side == "L" else v.x.T) * v.a},
}
FORMULAS = {name: formula for names, formula in _FORMULAS.items() for name in names.split()}
