"""Memory that a worker shares with its parent, and which outlives a crash."""

import ctypes
import mmap
import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from blastrace.operands import Array

IDLE = -1


class Arena:
    """It can be sent to the worker, which has the same descriptor.

    `progress[0]` changes as the backend works, and is IDLE while other code does. A hang leaves it standing.
    `progress[1]` is for a request that has stages, to say which it has reached.
    """

    def __init__(self, fd: int) -> None:
        self.fd = fd
        self._block: Array = np.empty(0, np.uint8)
        self.progress = memoryview(self._mapped(0, mmap.PAGESIZE)).cast("q")
        self._periods = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return _attached, (self.fd,)

    def block(self, size: int) -> Array:
        """The same bytes in both processes. They start on a page."""
        if size > self._block.size:
            self._block = np.frombuffer(self._mapped(mmap.PAGESIZE, size), np.uint8)
        return self._block[:size]

    @contextmanager
    def backend_at_work(self) -> Iterator[None]:
        self._periods += 1
        self.progress[0] = self._periods
        try:
            yield
        finally:
            self.progress[0] = IDLE

    def _mapped(self, start: int, size: int) -> mmap.mmap:
        if os.fstat(self.fd).st_size < start + size:
            os.ftruncate(self.fd, start + size)
        return mmap.mmap(self.fd, size, offset=start)


def new_arena() -> Arena:
    # conda's Python has no os.memfd_create.
    fd = ctypes.CDLL(None, use_errno=True).memfd_create(b"blastrace", 0)
    if fd < 0:
        raise OSError(ctypes.get_errno(), f"cannot share memory with a backend: {os.strerror(ctypes.get_errno())}")
    os.set_inheritable(fd, False)
    arena = Arena(fd)
    weakref.finalize(arena, os.close, fd)
    return arena


@cache
def _attached(fd: int) -> Arena:
    return Arena(fd)
