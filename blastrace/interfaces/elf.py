"""Reads the symbols of a program or library."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_HEADER = struct.Struct("<4s36xQ12x2H")  # the magic, and the sections' offset, their count and the one with their names
_SECTION = struct.Struct("<I20x2Q24x")  # name, offset, size
_SYMBOL = struct.Struct("<IBxHQQ")  # name, type and binding, section, address, size
_RELOCATION = struct.Struct("<Q4xI8x")  # the address that it fills in, and its symbol
_FUNCTION, _UNDEFINED = 2, 0
_CHUNK = 2**22


class Function(NamedTuple):
    address: int
    size: int
    name_at: int


class Elf:
    """A file that is gone, or is no ELF file, has no sections."""

    def __init__(self, path: str) -> None:
        self._path = Path(path)
        self.sections: dict[str, tuple[int, int]] = {}  # the offset and size of each
        with suppress(OSError, struct.error, IndexError):
            magic, offset, count, of_names = _HEADER.unpack(self._read(0, _HEADER.size))
            headers = list(
                _SECTION.iter_unpack(self._read(offset, count * _SECTION.size if magic == b"\x7fELF" else 0))
            )
            names = self._read(*headers[of_names][1:])
            self.sections = {text_at(names, name): (start, size) for name, start, size in headers}

    def section(self, name: str) -> bytes:
        with suppress(OSError, KeyError):
            return self._read(*self.sections[name])
        return b""

    def holds(self, section: str, text: bytes) -> bool:
        """Without reading a large section whole."""
        start, size = self.sections.get(section, (0, 0))
        with suppress(OSError):
            pieces = range(start, start + size, _CHUNK)
            return any(text in self._read(at, min(_CHUNK + len(text), start + size - at)) for at in pieces)
        return False

    def functions(self, table: str) -> Iterator[Function]:
        """Those that ".symtab" or ".dynsym" defines. Their names are in ".strtab" or ".dynstr"."""
        for name_at, kind, section, address, size in self._symbols(table):
            if kind % 16 == _FUNCTION and section != _UNDEFINED:
                yield Function(address, size, name_at)

    def imported_names(self) -> Iterator[int]:
        """Where they lie in ".dynstr"."""
        return (name_at for name_at, _, section, _, _ in self._symbols(".dynsym") if section == _UNDEFINED)

    def imports(self) -> set[str]:
        names = self.section(".dynstr")
        return {text_at(names, name_at) for name_at in self.imported_names()}

    def slots(self) -> dict[str, int]:
        """Where the loader puts the address of each symbol that the file uses."""
        names, symbols = self.section(".dynstr"), list(self._symbols(".dynsym"))
        relocations = _RELOCATION.iter_unpack(self.section(".rela.dyn") + self.section(".rela.plt"))
        return {text_at(names, symbols[symbol][0]): address for address, symbol in relocations if symbol}

    def _symbols(self, table: str) -> Iterator[tuple[int, ...]]:
        symbols = self.section(table)
        return _SYMBOL.iter_unpack(symbols[: len(symbols) - len(symbols) % _SYMBOL.size])

    def _read(self, offset: int, size: int) -> bytes:
        with self._path.open("rb") as file:
            file.seek(offset)
            return file.read(size)


def text_at(texts: bytes, start: int) -> str:
    return texts[start : texts.find(b"\0", start)].decode(errors="replace")
