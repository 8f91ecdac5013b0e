"""Loads a shared library where it lies, and says plainly why when it cannot."""

import ctypes
import re
from pathlib import Path

from blastrace.routines.errors import SettingError

_NOT_FOUND = re.compile(r"(.+): cannot open shared object file: No such file")


def load_library(name: str) -> ctypes.CDLL:
    """`name` is a path, or a name that the system's loader finds."""
    path = Path(name).absolute()
    try:
        return _with_neighbours(path, set()) if path.exists() else ctypes.CDLL(name)
    except OSError as error:
        raise SettingError(_explained(name, path, error)) from None


def _with_neighbours(path: Path, tried: set[str]) -> ctypes.CDLL:
    """Older wheels put a library's dependencies beside it, but do not tell the loader to look there."""
    while True:
        try:
            return ctypes.CDLL(str(path))
        except OSError as error:
            missing = _missing_file(error)
            neighbours = [folder / missing for folder in (path.parent, path.resolve().parent)]
            found = next(filter(Path.is_file, neighbours), None)
            if found is None or missing in tried:
                raise
        tried.add(missing)
        _with_neighbours(found, tried)


def _missing_file(error: OSError) -> str:
    found = _NOT_FOUND.match(str(error))
    return found[1] if found else ""


def _explained(name: str, path: Path, error: OSError) -> str:
    missing = _missing_file(error)
    if missing == name:
        return f"--backend must be opencl, clblast, cublas, host, recorded or a library's path; there is no {name}"
    if missing:
        return f"{name} cannot be loaded: it needs {missing}, which is neither installed nor beside it"
    if path.exists() and not _is_elf(path):
        return f"{name} is no BLAS library: it is not a shared library at all"
    return f"{name} cannot be loaded: {error}"


def _is_elf(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"
