"""Which line of Python a call is put down to."""

import sys
from pathlib import Path
from types import FrameType

from blastrace.layers.link import under_run

# A file whose name has one of these belongs to the standard library or to an installed package.
LIBRARY_MARKS = (
    "/site-packages/",
    "/dist-packages/",
    "/lib/python3.",
    "/lib64/python3.",
    "<frozen ",
    "<shim>",
    "<__array_function__ ",
)
_PACKAGE = str(Path(__file__).parents[1]) + "/"


def call_site() -> str | None:
    """Our caller. Under `blastrace run` it is the program's own code, where there is any, as for every other call."""
    caller: FrameType | None = sys._getframe()
    while caller and caller.f_code.co_filename.startswith(_PACKAGE):
        caller = caller.f_back
    own = caller if under_run() else None
    while own and any(mark in own.f_code.co_filename for mark in LIBRARY_MARKS):
        own = own.f_back
    frame = own or caller
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else None
