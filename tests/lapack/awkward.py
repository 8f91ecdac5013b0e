"""Awkward matrices, on which a right library must raise no alarm. As a script: LIBRARY [ROUNDS [NAME...]]."""

import itertools
import sys
from collections import Counter

import numpy as np
from lapack.problems import NAMES, call_of, inputs_with, outputs_of

from blastrace.backends.registry import Setup, open_backend
from blastrace.operands.elements import coordinates
from blastrace.routines import logged_names
from blastrace.routines.dtypes import DTYPES
from blastrace.selftest.lapack_calls import lapack_calls
from blastrace.verify import assess

_FACTORED_BY = {"getrs": "getrf", "getri": "getrf", "potrs": "potrf", "potri": "potrf", "sytrs": "sytrf"}
_FACTORED_BY |= {"hetrs": "hetrf"}


def matrices(rows, cols, dtype, random):
    """By name. Each is square if asked, but not yet symmetric."""
    number, (i, j) = np.finfo(dtype), np.indices((rows, cols))

    def noise(*shape):
        return random.normal(size=shape) + (1j * random.normal(size=shape) if dtype.kind == "c" else 0)

    a, fewer = noise(rows, cols), min(rows, cols)
    u, v = (np.linalg.qr(noise(size, fewer))[0] for size in (rows, cols))
    grades = np.logspace(0, np.log10(number.eps), max(rows, cols))
    return {
        "random": a,
        "zero": 0 * a,
        "identity": 1.0 * (i == j),
        "constant": np.full(a.shape, 0.1),
        "constant beside the diagonal": 0.1 * (rows + 0.001) * (i == j) - 0.1,
        "of low rank": noise(rows, fewer // 2) @ noise(fewer // 2, cols),
        "ill conditioned": u * grades[:fewer] @ v.conj().T,
        "clustered": (i == j) + 100 * number.eps * a,
        "with graded rows": a * grades[:rows, None],
        "with graded columns": a * grades[:cols],
        "unbalanced": a * grades[:rows, None] / grades[:cols],
        "sparse": a * (random.random(a.shape) < 0.15),
        "of small integers": random.integers(-1, 2, a.shape) * 1.0,
        "Hilbert's": 1 / (i + j + 1),
        "Wilkinson's, for growth": np.where(j == cols - 1, 1.1, 1.0 * (i == j) - (i > j)),
        "Wilkinson's, for close pairs": np.where(i == j, abs(i - rows // 2), abs(i - j) == 1) * 1.0,
        "Kahan's": 0.96**i * ((i == j) - 0.28 * (i < j)),
        "Grcar's": 1.0 * ((j >= i) & (j <= i + 3)) - (i == j + 1),
        "defective": u @ np.eye(fewer, k=1) @ (u if rows == cols else v).conj().T,
        "an arrow": np.where(i == j, 1.0, 0.3 * ((i == 0) | (j == 0))),
        "a Gaussian kernel": np.exp(-((i - j) ** 2) / 2.0),
        "tiny": a * (float(number.tiny) * 2**12),
        "huge": a * (float(number.max) / 2**14),
    }


def problems(library, call, random):
    """Each kind of matrix, with the inputs that hold it."""
    base, reads = call.routine.base, [name for name in call.routine.operands if call.reads(name)]
    name = next(name for name in ("a", "ab", "d") if name in reads)
    rows, cols = (call.args["n"],) * 2 if name == "d" else call.layout(name)[:2]
    if call.layout(name).structure == "reflectors":
        base, maker = "geqrf", call_of(call.name[0] + "geqrf", m=rows, n=cols)
    elif base in _FACTORED_BY:
        maker = call_of(call.name[0] + _FACTORED_BY[base], m=rows, n=cols, uplo=call.args.get("uplo"))
    else:
        maker = None
    kinds = matrices(rows, cols, DTYPES[call.precision.of[name]], random)
    for kind, a in kinds.items():
        if base.startswith("po") and kind not in ("tiny", "huge") and random.random() < 0.7:
            a = a @ a.conj().T
        whole = {name: a}
        if name == "d":
            beside = {"e": a.diagonal(1), "du": a.diagonal(1), "dl": a.diagonal(-1)}
            whole = {"d": a.diagonal()} | {key: values for key, values in beside.items() if key in reads}
        if base.endswith("gvd") and kind not in ("tiny", "huge") and random.random() < 0.5:
            whole = {"a": kinds["random"], "b": a @ a.conj().T}
        if maker:
            made = outputs_of(library, maker, inputs_with(maker, a=a))
            whole = {key: made[key][0] for key in ("a", "ipiv", "tau") if key in made}
            if base == "geqrf":
                whole["a"] = whole["a"].reshape(cols, rows).T[coordinates(call.layout("a"))]
            if made["info"].any():
                continue
        yield kind, inputs_with(call, **whole)


def verdicts(library, name, sizes, rounds):
    random = np.random.default_rng(1)
    for call in itertools.islice(lapack_calls(*logged_names()[name], sizes), rounds):
        for kind, inputs in problems(library, call, random):
            yield call, kind, assess(call, inputs, outputs_of(library, call, inputs))


def word_for(verdict):
    if verdict.mismatch:
        return "wrong"
    return "not judged" if verdict.unjudged else "weak" if verdict.weak else "right"


def is_known_fault(call, kind):
    """Netlib's stemr gives up on some huge matrices, and in 3.11 picks the other eigenvalue of a matrix of order 2."""
    return call.routine.base == "stemr" and (kind == "huge" or (call.args["n"] == 2 and call.args["range"] == "I"))


def main(path, rounds="12", *names):
    library, counts = open_backend(Setup(path)), Counter()
    for name in names or NAMES:
        for call, kind, verdict in verdicts(library, name, (1, 2, 3, 5, 9, 20, 45, 130), int(rounds)):
            counts["known faults" if verdict.mismatch and is_known_fault(call, kind) else word_for(verdict)] += 1
            if verdict.mismatch:
                print(f"{call.shape}, {kind}: {verdict.mismatch}", flush=True)
    print(f"{path}: {dict(counts)}")
    return counts["wrong"] > 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
