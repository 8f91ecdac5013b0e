"""Numbers and other people's words, as C source."""

import math
import re
import textwrap
from collections.abc import Iterable

import numpy as np

from blastrace.routines.types import is_complex, real_of

WIDTH = 112  # of a line before it is indented


class Unwritable(Exception):
    """Says why there can be no reproduce.c."""


def real_type(type_name: str) -> str:
    return {"f32_r": "float", "f64_r": "double"}[real_of(type_name)]


def parts_of(type_name: str) -> int:
    return 2 if is_complex(type_name) else 1


def number(value: float, c_type: str = "double") -> str:
    """Exactly."""
    if not math.isfinite(value):
        return "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"
    if value == int(value) and abs(value) < 2**24 and (value or math.copysign(1, value) > 0):
        return str(int(value))
    return f"{np.float32(value)!s}f" if c_type == "float" else repr(float(value))


def string(text: str) -> str:
    plain = re.compile(r"[\w .,:;()\[\]+=-]", re.ASCII)
    encoded = text.encode(errors="backslashreplace")
    return '"' + "".join(chr(byte) if plain.match(chr(byte)) else f"\\{byte:03o}" for byte in encoded) + '"'


def comment(paragraphs: Iterable[str]) -> str:
    """Nothing in the text can end it. A paragraph's leading spaces stay."""
    lines = []
    for paragraph in paragraphs:
        harmless = re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", paragraph.encode("unicode_escape").decode())
        lines += textwrap.wrap(harmless, WIDTH, break_on_hyphens=False) or [""]
    return "/*\n" + "".join(f" * {line}".rstrip() + "\n" for line in lines) + " */"


def wrapped(statement: str) -> str:
    """It must hold no string with a space."""
    return textwrap.fill(statement, WIDTH, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False)


def block(head: str, statements: Iterable[str]) -> str:
    return head + " {\n" + textwrap.indent("\n".join(statements), "    ") + "\n}"
