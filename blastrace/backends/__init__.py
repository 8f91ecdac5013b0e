"""The libraries that can run a call. `registry` opens one by name, and `worker` gives it a process of its own."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol, cast

from blastrace.operands import Memory
from blastrace.operands.stack import Stack
from blastrace.routines import Call

INTERFACES = ("fortran", "cblas", "cblas_row_major")


def without_terms(call: Call) -> Call:
    return call.on_terms(None) if call.mode.terms else call


class Traits(NamedTuple):
    """What a backend says of itself, so that nothing has to know it by name."""

    start_seconds: float = 20  # allowed before a call counts as hung, whatever its size
    multiplies_unread: bool = True  # it may multiply by 0 what need not be read, so that must not be poison
    stack_alignment: int | None = None  # in bytes, of a stack's rows; None unless it is a StackBackend
    on_cpu: bool = False  # it works on the memory that it is given, and is an InterfacedBackend
    inner_seconds: float = 0  # allowed for each BLAS call that its LAPACK may make
    heeds_placement: bool = False  # off the CPU too, it heeds a case's alignments, and is an InterfacedBackend
    as_run: Callable[[Call], Call] = without_terms  # gives a call the terms on which the library will run it


class Job(Protocol):
    """A call whose operands are where the library wants them."""

    def run(self, times: int = 1) -> float:
        """Runs it that many times in a row and waits. Returns the seconds that one run took."""

    def fetch(self) -> None:
        """Brings the memory that the job was loaded from up to date."""


class Backend(Protocol):
    traits: Traits

    @property
    def library(self) -> Mapping[str, str]:
        """For reports and captures: its name or path, and its device, version or settings where it has them."""

    def lacks(self, call: Call) -> str | None:
        """Why it has no routine for this call's precision, if it has none."""

    def load(self, call: Call, memory: Memory) -> Job:
        """Takes a valid call whose operands all have places. Raises UnsupportedError for one that it cannot run."""


class StackJob(Protocol):
    """A call gets its entry in the stack's `seconds` once its outputs are in the stack's memory."""

    def start(self, row: int) -> None:
        """Runs one call of the stack, or enqueues it."""

    def wait(self) -> None:
        """Until the device has done all that was enqueued."""

    def fetch(self) -> None:
        """Brings the stack up to date."""


class StackBackend(Backend, Protocol):
    def load_stack(self, stack: Stack) -> StackJob:
        """As `load`, for many calls at the cost of one."""


class InterfacedBackend(Backend, Protocol):
    def through(self, interface: str) -> Backend:
        """The same library, called through this interface wherever it has it."""


def through(backend: Backend, interface: str) -> Backend:
    has_several = backend.traits.on_cpu or backend.traits.heeds_placement
    return cast(InterfacedBackend, backend).through(interface) if interface and has_several else backend


def described(library: Mapping[str, str]) -> str:
    """A backend's `library` in one line."""
    labels = {"blas": "over ", "kernel": "kernel ", "threads": "threads ", "generation": "generation "}
    return ", ".join((f"{key}=" if key.isupper() else labels.get(key, "")) + value for key, value in library.items())
