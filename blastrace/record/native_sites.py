"""Names a place in compiled code, by its source line or its function where the file has those."""

import subprocess
from bisect import bisect_right
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from blastrace.interfaces.elf import Elf, Function, text_at


class Binary:
    """A program or library."""

    def __init__(self, path: str) -> None:
        self._path, self._elf = path, Elf(path)
        self._is_stripped = ".symtab" not in self._elf.sections
        self._addr2line: subprocess.Popen[str] | None = None

    def imports(self, symbol: str) -> bool:
        names = self._linked_names
        return any(text_at(names, at) == symbol for at in self._elf.imported_names())

    def site(self, return_address: int) -> str:
        """Such as "/src/solver.c:12 (main)", or else "solver(main+0x1f)", or else "solver(+0x1234)"."""
        call_address = return_address - 1
        if line := self._source_line(call_address):
            return line
        before = bisect_right(self._functions, call_address, key=lambda function: function.address)
        name, start = "", 0
        if before and call_address < (function := self._functions[before - 1]).address + function.size:
            name, start = text_at(self._function_names, function.name_at), function.address
        return f"{Path(self._path).name}({name}+{return_address - start:#x})"

    def close(self) -> None:
        if self._addr2line:
            with suppress(OSError):
                self._addr2line.communicate()

    def _source_line(self, address: int) -> str | None:
        if not self._elf.sections.keys() & {".debug_line", ".gnu_debuglink"}:
            return None
        with suppress(OSError):  # it comes with the compiler, but we can do without
            self._addr2line = process = self._addr2line or subprocess.Popen(
                ["addr2line", "--functions", "--demangle", "--exe", self._path],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                errors="replace",
                start_new_session=True,
            )
            assert process.stdin
            assert process.stdout
            print(f"{address:#x}", file=process.stdin, flush=True)
            function, place = (
                process.stdout.readline().strip(),
                process.stdout.readline().partition(" (discrim")[0].strip(),
            )
            if place.rpartition(":")[2].strip("0").isdecimal():
                return f"{place} ({function})"
        return None

    @cached_property
    def _linked_names(self) -> bytes:
        return self._elf.section(".dynstr")

    @cached_property
    def _functions(self) -> list[Function]:
        return sorted(self._elf.functions(".dynsym" if self._is_stripped else ".symtab"))

    @cached_property
    def _function_names(self) -> bytes:
        return self._linked_names if self._is_stripped else self._elf.section(".strtab")
