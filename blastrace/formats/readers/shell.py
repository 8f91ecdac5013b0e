"""Command lines as people paste them. Nothing here runs or expands anything."""

import re
from collections.abc import Container

_END = re.compile(r"\s[12]>|[|;&<>#`)]|\\n|[^\x00-\x7f]")
_CONTINUATION = re.compile(r"\s*+(?:\S++\s++){0,2}?--?[A-Za-z]|\s*+\S++\s*+\S*+\s*$")


def words_of(text: str) -> list[str]:
    """The words of a command after the program's name, up to a pipe, a redirection, a comment or closing quotes."""
    command = _END.split(text.replace("(ind)", "").replace("\xa0", " "), maxsplit=1)[0]
    words = [word.strip("\"'") for word in command.rstrip().rstrip("\"'*.,").split()[1:]]
    if words[-1:] == ["\\"]:
        raise ValueError("the command is cut off after a backslash")
    return words


def has_tail(text: str) -> bool:
    """Whether something follows the command's last word, which is then whole."""
    return bool(_END.search(text))


def join(text: str, line: str, flags: Container[str]) -> str | None:
    """Continues a command after a backslash, or where a terminal wrapped it and may have dropped a space."""
    if text.rstrip().endswith("\\"):
        return text.rstrip()[:-1] + line.removeprefix("> ")
    if has_tail(text) or not _CONTINUATION.match(line):
        return None
    last, first = text.rpartition(" ")[2], line.partition(" ")[0]
    if last + first in flags or last.endswith("-"):
        return text + line
    return f"{text} {line}" if last in flags or re.match(r"--|-[A-Za-z]|-$", first) else text + line
