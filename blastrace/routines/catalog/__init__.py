"""Every routine, batched forms included, by name and by logged name."""

from functools import cache

from blastrace.routines.catalog.blas1 import LEVEL_1
from blastrace.routines.catalog.blas2 import LEVEL_2
from blastrace.routines.catalog.blas3 import LEVEL_3
from blastrace.routines.precision import Precision
from blastrace.routines.routine import Routine

ROUTINES: dict[str, Routine] = {
    form.name: form
    for single in (*LEVEL_1, *LEVEL_2, *LEVEL_3)
    for form in (
        (single, single.batched("batched"), single.batched("strided_batched")) if single.batchable else (single,)
    )
}


@cache
def logged_names() -> dict[str, tuple[Routine, Precision]]:
    """The routine and the first precision that each name, such as "isamax" or "gemm_ex", stands for."""
    return {
        precision.name: (routine, precision) for routine in ROUTINES.values() for precision in routine.precisions[::-1]
    }
