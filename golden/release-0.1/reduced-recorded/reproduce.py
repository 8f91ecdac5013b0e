"""Shows a BLAS failure. Each operand lists its stored elements, column by column."""

import sys

from blastrace.replay import Checker

nan, inf = float("nan"), float("inf")

with Checker('opencl') as blas:
    blas.check(
        'daxpy',
        n=3,
        alpha=2.0,
        x=[1.0, 2.0, 3.0],
        incx=1,
        y=[8.0, 15.0, 18.0],
        incy=1,
        places={'x': 'b0', 'y': 'b1'},
        recorded={'y': [10.0, 11.0, 24.0]},
    )
sys.exit(blas.failed)
