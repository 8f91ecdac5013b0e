"""Fills the kernel caches. PoCL finishes compiling a kernel only when it is launched, so building is not enough."""

from collections.abc import Container, Hashable
from contextlib import suppress

from blastrace.backends.opencl import OpenCL
from blastrace.kernels.mappings.registry import plans_for
from blastrace.routines import ROUTINES, Call
from blastrace.routines.defaults import placed
from blastrace.routines.errors import UnsupportedError
from blastrace.verify.sweep import sweep


def calls_for_every_kernel(backend: OpenCL, names: Container[str] | None = None) -> list[Call]:
    """Those of the self-test's calls that are the first to launch some kernel."""
    precisions = [(routine, precision) for routine in ROUTINES.values() for precision in routine.precisions]
    seen: set[Hashable] = set()
    calls = []
    for routine, precision in precisions:
        with suppress(UnsupportedError):
            for call in sweep(routine, precision) if names is None or precision.name in names else ():
                launches = (
                    launch for plan in plans_for(backend.engine.device, placed(call)) for launch in plan.launches
                )
                kernels = {(launch.program, launch.kernel, launch.group_size) for launch in launches}
                if not kernels <= seen:
                    seen |= kernels
                    calls.append(call)
    return calls
