"""The LAPACK routines that are known only by name. Their calls are counted, timed and traced to a site."""

from collections.abc import Iterator
from importlib.resources import files

from blastrace.routines.precision import Typing
from blastrace.routines.routine import Opaque, Routine
from blastrace.routines.types import LETTERS


def _routines() -> Iterator[Routine]:
    lines = files(__package__).joinpath("named_only.txt").read_text().splitlines()
    for line in lines:
        if line and not line.startswith("#"):
            letters, returned, *items = line.split()
            for item in items:
                name, *lengths = item.split(":")
                yield _routine(name, letters, Opaque(returned == "float", tuple(map(int, lengths))))


def _routine(name: str, letters: str, opaque: Opaque) -> Routine:
    if letters == "-":
        typings = [Typing(name, (LETTERS[name.removeprefix("i")[0]],))]
    else:
        typings = [Typing(letter + name, (LETTERS[letter],)) for letter in letters]
    return Routine(name, name, "", {}, {}, tuple(typings), lambda v: 0, "", batchable=False, lapack=True, opaque=opaque)


NAMED_ONLY = list(_routines())
