"""Takes the reporter's folders out of what is meant to be published."""

import re
from collections.abc import Mapping

_PATH_IN_QUOTES = re.compile(r"='[^\n]*/[^\n]*'")
_FOLDERS = re.compile(r"(?<![\w)])(?:~|\.\.?)?/(?:[^\n,]*/)?(?=\S)")


def file_name(path: str) -> str:
    """Also of a site, whose line and function stay."""
    return path.rpartition("/")[2]


def without_folders(text: str) -> str:
    """For text that may hold paths anywhere."""
    return _FOLDERS.sub("", _PATH_IN_QUOTES.sub("=(a path)", text))


def public_facts(facts: Mapping[str, str]) -> dict[str, str]:
    return {
        key: file_name(value) if key in ("library", "blas") else without_folders(value) for key, value in facts.items()
    }
