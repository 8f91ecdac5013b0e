"""Turns random operands into a problem of the kind that a LAPACK routine takes.

Matrices are well conditioned, so that no error is excused, but no diagonal is so heavy that it hides the rest.
"""

import math
from collections.abc import Callable

import numpy as np

from blastrace.operands.elements import Array, coordinates
from blastrace.routines import Call

Inputs = dict[str, Array]  # each operand's stored elements, random in (-1, 1), which a recipe changes in place
Recipe = Callable[[Call, Inputs, np.random.Generator], None]


def _diagonal(call: Call, name: str) -> Array:
    return np.asarray(np.equal(*coordinates(call.layout(name))))


def _heavy(terms: int) -> float:
    """More than the norm of a random matrix with this many elements in a row."""
    return 2.5 * math.sqrt(terms)


def _needing_pivots(call: Call, inputs: Inputs, random: np.random.Generator) -> None:
    layout = call.layout("a")
    cols = np.arange(min(layout.rows, layout.cols))
    inputs["a"][cols * layout.rows + random.permutation(layout.rows)[cols]] += _heavy(len(cols))


def _definite(name: str) -> Recipe:
    def recipe(call: Call, inputs: Inputs, _: np.random.Generator) -> None:
        inputs[name][_diagonal(call, name)] += 1 + _heavy(call.args["n"])

    return recipe


def _triangles(call: Call, inputs: Inputs, _: np.random.Generator) -> None:
    diagonal, a = _diagonal(call, "a"), inputs["a"]
    a[~diagonal] /= math.sqrt(call.args["n"] + 1)
    a[diagonal] += np.copysign(1, a[diagonal].real)


def _cholesky_factor(call: Call, inputs: Inputs, random: np.random.Generator) -> None:
    _triangles(call, inputs, random)
    diagonal = _diagonal(call, "a")
    inputs["a"][diagonal] = abs(inputs["a"][diagonal])


def _lu_factors(call: Call, inputs: Inputs, random: np.random.Generator) -> None:
    _triangles(call, inputs, random)
    n = call.args["n"]
    inputs["ipiv"][:] = random.integers(np.arange(n), n) + 1


def _ldl_factors(call: Call, inputs: Inputs, random: np.random.Generator) -> None:
    """Every third row begins a block of two, whose weight lies beside its diagonal."""
    _triangles(call, inputs, random)
    n, (rows, cols) = call.args["n"], coordinates(call.layout("a"))
    pivots, firsts = random.integers(np.arange(n), n) + 1, np.arange(0, n - 1, 3)
    pivots[firsts] = pivots[firsts + 1] = -pivots[firsts + 1]
    if call.args["uplo"] == "U":  # the same form, read from the other end
        pivots, rows, cols = (np.sign(pivots) * (n + 1 - abs(pivots)))[::-1], n - 1 - rows, n - 1 - cols
    inputs["ipiv"][:] = pivots
    inputs["a"][(rows == cols + 1) & (cols % 3 == 0)] += 5


def _hermitian_ldl_factors(call: Call, inputs: Inputs, random: np.random.Generator) -> None:
    _ldl_factors(call, inputs, random)
    inputs["a"].imag[_diagonal(call, "a")] = 0


def _band(call: Call, inputs: Inputs, _: np.random.Generator) -> None:
    """Where the band allows, neighbouring rows must change places."""
    layout = call.layout("ab")
    rows, cols = coordinates(layout)
    partners = np.minimum(cols ^ 1, layout.rows - 1) if layout.below and layout.above else cols
    inputs["ab"][rows == partners] += 1 + _heavy(layout.below + layout.above + 1)


def _three_diagonals(call: Call, inputs: Inputs, _: np.random.Generator) -> None:
    inputs["dl"][::2] += 5
    inputs["du"][::2] += 5
    inputs["d"][call.args["n"] // 2 * 2 :] += 5


def _reflectors(call: Call, inputs: Inputs, _: np.random.Generator) -> None:
    rows, cols = coordinates(call.layout("a"))
    tau = inputs["tau"]
    squares = np.bincount(cols, np.where(rows == cols, 1, abs(inputs["a"].astype(complex)) ** 2), len(tau))
    tau[:] = (1 + np.exp(2j * tau.imag) if np.iscomplexobj(tau) else 2) / squares


def _deficient(call: Call, inputs: Inputs, _: np.random.Generator) -> None:
    """One short of full rank, if rcond stands clear of rounding and so settles the rank."""
    m, n = call.args["m"], call.args["n"]
    if min(m, n) > 1 and call.args["rcond"] > 16 * np.finfo(inputs["a"].dtype).eps:
        columns = inputs["a"].reshape(n, m)
        lines = columns if n <= m else columns.T
        lines[1] = lines[0]


def _across_range(call: Call, inputs: Inputs, _: np.random.Generator) -> None:
    """So that some eigenvalues lie in the interval that was asked for, and some on either side."""
    low, high = call.args["vl"], call.args["vu"]
    if call.args["range"] != "V" or not max(abs(low), abs(high)) < 1e30:
        return
    if "a" in inputs:
        inputs["a"] *= (high - low) / math.sqrt(call.args["n"] + 1)
        inputs["a"][_diagonal(call, "a")] += (low + high) / 2
    else:
        inputs["e"] *= (high - low) / 2
        inputs["d"][:] = (inputs["d"] * (high - low) + low + high) / 2


RECIPES: dict[str, Recipe] = {
    **dict.fromkeys(("gesv", "getrf"), _needing_pivots),
    **dict.fromkeys(("getrs", "getri"), _lu_factors),
    **dict.fromkeys(("posv", "potrf"), _definite("a")),
    **dict.fromkeys(("potrs", "potri"), _cholesky_factor),
    "sytrs": _ldl_factors,
    "hetrs": _hermitian_ldl_factors,
    **dict.fromkeys(("trtrs", "trtri"), _triangles),
    "gbsv": _band,
    "gtsv": _three_diagonals,
    **dict.fromkeys(("orgqr", "ungqr", "ormqr", "unmqr"), _reflectors),
    **dict.fromkeys(("gelsd", "gelss", "gelsy"), _deficient),
    **dict.fromkeys(("syevr", "heevr", "stemr"), _across_range),
    **dict.fromkeys(("sygvd", "hegvd"), _definite("b")),
}
