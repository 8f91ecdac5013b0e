"""LAPACK calls with ordinary and with awkward data, run in this process."""

import numpy as np

from blastrace.backends.case import Case, run_case
from blastrace.operands.elements import coordinates
from blastrace.operands.seeding import seeded
from blastrace.routines import logged_names
from blastrace.routines.catalog.lapack import LAPACK
from blastrace.routines.dtypes import DTYPES
from blastrace.selftest.lapack_calls import call_with

NAMES = [precision.name for routine in LAPACK for precision in routine.precisions]


def call_of(name, **given):
    return call_with(*logged_names()[name], **{"nzc": given.get("n"), "il": 1, "iu": given.get("n")} | given)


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
