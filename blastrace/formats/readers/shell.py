"""Command lines as people paste them. Nothing here runs or expands anything."""

import re
from collections.abc import Container

from blastrace.formats.bench_options import without_emphasis

_END = re.compile(r"\s[12]>|\*\s*$|[|;&<>#`)]|\\n|[^\x00-\x7f]")
_FLAG = re.compile(r"--|-[A-Za-z]|-$")


def words_of(text: str) -> list[str]:
    """The words of a command after the program's name, up to a pipe, a redirection, a comment or closing quotes."""
    command = _END.split(text.replace("(ind)", ""), maxsplit=1)[0]
    words = [without_emphasis(word.strip("\"'")) for word in command.rstrip().rstrip("\"'*.,").split()[1:]]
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
    last, first, words = text.rpartition(" ")[2], line.partition(" ")[0], line.split()
    among_flags = any(map(_FLAG.match, [last, *words[:2]])) and any(word in flags for word in [last + first, *words])
    if has_tail(text) or _END.match(line.lstrip()) or not (among_flags or len(words) <= 2):
        return None
    if first[:1].isalpha() and last not in flags and any(word in flags for word in {*words} & {*text.split()}):
        return None  # it is another program's command, which has the same flags
    if last + first in flags or last.endswith("-"):
        return text + line
    return f"{text} {line}" if last in flags or _FLAG.match(first) else text + line
