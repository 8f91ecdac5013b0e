"""A backend that has a right one make a mistake, and the table of such mistakes in a matrix product."""

import numpy as np
from hard_data import inputs_for
from support import make_call

from blastrace.backends.case import Case, run_case
from blastrace.operands import gather, scatter
from blastrace.operands.memory import copy_of


class Mistaken:
    """`mistake` takes the call and a copy of its memory, changes either, and may give a last touch to the outputs."""

    def __init__(self, backend, mistake):
        self._backend, self._mistake = backend, mistake
        self.traits = backend.traits._replace(on_cpu=False)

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
    """Each is a function of the argument's right value."""
    return lambda call, memory, run: run(call.changed(**{n: f(call.args[n]) for n, f in changes.items()}), memory)


def reading(names, change):
    def mistake(call, memory, run):
        for name in names:
            scatter(call, name, memory, change(gather(call, name, memory).copy()))
        run(call, memory)

    return mistake


def keeping_bits(bits, *, truncate=False):
    def change(elements):
        words = elements.view(f"u{elements.real.itemsize}")
        dropped = np.finfo(elements.real.dtype).nmant + 1 - bits
        words += 0 if truncate else 2 ** (dropped - 1) - 1 + (words >> dropped & 1)
        return (words >> dropped << dropped).view(elements.dtype)

    return change


def losing(index):
    def change(elements):
        elements[:, index] = 0
        return elements

    return change


def _stale_tile(call, memory, run):
    """The last 4 x 4 elements get one panel of A twice."""
    a, c = (gather(call, name, memory).reshape(32, -1) for name in "ac")
    old = c.copy()
    run(call, memory)
    right = c.copy()
    a[:, -8:], c[:] = a[:, -16:-8], old
    run(call, memory)
    right[-4:, -4:] = c[-4:, -4:]
    c[:] = right


def _half_sums(call, memory, run):
    a, b, c = (gather(call, name, memory).reshape(32, -1) for name in "abc")
    sums, rounded = np.zeros((32, 32), np.float32), keeping_bits(11)
    for column, row in zip(a.T, b.T, strict=True):
        sums = rounded(sums + row[:, None] * column)
    c[:] = call.args["alpha"] * sums + call.args["beta"] * c


PLANTED = {  # by cause
    "tf32": reading("ab", keeping_bits(11)),
    "bfloat16": reading("ab", keeping_bits(8)),
    "missing-terms": taking(k=lambda k: k - 1),
    "tile": _stale_tile,
    "beta": taking(beta=lambda beta: beta * beta),
    "half-sums": _half_sums,
}
DATA = ("seeded", "normal", "positive", "badly scaled")


def planted_verdict(backend, cause, data, k):
    """The cause that a planted fault gets; or "weak", or "passed"."""
    call = make_call("sgemm", tight=True, transa="T", transb="N", m=32, n=32, k=k, alpha=1.3, beta=0.7)
    inputs = None if data == "seeded" else inputs_for(call, [data], np.random.default_rng(k))
    outcome = run_case(Mistaken(backend, PLANTED[cause]), Case(call, inputs))
    return outcome.cause if outcome.status == "failed" else "weak" if outcome.weak else outcome.status
