"""Netlib's BLAS is led into one mistake at a time, which must be named. Other errors must get no cause."""

import numpy as np
import pytest
from support import REFERENCE_BLAS, make_call

from blastrace.backends.case import Case, run_case
from blastrace.backends.cpu_library import CpuLibrary
from blastrace.operands import gather, scatter
from blastrace.operands.memory import copy_of


class Mistaken:
    """A backend. `mistake` takes the call, a copy of its memory, and a function that runs a call rightly."""

    def __init__(self, mistake):
        self._backend, self._mistake = CpuLibrary(str(REFERENCE_BLAS)), mistake
        self.traits = self._backend.traits._replace(on_cpu=False)

    def load(self, call, memory):
        self._call, self._memory = call, memory
        return self

    def run(self, times=1):
        call, work = self._call, copy_of(self._memory)
        self._mistake(call, work, self._run_rightly)
        for name in call.routine.outputs:
            scatter(call, name, self._memory, gather(call, name, work))
        return 1.0

    def _run_rightly(self, call, memory):
        job = self._backend.load(call, memory)
        job.run()
        job.fetch()

    def fetch(self):
        pass


def taking(**changes):
    return lambda call, memory, run: run(call.changed(**changes), memory)


def reading(names, change):
    def mistake(call, memory, run):
        for name in names:
            scatter(call, name, memory, change(gather(call, name, memory).copy()))
        run(call, memory)

    return mistake


def writing(change):
    def mistake(call, memory, run):
        run(call, memory)
        (name,) = call.routine.outputs
        scatter(call, name, memory, change(gather(call, name, memory).copy()))

    return mistake


def summing(rounded):
    """Of a dot product."""

    def mistake(call, memory, run):
        total = np.zeros((1, 1), np.float32)
        for term in (gather(call, "x", memory) * gather(call, "y", memory))[0]:
            total = rounded(total + term)
        scatter(call, "result", memory, total)

    return mistake


def keeping_bits(bits, *, truncate=False):
    def change(elements):
        words = elements.view(f"u{elements.real.itemsize}")
        dropped = np.finfo(elements.real.dtype).nmant + 1 - bits
        words += 0 if truncate else 2 ** (dropped - 1) - 1 + (words >> dropped & 1)
        return (words >> dropped << dropped).view(elements.dtype)

    return change


def losing(start, stop):
    return lambda elements: np.where(np.isin(np.arange(elements.shape[1]), range(start, stop)), 0, elements)


def spoiling(rows, cols):
    """Of a 24 x 24 matrix."""

    def change(elements):
        elements.reshape(24, 24).T[rows, cols] += 1
        return elements

    return writing(change)


def noisy(size):
    draw = np.random.default_rng(0)
    return writing(lambda elements: elements * (1 + size * draw.standard_normal(elements.shape)))


def call_of(name, **changes):
    usual = {"m": 24, "n": 24, "k": 24, "transa": "N", "transb": "N", "side": "L", "uplo": "U", "diag": "N"}
    return make_call(name, tight=True, **usual | {"alpha": 1.3 - 0.4j, "beta": 0.7 + 0.2j} | changes)


SGEMM, LONG_SGEMM, LONG_DOT = call_of("sgemm"), call_of("sgemm", k=4096), call_of("sdot", n=4000)
ALL = slice(None)
MISTAKES = [
    (SGEMM, reading("ab", keeping_bits(11)), "tf32", "the inputs were rounded to TF32"),
    (LONG_SGEMM, reading("ab", keeping_bits(11, truncate=True)), "tf32", "the inputs were truncated to TF32"),
    (call_of("cgemm", k=2048), reading("ab", keeping_bits(11)), "tf32", "the inputs were rounded to TF32"),
    (call_of("ssyrk", k=4096), reading("a", keeping_bits(8)), "bfloat16", "the inputs were rounded to bfloat16"),
    (call_of("dgemv"), reading("ax", keeping_bits(24)), "fp32", "the inputs were rounded to single precision"),
    (SGEMM, writing(keeping_bits(8)), "bfloat16", "the result was rounded to bfloat16"),
    (LONG_DOT, summing(keeping_bits(11)), "half-sums", "the partial sums were rounded to half precision"),
    (LONG_DOT, summing(keeping_bits(8)), "bfloat16-sums", "the partial sums were rounded to bfloat16"),
    (LONG_SGEMM, taking(k=4080), "missing-terms", "16 of 4,096, at its end"),
    (call_of("sgemv", n=4096), reading("x", losing(512, 576)), "missing-terms", "64 of 4,096, from term 512 on"),
    (call_of("sdot", n=2**16), writing(np.zeros_like), "missing-terms", "all 65,536 terms"),
    (call_of("sasum", n=2**16), taking(n=2**16 - 1), "missing-terms", "1 of 65,536"),
    (call_of("dnrm2", n=100), taking(n=96), "missing-terms", "4 of 100, at its end"),
    (SGEMM, taking(beta=1), "beta", "beta was left out"),
    (call_of("dsymv"), taking(beta=0), "beta", "beta was taken as 0"),
    (call_of("zgemv"), taking(beta=0.7 - 0.2j), "beta", "beta was conjugated"),
    (call_of("sgemm", beta=0), taking(beta=1), "beta", "C was read, though beta is 0"),
    (call_of("daxpy"), taking(alpha=1), "alpha", "alpha was left out"),
    (call_of("cgemv", transa="C"), taking(transa="T"), "conjugate", "transa = C was taken as T"),
    (call_of("zdotc"), reading("x", np.conj), "conjugate", "the conjugate of x is missing"),
    (call_of("cgeru"), reading("y", np.conj), "conjugate", "y was conjugated by mistake"),
    (call_of("dgemm", transb="T"), taking(transb="N"), "transpose", "transb = T was taken as N"),
    (call_of("dtrsv", transa="T"), taking(transa="N"), "transpose", "transa = T was taken as N"),
    (call_of("ssymv"), taking(uplo="L"), "triangle", "the wrong triangle of A was read"),
    (call_of("dsyrk"), taking(uplo="L"), "triangle", "the wrong triangle of C was updated"),
    (call_of("dtrmm"), taking(diag="U"), "diag", "diag = N was taken as U"),
    (call_of("dsymm"), taking(side="R"), "side", "side = L was taken as R"),
    (SGEMM, spoiling(slice(20, 24), ALL), "rows", "the errors lie in rows 20 to 23"),
    (LONG_SGEMM, spoiling(ALL, 23), "columns", "the errors lie in column 23"),
    (SGEMM, spoiling(slice(8, 16), slice(16, 20)), "tile", "rows 8 to 15, columns 16 to 19"),
]


@pytest.mark.parametrize(("call", "mistake", "cause", "words"), MISTAKES, ids=[each[3] for each in MISTAKES])
def test_a_mistake_is_named(call, mistake, cause, words):
    outcome = run_case(Mistaken(mistake), Case(call))
    assert (outcome.status, outcome.cause, words in outcome.reason) == ("failed", cause, True), outcome.reason


def test_half_precision_is_told_from_tf32_by_small_inputs():
    a, b = np.random.default_rng(0).standard_normal((2, 1, 24 * 24), np.float32) * np.float32(1e-5)
    case = Case(call_of("sgemm", beta=0), {"a": a, "b": b})
    assert run_case(Mistaken(reading("ab", lambda elements: elements.astype(np.float16))), case).cause == "half"
    assert run_case(Mistaken(reading("ab", keeping_bits(11))), case).cause == "tf32"


@pytest.mark.parametrize("call", [SGEMM, LONG_SGEMM, call_of("zgemv"), call_of("strsm"), call_of("ddot")])
@pytest.mark.parametrize("size", [2**-9, 2**-6, 1])
def test_noise_gets_no_cause(call, size):
    outcome = run_case(Mistaken(noisy(size)), Case(call))
    assert (outcome.status, outcome.cause) == ("failed", None), outcome.reason


@pytest.mark.parametrize("mistake", [reading("ab", keeping_bits(13)), taking(beta=0.6), taking(alpha=1.31)])
def test_nor_does_a_mistake_that_is_only_like_a_known_one(mistake):
    outcome = run_case(Mistaken(mistake), Case(SGEMM))
    assert (outcome.status, outcome.cause) == ("failed", None), outcome.reason
