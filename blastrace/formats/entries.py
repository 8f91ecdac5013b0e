"""What a reader finds in a log. Every entry has the number of the line on which it begins."""

from collections.abc import Callable, Iterable, Mapping
from enum import IntEnum
from typing import Any, NamedTuple

from blastrace.routines import Call

Operands = Mapping[str, Any]  # a NumPy array of each operand's stored elements, with a row for each member of a batch
Loader = Callable[[Call], Operands]


class Novelty(IntEnum):
    """Whether the first release would have seen a call. Goldens that it wrote lack the others."""

    KNOWN = 0
    LOOKED_UP = 1  # reached through dlsym, which it saw only for global lookups
    NEW = 2  # an entry point that it did not intercept


class Record(NamedTuple):
    """A call, made `count` times. Arguments that the log does not hold are None."""

    call: Call
    count: int = 1  # type: ignore[assignment]
    line: int = 0
    seconds: float | None = None  # of one call
    source: str = ""  # the format's name
    notes: tuple[str, ...] = ()  # what the log holds that we ignore or distrust
    vague: frozenset[str] = frozenset()  # scalars of which only the class is known: see `scalar_class`
    defaulted: frozenset[str] = frozenset()  # what the line left to its format's defaults
    shape: str = ""  # `call.shape`, where the reader has it at hand
    native: bool = False  # in blastrace's own spelling, whose scalars keep all their digits
    consecutive: int | None = None  # where lines were folded: the calls that came right after one of this shape
    rank: str = ""  # what a launcher such as mpirun put before its lines
    assumed: tuple[str, ...] = ()  # arguments that the log lacks, for which replay has put stand-ins in `call`
    # What only a capture and events hold.
    site: str | None = None
    via_package: bool = False  # the site's line made the call only through an installed package's code
    # What only a capture holds.
    number: int = 0  # in the run, of which the capture may hold only a part
    outcome: str | None = "ok"  # or an error's text, or None if the call never returned
    interruption: str = ""  # for a call that never returned, why that may be no fault of its own
    machine: Mapping[str, str] = {}
    novelty: Novelty = Novelty.KNOWN
    interface: str = ""  # through which it came, if known: "fortran", "cblas" or "cblas_row_major"
    alignments: Mapping[str, int] = {}  # each operand's address, modulo 256; for a batch, its first member's
    load_inputs: Loader | None = None
    load_outputs: Loader | None = None

    @property
    def name(self) -> str:
        return self.call.precision.name

    def inputs(self) -> Operands | None:
        """The operands before a valid call, or None unless the log has all that it reads. The log must be open."""
        loaded = self.load_inputs(self.call) if self.load_inputs else {}
        needed = filter(self.call.reads, self.call.routine.operands)
        return loaded if loaded and all(name in loaded for name in needed) else None

    def outputs(self) -> Operands | None:
        loaded = self.load_outputs(self.call.afterwards) if self.load_outputs else {}
        return loaded if all(name in loaded for name in self.call.routine.outputs) else None


class UnknownCall(NamedTuple):
    """A BLAS call for which there is no routine here, or whose arguments the log does not give."""

    name: str
    reason: str = "blastrace has no such routine"
    count: int = 1  # type: ignore[assignment]
    line: int = 0
    source: str = ""
    number: int = 0
    outcome: str | None = "ok"
    novelty: Novelty = Novelty.KNOWN
    interruption: str = ""
    interface: str = ""  # through which it came, if known: "fortran", "cblas" or "cblas_row_major"
    alignments: Mapping[str, int] = {}  # each operand's address, modulo 256; for a batch, its first member's
    seconds: float | None = None


class Unseen(NamedTuple):
    """Something that the recording missed. It is a fact of the run, which every reader shows."""

    kind: str  # a short word, such as "onednn", "gpu" or "incomplete"
    text: str  # a sentence for the user
    line: int = 0

    def __str__(self) -> str:
        return f"Unseen ({self.kind}): {self.text}"


class Duration(NamedTuple):
    """How long the recorded program ran."""

    seconds: float
    line: int = 0


class OtherCall(NamedTuple):
    """An FFT or a oneDNN primitive in another library's log, or a LAPACK call that has no description."""

    name: str
    count: int = 1  # type: ignore[assignment]
    line: int = 0
    seconds: float | None = None


def others_title(names: Iterable[str]) -> str:
    """What to call the OtherCalls that have these names."""
    return "other" if any(name.startswith("oneDNN") for name in names) else "LAPACK or FFT"


class Auxiliary(NamedTuple):
    """A line that belongs to a log but computes nothing: handles, streams, descriptors, kernels, banners."""

    name: str
    line: int = 0
    trace_line: str = ""  # of a call on one of our handles


class MathMode(NamedTuple):
    """A line that sets the precision of later calls. Only the readers see it."""

    precision: str
    line: int = 0
    rank: str = ""


class Echo(NamedTuple):
    """A second account of a call that has been given already. It may add the call's time."""

    record: Record
    line: int = 0


class BadLine(NamedTuple):
    """A record that is cut off or cannot be read."""

    line: int
    reason: str


class Text(NamedTuple):
    """A line that is neither blank nor part of a record."""

    line: int
    text: str


Entry = Record | UnknownCall | Unseen | Duration | OtherCall | Auxiliary | MathMode | Echo | BadLine | Text


def one_line(value: object) -> str:
    """So that text from a file cannot pass for another row of a table or a log."""
    return " ".join(str(value).splitlines())
