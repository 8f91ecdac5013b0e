"""Times blastrace beside OpenBLAS or cuBLAS, and CLBlast. Run `python -m benchmarks.blas --help`."""

import os

# Idle OpenBLAS threads spin for 2 to this power cycles. By default that is long enough to slow whoever runs next.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
