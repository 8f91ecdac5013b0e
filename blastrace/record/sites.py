"""The places from which the program calls, by the numbers that c/sites.c asks for."""

import ctypes
import os
from collections.abc import Mapping
from functools import cached_property

from blastrace.formats import Novelty
from blastrace.interfaces.entry_points import EntryPoint
from blastrace.record.native_sites import Binary
from blastrace.record.schema import ENTRIES, SiteQuestion


class Site:
    """Its name and its novelty take reading files, so they are worked out only if a log wants them."""

    def __init__(self, number: int, message: bytes, binaries: dict[str, Binary]) -> None:
        self.number, self._binaries = number, binaries
        self._question = SiteQuestion.from_buffer_copy(message)
        file_start = ctypes.sizeof(SiteQuestion)
        file_end = file_start + 4 * self._question.file_length
        self._python_file = message[file_start:file_end].decode("utf-32-le", "surrogatepass")
        self._caller, self._symbol, *facts = os.fsdecode(message[file_end:-1]).split("\0")
        self.library: Mapping[str, str] = dict(zip(facts[::2], map(str.strip, facts[1::2]), strict=True))

    @property
    def entry(self) -> EntryPoint | None:
        """None for a function that works on a device."""
        number: int = self._question.entry
        return ENTRIES[number] if number < len(ENTRIES) else None

    @property
    def via_package(self) -> bool:
        return bool(self._python_file and self._question.via_package)

    @cached_property
    def name(self) -> str:
        if self._python_file:
            return f"{self._python_file}:{self._question.line}"
        return self._binary().site(self._question.offset) if self._caller else "code that was generated at run time"

    @cached_property
    def novelty(self) -> Novelty:
        if not self.entry or not self.entry.is_standard or self._symbol not in self.entry.spellings:
            return Novelty.NEW
        is_linked = self._caller == self.library["library"] or not self._question.looked_up
        return Novelty.KNOWN if is_linked or self._binary().imports(self._symbol) else Novelty.LOOKED_UP

    def _binary(self) -> Binary:
        if self._caller not in self._binaries:
            self._binaries[self._caller] = Binary(self._caller)
        return self._binaries[self._caller]


class Sites:
    def __init__(self) -> None:
        self._by_message: dict[bytes, Site] = {}
        self.by_number: dict[int, Site] = {}
        self._binaries: dict[str, Binary] = {}

    def find(self, message: bytes) -> Site | None:
        """Another process may have asked about the same one."""
        return self._by_message.get(message)

    def add(self, message: bytes) -> Site:
        site = Site(len(self.by_number) + 1, message, self._binaries)
        self._by_message[message] = self.by_number[site.number] = site
        return site

    def close(self) -> None:
        for binary in self._binaries.values():
            binary.close()
