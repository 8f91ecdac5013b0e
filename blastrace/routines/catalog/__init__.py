"""Every routine, batched forms included, by name and by logged name."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from blastrace.routines.catalog.blas1 import LEVEL_1
from blastrace.routines.catalog.blas2 import LEVEL_2
from blastrace.routines.catalog.blas3 import LEVEL_3
from blastrace.routines.catalog.lapack import LAPACK
from blastrace.routines.catalog.lapack.named_only import NAMED_ONLY
from blastrace.routines.precision import Precision
from blastrace.routines.routine import Routine

# The BLAS, for which we have kernels.
ROUTINES: dict[str, Routine] = {
    form.name: form
    for single in (*LEVEL_1, *LEVEL_2, *LEVEL_3)
    for form in (
        (single, single.batched("batched"), single.batched("strided_batched")) if single.batchable else (single,)
    )
}
DESCRIBED = (*ROUTINES.values(), *LAPACK)
CATALOG = (*DESCRIBED, *NAMED_ONLY)


@cache
def logged_names() -> dict[str, tuple[Routine, Precision]]:
    """The routine and the first precision that each name, such as "isamax" or "gemm_ex", stands for."""
    return {precision.name: (routine, precision) for routine in CATALOG for precision in routine.precisions[::-1]}


def routine_named(name: str, types: Sequence[str] = ()) -> Routine | None:
    """Routines that share a name differ in their types, as the real and the complex geev do."""
    found = _by_name().get(name, [])
    return next((routine for routine in found if routine.precision(types)), found[0] if found else None)


@cache
def _by_name() -> dict[str, list[Routine]]:
    by_name = defaultdict(list)
    for routine in CATALOG:
        by_name[routine.name].append(routine)
    return dict(by_name)
