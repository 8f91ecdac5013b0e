"""Reads the operands of many calls at once, from where a pass over the capture has found them."""

import mmap
from collections.abc import Sequence
from typing import IO, Any, NamedTuple, Protocol

from blastrace.formats.capture.framing import HEAD, HEAD_SIZE, Kind
from blastrace.routines.errors import LogError

_TAG = 8  # the bytes before an operand that lies in its call's own record


class Form(NamedTuple):
    """Which operands a record holds, and what makes them those of the column-major Fortran call."""

    names: tuple[str, ...] = ()
    slots: tuple[int, ...] = ()  # of each, among the record's places
    conjugated: tuple[str, ...] = ()
    index_shift: int = 0


class Locator(Protocol):
    """A capture's loaders are these too."""

    def located(self) -> tuple[Form, Sequence[int]]:
        """A place is the position of a DATA record, or the complement of that of the bytes themselves."""


class BulkReader:
    def __init__(self, stream: IO[bytes], name: str) -> None:
        self._stream, self._name = stream, name

    def rows(self, places: Any, size: int) -> Any:
        """A row of `size` bytes for each place. The file is mapped only meanwhile, so that its pages do not pile up."""
        import numpy as np  # only here, since it takes longer to import than a small log takes to read
        from numpy.lib.stride_tricks import sliding_window_view as windows

        file = np.frombuffer(mmap.mmap(self._stream.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
        is_inline = places < 0
        starts = np.where(is_inline, ~places, places + HEAD_SIZE)
        if starts.max() + size <= len(file):
            tags = windows(file, _TAG)[starts[is_inline] - _TAG].view("<i8")
            wanted = np.frombuffer(HEAD.pack(Kind.DATA, size, 0)[:-8], np.uint8)  # all but the checksum
            if (tags == ~size).all() and (windows(file, len(wanted))[places[~is_inline]] == wanted).all():
                return windows(file, size)[starts]
        raise LogError(f"{self._name} is damaged: an operand near byte {starts.min()} does not fit its call")
