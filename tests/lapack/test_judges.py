"""Right results pass in whatever form a library gives them, and planted faults do not."""

from collections import Counter
from functools import cache

import numpy as np
import pytest
from lapack.awkward import verdicts, word_for
from lapack.problems import NAMES, call_of, inputs_with, outputs_of
from support import REFERENCE_LAPACK

from blastrace.backends.registry import Setup, open_backend
from blastrace.verify import assess

ORDINARY = {"m": 40, "n": 40, "k": 40, "nrhs": 2, "kl": 2, "ku": 3, "itype": 1, "rcond": -1.0, "range": "A"}
WITH_VECTORS = dict.fromkeys(("jobz", "jobvl", "jobvr", "jobvs"), "V") | {"jobu": "S", "jobvt": "S", "sort": "N"}
ONE_TO_NINE = np.diag(np.arange(1.0, 10))
SINGULAR = np.array([[1.0, 2, 3], [2, 4, 6], [1, 0, 1]])


@cache
def library(name=REFERENCE_LAPACK):
    return open_backend(Setup(str(name)))


class Solved:
    """A call with the reference LAPACK's outputs, which a test may then spoil."""

    def __init__(self, name, whole=None, **args):
        self.call = call_of(name, **args)
        self.inputs = inputs_with(self.call, **whole or {})
        outputs = outputs_of(library(), self.call, self.inputs)
        self.outputs = {name: elements.copy() for name, elements in outputs.items()}
        assert self.word == "right"

    def __getitem__(self, name):
        return self.outputs[name][0]

    def columns(self, name):
        return self[name].reshape(-1, self.call.afterwards.layout(name).rows)

    @property
    def verdict(self):
        return assess(self.call, self.inputs, self.outputs)

    @property
    def word(self):
        return word_for(self.verdict)

    @property
    def cause(self):
        return self.verdict.mismatch.cause


def rotated(eigenvalues):
    q = np.linalg.qr(np.random.default_rng(0).normal(size=eigenvalues.shape))[0]
    return q @ eigenvalues @ q.T


@pytest.mark.parametrize("name", NAMES)
def test_one_element_of_any_output_that_has_lost_half_its_digits_is_caught(name):
    flags = WITH_VECTORS | ({"jobz": "S"} if name.endswith("gesdd") else {})
    solved = Solved(name, **ORDINARY, **flags, diag="N")
    spoiled = []
    for output, (elements,) in solved.outputs.items():
        is_scrap = (solved.call.routine.base, output) == ("gels", "a")  # factors, of which only the diagonal is judged
        if elements.size and elements.dtype.kind in "fc" and not is_scrap:
            place = abs(elements).argmax()
            right = elements[place]
            elements[place] *= 1 + 8 * np.finfo(elements.dtype).eps ** 0.4
            spoiled.append((output, solved.word))
            elements[place] = right
    assert spoiled
    assert [each for each in spoiled if each[1] != "wrong"] == []


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("backend", ["host", REFERENCE_LAPACK], ids=["host", "reference"])
def test_awkward_matrices_raise_no_alarm(backend, name):
    found = list(verdicts(library(backend), name, (3, 9, 20), rounds=1))
    assert [(call.shape, kind, str(verdict.mismatch)) for call, kind, verdict in found if verdict.mismatch] == []
    assert Counter(word_for(verdict) for *_, verdict in found).keys() & {"right", "weak"}


def test_an_eigenvector_may_have_either_sign_and_an_eigenspace_any_basis():
    solved = Solved("dsyevd", {"a": rotated(np.diag([1.0, 1, 2, 3]))}, n=4, jobz="V")
    vectors = solved.columns("a")
    vectors[:2] = np.array([[0.6, 0.8], [-0.8, 0.6]]) @ vectors[:2]
    vectors[3] *= -1
    assert solved.word == "right"
    vectors[1] = vectors[0]
    assert solved.cause == "orthogonality"


def test_singular_vectors_may_change_sign_only_in_pairs():
    solved = Solved("dgesdd", m=6, n=4, jobz="S")
    solved.columns("u")[1] *= -1
    assert solved.cause == "residual"
    solved.columns("vt")[:, 1] *= -1
    assert solved.word == "right"


@pytest.mark.parametrize(("name", "values"), [("dsyev", "w"), ("dsyevr", "w"), ("dgesdd", "s"), ("dgeev", "wr")])
def test_without_vectors_a_value_that_is_repeated_in_place_of_another_is_caught(name, values):
    flags = dict.fromkeys(("jobz", "jobvl", "jobvr"), "N")
    solved = Solved(name, {"a": rotated(ONE_TO_NINE)}, m=9, n=9, range="A", **flags)
    assert sorted(solved[values].round(9)) == list(range(1, 10))
    solved[values][4] = solved[values][3]
    assert solved.word == "wrong"


def test_true_eigenvalues_of_the_wrong_indices_are_caught():
    solved = Solved("dsyevr", {"a": rotated(ONE_TO_NINE)}, n=9, jobz="N", range="I", il=3, iu=5)
    assert solved["w"].round(9).tolist() == [3, 4, 5]
    solved["w"][:] += 1
    assert solved.cause == "values"


def test_so_is_an_interval_with_one_left_out():
    solved = Solved("dsyevr", {"a": rotated(ONE_TO_NINE)}, n=9, jobz="V", range="V", vl=2.5, vu=5.5)
    assert solved["m"].tolist() == [3]
    solved["m"][0] = 2
    assert "it found 2 eigenvalues, and 3 lie in (vl, vu]" in str(solved.verdict.mismatch)


@pytest.mark.parametrize("name", ["dgelsd", "dgelss", "dgelsy"])
def test_a_deficient_problem_needs_its_rank_and_the_solution_of_least_norm(name):
    whole = {"a": SINGULAR, "jpvt": [0, 0, 0]} if name == "dgelsy" else {"a": SINGULAR}
    solved = Solved(name, whole, m=3, n=3, nrhs=1, rcond=1e-9)
    assert solved["rank"].tolist() == [2]
    solved["b"][:] += [1, 1, -1]  # which the matrix takes to zero
    assert solved.cause == "norm"
    solved["b"][:] -= [1, 1, -1]
    solved["rank"][0] = 1
    assert solved.cause == "rank"


@pytest.mark.parametrize("name", ["dgesv", "dgetrf", "dposv", "dpotrf", "dsysv", "dtrtri", "dgels", "dsyev", "dgesdd"])
def test_a_failure_that_the_matrix_does_not_bear_out_is_caught(name):
    solved = Solved(name, m=5, n=5, nrhs=1, diag="N")
    solved["info"][0] = 3
    assert solved.cause == "info"


@pytest.mark.parametrize(("name", "matrix", "info"), [("dgetrf", SINGULAR, 3), ("dpotrf", np.diag([1.0, -1, 1]), 2)])
def test_a_true_failure_passes_and_must_be_owned_up_to(name, matrix, info):
    solved = Solved(name, {"a": matrix}, m=3, n=3)
    assert solved["info"].tolist() == [info]
    solved["info"][0] = 0
    assert solved.word == "wrong"


def test_a_nan_that_was_handed_in_blames_no_library():
    solved = Solved("dgesv", n=3, nrhs=1)
    solved["b"][0] = np.nan
    assert solved.cause == "nonfinite"
    solved.inputs["a"][0, 4] = np.nan
    assert (solved.word, solved.verdict.unjudged) == ("not judged", "the program handed it NaN in A")


def test_a_solve_gives_its_condition():
    hilbert = 1 / (np.add.outer(np.arange(6), np.arange(6)) + 1)
    # Todd's value for the 1-norm.
    assert Solved("dgesv", {"a": hilbert}, n=6, nrhs=1).verdict.condition == pytest.approx(2.907e7, rel=0.01)


def test_a_wrong_lapack_under_numpy_does_not_mislead_the_judge(monkeypatch):
    solved = Solved("dsyev", {"a": rotated(ONE_TO_NINE)}, n=9, jobz="N")
    monkeypatch.setattr(np.linalg, "eigh", lambda a: (np.arange(2.0, 11) * abs(a).max(), np.eye(9)))
    assert solved.word == "right"
    solved["w"][:] += 1
    assert solved.cause == "values"


def test_sytrf_may_leave_any_factors_only_of_a_matrix_that_is_singular():
    call = call_of("ssytrf", uplo="L", n=130)
    ones = inputs_with(call, a=np.ones((130, 130)))
    outputs = outputs_of(library(), call, ones)
    assert (outputs["info"].item(), assess(call, ones, outputs).mismatch) == (2, None)
    assert assess(call, inputs_with(call, a=np.eye(130)), outputs).mismatch
