"""The server's side of the ring, through the functions in c/ring.c."""

import ctypes
import fcntl
import mmap
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from blastrace.record.wire import RECORD, Route
from blastrace.routines.errors import SettingError

_SIZES = (2**25, 2**20, 2**14)  # in bytes; a program that gets this far ahead waits
_BLOCK = 2048  # records


class Ring:
    def __init__(self, recorder: ctypes.CDLL, path: Path) -> None:
        self._recorder = recorder
        self._file = path.open("x+b")
        size = self._reserve(path)
        self._memory = (ctypes.c_char * size).from_buffer(mmap.mmap(self._file.fileno(), size))
        recorder.blastrace_ring_open(self._memory, ctypes.c_uint64(size))

    def _reserve(self, path: Path) -> int:
        """Takes the disk blocks now, since a write to a mapped hole on a full disk kills the writer."""
        for size in _SIZES:
            with suppress(OSError):
                os.ftruncate(self._file.fileno(), 0)
                os.posix_fallocate(self._file.fileno(), 0, size)
                return size
        self._file.close()
        raise SettingError(f"there is no room for a temporary file in {path.parents[1]}; set TMPDIR")

    def set_route(self, routine: int, route: Route) -> None:
        self._recorder.blastrace_ring_route(self._memory, routine, route)

    @property
    def waiting(self) -> int:
        """How many records are yet to be taken."""
        return int(self._recorder.blastrace_ring_waiting(self._memory))

    def take(self) -> Iterator[bytes]:
        """The records that are there now, in blocks."""
        for left in range(self.waiting, 0, -_BLOCK):
            count = min(left, _BLOCK)
            block = ctypes.create_string_buffer(count * RECORD.size)
            self._recorder.blastrace_ring_take(self._memory, block, count)
            yield block.raw

    @property
    def was_attached(self) -> bool:
        """Whether any process has loaded the recorder."""
        return bool(self._recorder.blastrace_ring_attached(self._memory))

    @property
    def in_use(self) -> bool:
        """Whether any such process is alive."""
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            fcntl.flock(self._file, fcntl.LOCK_UN)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def close(self) -> None:
        self._recorder.blastrace_ring_close(self._memory)
        self._file.close()
