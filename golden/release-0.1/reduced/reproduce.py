"""Shows a BLAS failure. Each operand lists its stored elements, column by column."""

import sys

from blastrace.replay import Checker

nan, inf = float("nan"), float("inf")

with Checker('./libfaulty.so') as blas:
    blas.check(
        'daxpy',
        n=2,
        alpha=2.0,
        x=[1.0, 1.0],
        incx=1,
        y=[1.0, 1.0],
        incy=1,
    )
sys.exit(blas.failed)
