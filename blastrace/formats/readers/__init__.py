"""A module for each text format. To add one, define its `FORMAT` and list it here."""

from blastrace.formats.readers import (
    aocl,
    bench,
    bench_result,
    cublas,
    events,
    hipblaslt,
    lt,
    mkl,
    profile,
    tensile_error,
    trace,
)

_MODULES = (trace, bench, profile, events, tensile_error, mkl, cublas, lt, hipblaslt, aocl, bench_result)
FORMATS = [module.FORMAT for module in _MODULES]
