"""What commands share in reading logs: the lines that cannot be read are counted, and the first few shown."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click

from blastrace.cli._output import warn
from blastrace.formats import BadLine, Entry, read_log
from blastrace.routines.errors import SettingError

_SHOWN, _KEPT = 5, 1000

strict_option = click.option("--strict", is_flag=True, help="Exit with 2 if a line cannot be read.")


def refuse_overwriting(option: str, output: Path | None, logs: Iterable[str]) -> None:
    if output and output.exists() and any(Path(log).exists() and output.samefile(log) for log in logs):
        raise SettingError(f"{option} {output} would overwrite the log")


@dataclass
class BadLines:
    count: int = 0
    kept: list[dict[str, Any]] = field(default_factory=list)

    def read(self, path: str, *, operands: bool = True) -> Iterator[Entry]:
        """The log's other entries."""
        for entry in read_log(path, operands=operands):
            if type(entry) is BadLine:
                self.add(path, entry)
            else:
                yield entry

    def add(self, path: str, bad: BadLine) -> None:
        self.count += 1
        if self.count <= _KEPT:
            self.kept.append({"log": click.format_filename(path), "line": bad.line, "reason": bad.reason})

    def messages(self) -> list[str]:
        shown = [f"{bad['log']}, line {bad['line']}: {bad['reason']}" for bad in self.kept[:_SHOWN]]
        total = f"{self.count:,} {'line' if self.count == 1 else 'lines'} could not be read"
        return [*shown, total] if self.count else []

    def report(self, strict: bool) -> int:
        """Warns of them, and gives the exit status that they call for."""
        for message in self.messages():
            warn(message, label="error" if strict else "warning")
        return 2 if strict and self.count else 0
