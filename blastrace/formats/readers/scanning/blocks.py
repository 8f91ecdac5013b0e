"""A log's text as lines, in bounded memory."""

import re
from collections.abc import Iterator
from typing import TextIO

LONGEST_LINE = 1 << 20
TOO_LONG = "\0 a line past the limit"  # stands in for such a line
_BLOCK = 1 << 21
_ADDRESS = re.compile(r"0x(?<!\d0x)[0-9a-f]{5,16}+(?![:x])")  # but not in sizes, such as oneDNN's 640x15360
_OPERAND = re.compile(r",b\d[\d+|b]*")


def blocks_of_lines(text: TextIO, *, operands: bool) -> Iterator[list[str]]:
    """Lines without their ends. The last is empty if the text ends in a newline.

    Without `operands`, these are blanked, which makes most lines of a large log equal to an earlier one.
    """
    rest = ""
    while block := text.read(_BLOCK):
        if rest == TOO_LONG:
            if "\n" not in block:
                continue
            block = block[block.index("\n") :]
        block = rest + block
        # A lone carriage return is no line to grep or to an editor, unless there is nothing else.
        block = block.replace("\r\n", "\n") if "\n" in block else block[:-1].replace("\r", "\n") + block[-1]
        whole, newline, rest = block.rpartition("\n")
        if len(rest) > LONGEST_LINE:
            rest = TOO_LONG
        if newline:
            lines = (whole if operands else _blanked(whole)).split("\n")
            too_long = max(map(len, lines)) > LONGEST_LINE
            yield [TOO_LONG if len(line) > LONGEST_LINE else line for line in lines] if too_long else lines
    rest = rest if operands else _blanked(rest)
    yield rest.split("\r") if rest.endswith("\r") else [rest]


def _blanked(text: str) -> str:
    text = _ADDRESS.sub("0x0", text)
    return _OPERAND.sub(",?", text) if "blastrace_" in text else text
