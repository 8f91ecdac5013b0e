"""Opens a log of any format, told by its content."""

import gzip
import io
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from blastrace.formats.capture import ordering
from blastrace.formats.capture.bulk import BulkReader
from blastrace.formats.capture.framing import Frames, is_capture
from blastrace.formats.entries import Entry
from blastrace.formats.readers import FORMATS
from blastrace.formats.readers.scanning.blocks import blocks_of_lines
from blastrace.formats.readers.scanning.echoes import once
from blastrace.formats.readers.scanning.scanner import Scanner
from blastrace.routines.errors import LogError

_GZIP = b"\x1f\x8b"
_BINARY = re.compile(rb"[\0-\6]")


@dataclass(frozen=True)
class Log:
    """Its entries come once, as they are read. A capture that is cut off ends in a BadLine."""

    name: str
    entries: Iterator[Entry]
    capture_version: int = 0  # 0 for text
    bulk: BulkReader | None = None  # for a capture that was opened with its operands

    def __iter__(self) -> Iterator[Entry]:
        return self.entries


@contextmanager
def open_log(path: str | Path, *, text: bool = False, operands: bool = True) -> Iterator[Log]:
    """A file, or standard input for "-". Its records can load their operands until the block ends.

    With `text`, lines that are part of no record come too. Without `operands`, a text log's are unknown, and
    repeated trace lines may come out of order as one record with a count, which is several times faster.
    """
    try:
        with ExitStack() as stack:
            raw = sys.stdin.buffer if str(path) == "-" else stack.enter_context(Path(path).open("rb"))
            stream: io.BufferedReader[Any] = io.BufferedReader(raw)
            if zipped := stream.peek().startswith(_GZIP):
                stream = io.BufferedReader(gzip.GzipFile(fileobj=stream))
            if is_capture(stream):
                seekable: IO[bytes] = stream
                if not raw.seekable() or (zipped and operands):  # gzip seeks too slowly to fetch operands
                    seekable = stack.enter_context(tempfile.TemporaryFile())
                    shutil.copyfileobj(stream, seekable)
                    seekable.seek(0)
                frames = Frames(seekable, str(path))
                yield Log(str(path), ordering.entries(frames), frames.version, BulkReader(seekable, str(path)))
            elif _BINARY.search(stream.peek()[:512]):
                raise LogError(f"{path} is not a log: it is a binary file, or text in UTF-16 and not in UTF-8")
            else:
                decoded = stack.enter_context(io.TextIOWrapper(stream, "utf-8-sig", errors="replace", newline=""))
                blocks = blocks_of_lines(decoded, operands=operands)
                yield Log(str(path), once(Scanner(text=text).scan(blocks, fold=not operands)))
    except BrokenPipeError:  # that comes from the caller's output
        raise
    except (OSError, EOFError, zlib.error) as error:
        raise LogError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def read_log(path: str | Path, *, text: bool = False, operands: bool = True) -> Iterator[Entry]:
    with open_log(path, text=text, operands=operands) as log:
        yield from log


def no_calls(name: str) -> str:
    """What to say of a log in which there is no BLAS call."""
    titles = [*(format.title for format in FORMATS if format.title), "blastrace captures"]
    return f"there is no BLAS call in {name}. These formats are read:" + "".join(f"\n  {title}" for title in titles)
