"""LAPACK calls with ordinary and with awkward data, run in this process."""

import random

import numpy as np

from blastrace.backends.case import Case, run_case
from blastrace.operands.elements import coordinates
from blastrace.operands.seeding import seeded
from blastrace.routines import Call, logged_names, validate
from blastrace.routines.catalog.lapack import LAPACK
from blastrace.routines.defaults import completed, without_unused
from blastrace.routines.dtypes import DTYPES
from blastrace.routines.errors import Error
from blastrace.verify.sweep import flag_choices

NAMES = [precision.name for routine in LAPACK for precision in routine.precisions]


def call_of(name, **given):
    """What is not given is a stand-in. Arguments that the routine lacks are ignored."""
    routine, precision = logged_names()[name]
    given = {"nzc": given.get("n"), "il": 1, "iu": given.get("n")} | given
    args = {key: None if key in routine.operands else given.get(key) for key in routine.params}
    call = without_unused(completed(Call(routine, precision, args))[0])
    validate(call)
    return call


def drawn_calls(name, sizes):
    """Valid calls without end, which go round the combinations of flags."""
    draw, choices = random.Random(name), flag_choices(*logged_names()[name])
    while True:
        for flags in draw.sample(choices, len(choices)):
            for _ in range(20):
                m, n, k = draw.choices(sizes, k=3)
                il, iu = sorted(draw.choices(range(1, n + 1) or [1], k=2))
                others = {"nrhs": draw.choice((1, 3)), "kl": draw.choice((0, 1, 4)), "ku": draw.choice((0, 1, 3))}
                others |= {"itype": draw.choice((1, 2, 3)), "rcond": draw.choice((-1.0, 2.0**-10, 0.25))}
                try:
                    yield call_of(name, m=m, n=n, k=k, il=il, iu=iu, vl=-0.5, vu=1.0, **others, **flags)
                    break
                except Error:
                    continue


def inputs_with(call, **whole):
    """Seeded inputs, but for these operands, which are given as whole matrices or as vectors."""
    inputs = dict(seeded(call))
    for name, values in whole.items():
        values = np.asarray(values)
        elements = values[coordinates(call.layout(name))] if values.ndim == 2 else values
        with np.errstate(over="ignore"):
            inputs[name] = elements.astype(DTYPES[call.precision.of[name]]).reshape(1, -1)
    return inputs


def outputs_of(library, call, inputs):
    return run_case(library, Case(call, inputs, verify=False, keep_outputs=True)).outputs
