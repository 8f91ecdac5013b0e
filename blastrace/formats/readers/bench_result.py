"""The header and row that a bench program prints. They give the time of the command before them."""

import re

from blastrace.formats import values
from blastrace.formats.entries import Echo, Entry
from blastrace.formats.readers.format import Context, Format

_MARKER = re.compile(r"(?<![\w,/-])(?:[\w/-]++,){2,60}?(?:hipblas-)?us\b")


def _read(text: str, context: Context) -> Entry | None:
    header, _, row = text.lower().replace("hipblas-", "").partition("\n")
    names, cells = (line.rstrip(", ").split(",")[::-1] for line in (header, row))
    columns = dict(zip(names, map(str.strip, cells), strict=False))
    command = context.previous
    if command is None or command.source not in ("bench", "hipblas", "hipblaslt") or "us" not in columns:
        return None
    if any(columns[size] != str(command.call.args.get(size)) for size in "mnk" if size in columns):
        return None
    micros = values.parsed("us", float, columns["us"])
    return Echo(command._replace(seconds=micros / 1e6)) if 0 < micros < 1e15 else None


FORMAT = Format("", (",us", ",hipblas-us"), _MARKER, _read, finished=lambda text: "\n" in text, join="{}\n{}".format)
