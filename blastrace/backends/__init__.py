"""The libraries that can run a call."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Protocol

from blastrace.operands import Memory
from blastrace.routines import Call

if TYPE_CHECKING:
    from blastrace.kernels.runtime.engine import Note


class Job(Protocol):
    """A call whose operands are where the library wants them."""

    def run(self, times: int = 1) -> float:
        """Runs it that many times in a row and waits. Returns the seconds that one run took."""

    def fetch(self) -> None:
        """Brings the memory that the job was loaded from up to date."""


class Backend(Protocol):
    @property
    def library(self) -> Mapping[str, str]:
        """What tells it from others: its name, and its device and driver if it has them."""

    def load(self, call: Call, memory: Memory) -> Job:
        """Takes a valid call whose operands all have places. Raises UnsupportedError for one that it lacks."""


def open_backend(name: str = "opencl", device: str | None = None, note: "Note | None" = None) -> Backend:
    """`name` is opencl, clblast, or the path of a Fortran BLAS library."""
    if name not in ("opencl", "clblast"):
        from blastrace.backends.fortran import Fortran

        return Fortran(name)
    from blastrace.backends.clblast import CLBlast
    from blastrace.backends.opencl import OpenCL
    from blastrace.blas.handle import new_queue
    from blastrace.kernels.runtime.engine import Engine

    engine = Engine(new_queue(device))
    return CLBlast(engine) if name == "clblast" else OpenCL(engine, note)
