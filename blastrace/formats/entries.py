"""What a reader finds in a log. Every entry has the number of the line on which it begins."""

from typing import NamedTuple

from blastrace.routines import Call


class Record(NamedTuple):
    """A BLAS call, made `count` times. Arguments that the log does not hold are None."""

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


class UnknownCall(NamedTuple):
    """A BLAS call for which there is no routine here, or whose arguments the log does not give."""

    name: str
    reason: str
    count: int = 1  # type: ignore[assignment]
    line: int = 0
    source: str = ""


class OtherCall(NamedTuple):
    """A LAPACK or FFT call."""

    name: str
    count: int = 1  # type: ignore[assignment]
    line: int = 0


class Auxiliary(NamedTuple):
    """A line that belongs to a log but computes nothing: handles, streams, descriptors, kernels, banners."""

    name: str
    line: int = 0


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


Entry = Record | UnknownCall | OtherCall | Auxiliary | Echo | BadLine | Text
