"""Commands for rocblas-bench and `blastrace bench`, logged or written by hand."""

import re
from collections.abc import Mapping
from functools import partial
from itertools import pairwise

from blastrace.formats import bench_options
from blastrace.formats.bench_options import FLAGS, IMAGINARY_PARTS
from blastrace.formats.entries import Auxiliary, Entry, OtherCall, UnknownCall
from blastrace.formats.quirks import opaque_scalars, options, quirks, type_options
from blastrace.formats.readers import hipblas, shell
from blastrace.formats.readers.format import Boundary, Context, Format, record
from blastrace.formats.readers.names import FOREIGN
from blastrace.formats.write.lines import flag_of
from blastrace.interfaces import netlib
from blastrace.routines import Call, Role

_TITLE = "rocblas-bench, hipblas-bench and blastrace bench commands"
_HINTS = ("bench", "./rocblas-")
_MARKER = re.compile(
    r"(?:(?:rocblas|hipblas(?:_v2)?)-bench(?:\.exe)?|ROCBLAS_API_BENCH|(?<=blastrace )bench)(?=[*_]*[\s\\]|-f |$)"
    r"|(?<=\./)rocblas-\w{0,4}$"
)
_GLUED = re.compile(r"(?<=bench)(?=-f )|(?<=--api 1)(?=-f )|(?<=_ex)(?=-n )")  # spaces that rocBLAS has left out
_VALUELESS = ("ldc", "transa", "transb", "uplo", "diag", "side")  # an invalid flag is logged as a space
_NOT_CALLS = {"help", "version", "yaml", "data", "rocblas_tensile_commit_hash"}


def _read(text: str, context: Context) -> Entry | None:
    if "# source=" in text:
        return Auxiliary("a kernel's selection")
    words = shell.words_of(_GLUED.sub(" ", text).replace("--alpha --alpha", "--alpha"))
    if not words and context.boundary is Boundary.ABRUPT:
        raise ValueError("the bench line is cut off")
    if not words or not words[0].startswith("-"):
        return None
    end = _end_of_command(words)
    is_hipblas = text.startswith("hipblas")
    given = bench_options.split_options(words[:end], _VALUELESS, hipblas.FLAGS if is_hipblas else FLAGS)
    if "function" not in given and _NOT_CALLS & given.keys():
        return None
    if "composite_compute_type" in given and "function" in given:  # an fp8 routine, whatever -f says
        given["function"] = given["function"].removesuffix("3") + "3"
    routine, native = bench_options.routine_of(given), text.startswith("bench")
    if is_hipblas and (routine is None or routine.lapack) and hipblas.SOLVERS.match(given["function"]):
        return OtherCall(given["function"][:60])
    if (routine is None or (routine.lapack and not native)) and FOREIGN.search(given["function"]):
        return UnknownCall(given["function"][:60], source="bench")
    call = hipblas.call_of(given) if is_hipblas else bench_options.call_of(given)
    missing = _missing(call, given)
    if missing and end < len(words):
        raise ValueError(f"{words[end][:40]!r} is not an option of rocblas-bench")
    if (
        context.boundary is not Boundary.MORE
        and not shell.has_tail(text)
        and _stops_short(call, given, context.boundary, may_be_logged=not is_hipblas)
    ):
        raise ValueError(f"the bench line is cut off before {flag_of(options(call.routine)[missing[0]])}")
    # Values that the line gives stand, since a log must show a call that was invalid.
    call, _ = bench_options.repaired(call, set(missing))
    if (name := quirks(call.routine).unbenched) in bench_options.defaulted(call.routine, given):
        call = call.changed(**{name: None})
    program = "hipblas-bench" if is_hipblas else "rocblas-bench"
    notes = [f"flags that a bench line lacks have {program}'s defaults, raised where too small"] if missing else []
    return record(call, "hipblas" if is_hipblas else "bench", *notes, defaulted=frozenset(missing), native=native)


def _end_of_command(words: list[str]) -> int:
    """Prose may follow: a word that is no flag, and no flag's value."""
    for place, (previous, word) in enumerate(pairwise(words), 1):
        if word[:1].isalpha() and word not in FLAGS and previous not in hipblas.FLAGS:
            return place
    return len(words)


def _missing(call: Call, given: Mapping[str, str]) -> list[str]:
    """The arguments that a logged line would give and this one does not."""
    routine = call.routine
    excused = [*opaque_scalars(routine), quirks(routine).unbenched]
    excused += netlib.aliases(routine) if quirks(routine).was_in_place else []
    excused += ["n"] if "m" in given and "m" not in routine.params else []
    excused += routine.type_params if quirks(routine).types_last and "precision" in given else []
    return [name for name in bench_options.defaulted(routine, given) if name not in excused]


def _stops_short(call: Call, given: Mapping[str, str], boundary: Boundary, may_be_logged: bool) -> bool:
    """Whether it is the beginning of a logged line, or breaks off without even the sizes and scalars."""
    routine = call.routine
    missing = _missing(call, given)
    logged = ["function", *type_options(routine, call.precision), *options(routine).values()]
    written = [option for option in given if option != "api" and option not in IMAGINARY_PARTS]
    if may_be_logged and missing and written == logged[: len(written)]:
        return True
    optional = routine.named(Role.TYPE, Role.OPTION, Role.STRIDE)
    return boundary is Boundary.ABRUPT and any(name not in optional for name in missing)


FORMAT = Format(
    _TITLE, _HINTS, _MARKER, _read, finished=lambda text: False, join=partial(shell.join, flags=hipblas.FLAGS)
)
