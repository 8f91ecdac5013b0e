"""AOCL-BLAS's debug and trace library: a name, a precision letter, and the arguments but for the operands."""

import re

from blastrace.formats.entries import Entry, UnknownCall
from blastrace.formats.readers.format import Context, Format, call_from_texts, cut_off, find_routine, record
from blastrace.interfaces import netlib
from blastrace.routines import Routine

_TITLE = "AOCL-BLAS (DTL) logs"
_HINTS = ("_ ", "_:", "_\t", "_blis_impl")
_MARKER = re.compile(r"\b([sdcz]\w{2,20}?|i[sdcz]am(?:ax|in))_(?:blis_impl)?(?::\d+:)?[ \t]+[sdczSDCZ](?=\s|$)")
_TIME = re.compile(r"nt=\d+ (\d{1,9}\.\d+) ms")
_NARROWEST = 60  # of the terminals that may wrap a line
_EXTENSIONS = re.compile(r"gemm|matcopy|matadd")
# Where the fields are not the parameters in order. A scalar is two fields, but in the routines that are only real.
_ORDERS = {
    "dot": "conjugate n incx incy",
    "dotc": "conjugate n incx incy",
    "scal": "alpha n incx",
    "rot": "n incx incy c s",
    "her2": "uplo n alpha incx incy",
    "gemmt": "uplo n k lda ldb ldc transa transb alpha beta",
    "trsm": "side uplo transa diag m n lda ldb alpha",
}
_REAL_SCALARS = ("symv", "sbmv", "spmv")
_UNKNOWN_FIELDS = ("dsdot", "sdsdot")


def _params(routine: Routine) -> list[str]:
    usual = (name for name in netlib.params(routine) if name not in routine.operands)
    return _ORDERS[routine.name].split() if routine.name in _ORDERS else list(usual)


def _read(text: str, context: Context) -> Entry | None:
    start = _MARKER.match(text)
    if start is None:
        return None
    name, fields = start[1], text[start.end() :].partition("nt=")[0].replace("`", " ").split()
    if name in ("cdot", "zdot"):
        name += "c" if fields[:1] in (["C"], ["c"]) else "u"
    time = _TIME.search(text)
    seconds = float(time[1]) / 1000 if time else None
    found = find_routine(name)
    if found is None and not _EXTENSIONS.search(name):
        return None
    if found is None or found[0].name in _UNKNOWN_FIELDS:
        return UnknownCall(name, "the fields of its AOCL line are not known", source="aocl", seconds=seconds)
    routine, precision = found
    paired = () if routine.name in _REAL_SCALARS else routine.scalars
    widths = {param: 2 if param in paired else 1 for param in _params(routine)}
    if len(fields) < sum(widths.values()):
        raise cut_off(name, len(fields), sum(widths.values()))
    rest = iter(fields)
    texts = {param: next(rest) if width == 1 else f"({next(rest)},{next(rest)})" for param, width in widths.items()}
    if texts.get("uplo", "").upper() in ("N", "T", "C") and texts.get("transa", "").upper() in ("U", "L"):
        texts["uplo"], texts["transa"] = texts["transa"], texts["uplo"]  # as some versions log herk
    call = call_from_texts(routine, precision, netlib.with_outputs(routine, texts))
    return record(call, "aocl", seconds=seconds)


FORMAT = Format(_TITLE, _HINTS, _MARKER, _read, finished=lambda text: len(text) < _NARROWEST or "GFLOPS" in text)
