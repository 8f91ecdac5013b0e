"""Changes which functions a loaded library calls, through the table in which the loader has put their addresses."""

import ctypes
import mmap
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from blastrace.interfaces.elf import Elf

_RTLD_DI_LINKMAP = 2
_libc = ctypes.CDLL(None)


class _LinkMap(ctypes.Structure):
    _fields_ = (("base", ctypes.c_size_t), ("file", ctypes.c_char_p))


class _DlInfo(ctypes.Structure):
    _fields_ = (("file", ctypes.c_char_p), ("base_and_symbol", ctypes.c_void_p * 3))


def address_of(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def file_holding(function: Any) -> str:
    """A look-up in a library also searches those that it is linked to, so this may be another file."""
    info = _DlInfo()
    _libc.dladdr(function, ctypes.byref(info))
    return os.path.realpath(os.fsdecode(info.file))


def file_of(shared_object: ctypes.CDLL) -> str:
    return os.path.realpath(os.fsdecode(_link_map(shared_object).file))


def _link_map(shared_object: ctypes.CDLL) -> _LinkMap:
    found = ctypes.POINTER(_LinkMap)()
    _libc.dlinfo(ctypes.c_void_p(shared_object._handle), _RTLD_DI_LINKMAP, ctypes.byref(found))
    return found.contents


class Linkage:
    """`slots` has the address of each function that the library calls through the table."""

    def __init__(self, shared_object: ctypes.CDLL) -> None:
        base = _link_map(shared_object).base
        offsets = Elf(file_of(shared_object)).slots()
        self.slots = {name: ctypes.c_void_p.from_address(base + offset) for name, offset in offsets.items()}
        for page in {ctypes.addressof(slot) // mmap.PAGESIZE for slot in self.slots.values()}:
            _libc.mprotect(ctypes.c_void_p(page * mmap.PAGESIZE), mmap.PAGESIZE, mmap.PROT_READ | mmap.PROT_WRITE)

    def link(self, addresses: Mapping[str, int | None]) -> None:
        for name in addresses.keys() & self.slots.keys():
            self.slots[name].value = addresses[name]

    @contextmanager
    def linked(self, addresses: Mapping[str, int]) -> Iterator[None]:
        """Only for a while, since our own NumPy may use the same library."""
        usual = {name: self.slots[name].value for name in addresses if name in self.slots}
        self.link(addresses)
        try:
            yield
        finally:
            self.link(usual)
