"""Numbers buffers in order of first use, so that two runs of a program write the same log."""

import itertools
import weakref
from typing import Any


class BufferNames:
    """A number is never given twice, although addresses are reused after a free."""

    def __init__(self) -> None:
        self._next = itertools.count()
        self._hosts: dict[int, int] = {}
        self.attribute = f"_blastrace_name_{next(_sessions)}"  # under which objects keep what these names call them

    def of_device_buffer(self, buffer: Any) -> int:
        # An OpenCL buffer takes no weak reference, but it does take attributes.
        number: int | None = getattr(buffer, self.attribute, None)
        if number is None:
            number = next(self._next)
            setattr(buffer, self.attribute, number)
        return number

    def of_host_array(self, owner: object) -> int:
        key = id(owner)
        if key not in self._hosts:
            self._hosts[key] = next(self._next)
            weakref.finalize(owner, self._hosts.pop, key, None).atexit = False
        return self._hosts[key]


_sessions = itertools.count()
