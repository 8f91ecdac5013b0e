"""Runs a call with its operands against pages that may not be touched, as the last array of a mapping is."""

import ctypes
import mmap
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, NamedTuple

import numpy as np

from blastrace.operands import Memory
from blastrace.operands.memory import Bounds, bounds_of
from blastrace.routines import Call

Edge = Literal["end", "start"]  # of the operands in each buffer: the one that lies against a guard page
EDGES: tuple[Edge, ...] = ("end", "start")

_WIDTH = 2**18  # bytes of guard pages, so that a stray column lands in them too
_PROT_NONE, _SA_SIGINFO = 0, 4

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mprotect.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)


class _SignalInfo(ctypes.Structure):
    _fields_ = (("numbers", ctypes.c_int * 3), ("address", ctypes.c_void_p))


_Handler = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.POINTER(_SignalInfo), ctypes.c_void_p)


class _SignalAction(ctypes.Structure):
    _fields_ = (
        ("handler", _Handler),
        ("mask", ctypes.c_uint64 * 16),
        ("flags", ctypes.c_int),
        ("restorer", ctypes.c_void_p),
    )


class _Zone(NamedTuple):
    addresses: range
    operand: str  # the one beside it

    def protect(self, protection: int) -> None:
        if _libc.mprotect(self.addresses.start, len(self.addresses), protection):
            raise MemoryError


class GuardedMemory:
    """A copy of a call's memory. A touch of a guard page is noted and let through, which spares a new process."""

    def __init__(self, call: Call, memory: Memory, edge: Edge) -> None:
        self.memory = dict(memory)
        self.fault: str | None = None
        self._edge = edge
        self._zones: list[_Zone] = []
        for number, bounds in bounds_of(call).items():
            if bounds.stop > bounds.start:
                self._move(number, bounds)

    def _move(self, number: int, bounds: Bounds) -> None:
        data = self.memory[number]
        room = -(-(bounds.stop - bounds.start) // mmap.PAGESIZE) * mmap.PAGESIZE
        block = np.frombuffer(mmap.mmap(-1, room + 2 * _WIDTH, mmap.MAP_PRIVATE), np.uint8)
        if self._edge == "end":
            offset, zone, operand = _WIDTH + room - bounds.stop, block[-_WIDTH:], bounds.last
        else:
            offset, zone, operand = _WIDTH - bounds.start, block[:_WIDTH], bounds.first
        self.memory[number] = block[offset : offset + data.size]
        self.memory[number][:] = data
        self._zones.append(_Zone(range(zone.ctypes.data, zone.ctypes.data + _WIDTH), operand))

    @contextmanager
    def watched(self) -> Iterator[None]:
        action, usual = _SignalAction(_Handler(self._on_fault), flags=_SA_SIGINFO), _SignalAction()
        _protect(self._zones, _PROT_NONE)
        _libc.sigaction(signal.SIGSEGV, ctypes.byref(action), ctypes.byref(usual))
        try:
            yield
        finally:
            _libc.sigaction(signal.SIGSEGV, ctypes.byref(usual), None)
            _protect(self._zones, mmap.PROT_READ | mmap.PROT_WRITE)

    def _on_fault(self, number: int, info: "ctypes._Pointer[_SignalInfo]", context: int) -> None:
        address = info.contents.address or 0
        zone = next((zone for zone in self._zones if address in zone.addresses), None)
        if zone is None:
            _libc.signal(number, None)
            signal.raise_signal(number)
            return
        where = "past the end" if self._edge == "end" else "before the start"
        self.fault = (
            self.fault or f"the backend crashed: SIGSEGV on a guard page, as it reached {where} of {zone.operand}"
        )
        zone.protect(mmap.PROT_READ | mmap.PROT_WRITE)


def _protect(zones: Sequence[_Zone], protection: int) -> None:
    for zone in zones:
        zone.protect(protection)
