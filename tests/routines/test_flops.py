"""Flop counts, against the operations of the textbook loops, which are counted here one by one."""

from itertools import product
from types import SimpleNamespace

import pytest
from support import make_call

from blastrace.routines import ROUTINES

SIZES = [
    {"m": 7, "n": 5, "k": 3, "kl": 2, "ku": 1},
    {"m": 4, "n": 9, "k": 2, "kl": 1, "ku": 3},
    {"m": 3, "n": 3, "k": 6, "kl": 4, "ku": 5},  # bands wider than the matrix
    {"m": 1, "n": 1, "k": 1, "kl": 0, "ku": 0},
    {"m": 0, "n": 0, "k": 2, "kl": 1, "ku": 1},
]


def count(*extents, where=lambda *indices: True):
    return sum(where(*indices) for indices in product(*map(range, extents)))


def band(v):
    return count(v.n, v.n, where=lambda i, j: abs(i - j) <= getattr(v, "k", v.n))


def triangle(v):
    return count(v.n, v.n, where=lambda i, j: i <= j)


def triangular_vector(v):
    """A product and a sum for each element beside the diagonal, and a product or quotient for each on it."""
    return 2 * count(v.n, v.n, where=lambda i, j: 0 < j - i <= getattr(v, "k", v.n)) + v.n


def triangular_matrix(v):
    order, vectors = (v.m, v.n) if v.side == "L" else (v.n, v.m)
    return vectors * triangular_vector(SimpleNamespace(n=order))


def rank_k(v):
    """rocblas-bench counts half of the square, which is the triangle less half of its diagonal."""
    return 2 * v.k * triangle(v) - v.k * v.n


# A multiply-add is two flops. Level 2 counts its scaling by alpha and beta, and level 3's products leave that out.
_COUNTS = {
    "copy swap iamax iamin rotg rotmg": lambda v: 0,
    "scal scal_ex": lambda v: count(v.n),
    "asum": lambda v: 2 * count(v.n),  # an absolute value and a sum
    "axpy axpy_ex dot dotc dot_ex dotc_ex dsdot sdsdot nrm2 nrm2_ex": lambda v: 2 * count(v.n),
    "axpby": lambda v: 3 * count(v.n),
    "rot rotm": lambda v: 2 * 3 * count(v.n),  # two outputs, each of two products and a sum
    "gemv": lambda v: 2 * count(v.m, v.n) + 2 * (v.m if v.transa == "N" else v.n),
    "symv sbmv spmv hemv hbmv hpmv": lambda v: 2 * band(v) + 2 * v.n,
    "trmv tbmv tpmv trsv tbsv tpsv": triangular_vector,
    "ger geru gerc": lambda v: 2 * count(v.m, v.n),
    "syr spr her hpr": lambda v: 2 * triangle(v) + v.n,
    "syr2 spr2 her2 hpr2": lambda v: 4 * triangle(v) + 2 * v.n,
    "gemm gemm_ex": lambda v: 2 * count(v.m, v.n, v.k),
    "gemmt": lambda v: 2 * v.k * triangle(v),
    "symm hemm": lambda v: 2 * count(v.m, v.n, v.m if v.side == "L" else v.n),
    "syrk herk syrkx herkx": rank_k,
    "syr2k her2k": lambda v: 2 * rank_k(v),
    "trmm trsm": triangular_matrix,
    "geam": lambda v: 3 * count(v.m, v.n),
    "dgmm": lambda v: count(v.m, v.n),
}
COUNTS = {name: counter for names, counter in _COUNTS.items() for name in names.split()}


def unbatched(name):
    return name.replace("_strided", "").replace("_batched", "")


def calls_of(name):
    """Each call, with how many real single calls it is worth: a complex operation counts as four."""
    routine = ROUTINES[name]
    for precision, sizes, side, transposed in product(routine.precisions, SIZES, "LR", (False, True)):
        is_complex = any(each.endswith("_c") for each in precision.types)
        flipped = "C" if name.startswith("her") else "T"
        given = sizes | {"side": side, "transa": flipped if transposed else "N", "batch_count": 3}
        given = {key: value for key, value in given.items() if key in routine.params}
        call = make_call(precision.name, precision.types if name.endswith("_ex") else None, **given)
        yield call, SimpleNamespace(**given), (4 if is_complex else 1) * given.get("batch_count", 1)


@pytest.mark.parametrize("name", [name for name in ROUTINES if unbatched(name) != "gbmv"])
def test_flops_are_those_of_the_textbook_loops(name):
    for call, sizes, worth in calls_of(name):
        assert call.flops == worth * COUNTS[unbatched(name)](sizes), (call.name, sizes)


@pytest.mark.parametrize("name", [name for name in ROUTINES if unbatched(name) == "gbmv"])
def test_a_general_band_errs_by_no_more_than_the_corners_that_lie_outside_the_matrix(name):
    for call, v, worth in calls_of(name):
        inside = sum(-v.ku <= i - j <= v.kl for i, j in product(range(v.m), range(v.n)))
        corners = (v.kl * (v.kl + 1) + v.ku * (v.ku + 1)) // 2
        assert 2 * inside <= call.flops / worth <= 2 * min(inside + corners, v.m * v.n), v


def test_a_call_with_a_negative_size_has_none():
    assert make_call("dgemm", m=-2, n=-3, k=4).flops == 0
