"""Opens a log of any format, told by its content."""

import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from blastrace.formats import capture
from blastrace.formats.entries import Entry
from blastrace.formats.lines import blocks_of_lines
from blastrace.formats.readers import FORMATS
from blastrace.formats.scanner import Scanner
from blastrace.formats.twins import once
from blastrace.routines.errors import LogError

_GZIP = b"\x1f\x8b"
_BINARY = re.compile(rb"[\0-\6]")


def read_log(path: str | Path, *, text: bool = False, operands: bool = True) -> Iterator[Entry]:
    """What is in a file, or in standard input for "-", as it is read.

    With `text`, lines that are part of no record come too. Without `operands`, a text log's are unknown, and
    repeated trace lines may come out of order as one record with a count, which is several times faster.
    """
    with opened(path) as stream:
        yield from entries(stream, path, text=text, operands=operands)


@contextmanager
def opened(path: str | Path) -> Iterator[io.BufferedReader]:
    """The bytes of a log, unzipped. Failures to read them become LogErrors."""
    try:
        with ExitStack() as stack:
            raw = sys.stdin.buffer if str(path) == "-" else stack.enter_context(Path(path).open("rb"))
            stream: io.BufferedReader[Any] = io.BufferedReader(raw)
            yield io.BufferedReader(gzip.GzipFile(fileobj=stream)) if stream.peek().startswith(_GZIP) else stream
    except BrokenPipeError:  # that comes from the caller's output
        raise
    except (OSError, EOFError, zlib.error) as error:
        raise LogError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def entries(
    stream: io.BufferedReader, path: str | Path, *, text: bool = False, operands: bool = True
) -> Iterator[Entry]:
    if capture.is_capture(stream):
        yield from capture.records(stream, str(path))
    elif _BINARY.search(stream.peek()[:512]):
        raise LogError(f"{path} is not a log: it is a binary file, or text in UTF-16 and not in UTF-8")
    else:
        with io.TextIOWrapper(stream, "utf-8-sig", errors="replace", newline="") as decoded:
            yield from once(Scanner(text=text).scan(blocks_of_lines(decoded, operands=operands), fold=not operands))


def no_calls(name: str) -> str:
    """What to say of a log in which there is no BLAS call."""
    titles = [*(form.title for form in FORMATS if form.title), "blastrace captures"]
    return f"there is no BLAS call in {name}. These formats are read:" + "".join(f"\n  {title}" for title in titles)
