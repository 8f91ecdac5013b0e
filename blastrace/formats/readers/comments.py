"""The comments that blastrace writes in a log: what the recording missed, and what a golden covers."""

import re

from blastrace.formats.entries import Auxiliary, Entry, Unseen
from blastrace.formats.readers.format import Context, Format

_MARKER = re.compile(r"# blastrace (?:unseen: ([^\s:]+): ?(.*)|(golden \d{1,9}).*)")


def _read(text: str, context: Context) -> Entry | None:
    found = _MARKER.match(text)
    return found and (Auxiliary(found[3]) if found[3] else Unseen(found[1], found[2].rstrip(' \t,;"')))


FORMAT = Format("", ("# blastrace ",), _MARKER, _read, finished=lambda text: True)
