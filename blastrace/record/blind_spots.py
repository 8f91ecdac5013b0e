"""Says which calls the recorder could not have seen."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

_ON_GPU = re.compile(r"cublas|rocblas|hipblas|clblas|nvblas", re.IGNORECASE)
_OWN_LAPACK = re.compile(r"lib\w*(openblas|mkl)")


def blind_spots(calls: int, loaded: bool, filtered: bool, libraries: Iterable[str]) -> Iterator[str]:
    """`loaded` is whether any process loaded the recorder, and `libraries` has the paths of their BLAS libraries."""
    names = [Path(path).name for path in libraries]
    if not calls:
        yield f"no BLAS call was logged: {_likely_cause(loaded, filtered, names)}"
    if hiding := next(filter(_OWN_LAPACK.match, names), None):
        yield (
            f"the BLAS calls that {hiding} makes inside its own LAPACK routines (solve, qr, eigh, svd) cannot be seen; "
            "those of the reference LAPACK can"
        )


def _likely_cause(loaded: bool, filtered: bool, names: list[str]) -> str:
    if not loaded:
        return "the program never loaded the recorder, so it is probably statically linked, setuid or 32-bit"
    if on_gpu := next(filter(_ON_GPU.search, names), None):
        return f"the program uses the GPU library {on_gpu}, whose calls cannot be seen"
    if filtered:
        return "it may have made none that BLASTRACE_ROUTINES matches"
    return "the program made none, or its BLAS is statically linked, or it computes with a GPU library"
