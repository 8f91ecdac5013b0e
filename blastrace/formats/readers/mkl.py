"""MKL_VERBOSE lines: the Fortran form, and oneMKL's C++ form for GPUs."""

import re

from blastrace.formats.entries import Auxiliary, Entry, OtherCall, UnknownCall
from blastrace.formats.readers.format import Context, Format, call_from_texts, cut_off, find_routine, record
from blastrace.interfaces import fortran, netlib, row_major
from blastrace.routines import Role, Routine, logged_names
from blastrace.routines.defaults import without_unused

_CALL = re.compile(r"MKL_VERBOSE\s+([\w:]{1,80})(?:\[\w*\]|<[\w<>: ]*>)?\(")
_ARGUMENTS = re.compile(r"((?:[^()]|\([^()]*+\))*+)\)\s*(?:(\d{1,9}\.?\d*)([num]?)s\b)?")
_ARGUMENT = re.compile(r"(\([^()]*\)|[^,]*),")
_END = re.compile(r"\ds\b|\d[num]s\b|MKL \d|Detected")
_UNITS = {"n": 1e-9, "u": 1e-6, "m": 1e-3, "": 1.0}
_EXTENSIONS = re.compile(r"gemm|gem2v|matcopy|matadd|(?:axpy|copy|gemv|dgmm|trsm|syrk)_batch")


def _read(text: str, context: Context) -> Entry | None:
    if re.match(r"MKL_VERBOSE\s+FFT\b", text):
        return OtherCall("FFT")
    start = _CALL.match(text)
    if not start or start[1] == "Intel":
        if re.fullmatch(r"MKL_VERBOSE\s+[A-Z0-9_]*", text):
            raise ValueError("the MKL line is cut off")
        return Auxiliary("MKL's banner")
    rest = _ARGUMENTS.match(text, start.end())
    if not rest:
        raise ValueError(f"{start[1]} is cut off")
    name = re.sub(r"^.*::|^cblas_|_64$", "", start[1].lower())
    fields = [field.strip() for field in _ARGUMENT.findall(rest[1] + ",")]
    seconds = float(rest[2] or 0) * _UNITS[rest[3] or ""] or None  # it is 0 where MKL did not time the call
    found = find_routine(name.replace("_batch_strided", "_strided_batched"))
    if found is None:
        if _EXTENSIONS.search(name) or "blas::" in start[1]:
            return UnknownCall(name, source="mkl")
        return _lapack_call(name, fields, seconds)
    routine, precision = found
    read = _cpp_arguments if "::" in start[1] else _fortran_arguments
    texts, notes = read(routine, name, fields)
    call = call_from_texts(routine, precision, netlib.with_outputs(routine, texts))
    return record(call, "mkl", *notes, seconds=seconds)


def _lapack_call(name: str, fields: list[str], seconds: float | None) -> Entry:
    routine, precision = logged_names().get(name, (None, None))
    if routine is None or precision is None:
        return OtherCall(name.upper(), seconds=seconds)
    names = [*routine.params, *fortran.trailing(routine, precision)]
    if not routine.opaque and len(fields) != len(names):
        raise cut_off(name.upper(), len(fields), len(names))
    if any(fields[place : place + 1] in (["-1"], ["-2"]) for place in fortran.query_places(routine, precision)):
        return Auxiliary("a workspace query")
    if routine.opaque:
        return OtherCall(name.upper(), seconds=seconds)
    # Addresses say little here: a library is given any at all for an operand that it does not use.
    texts = {param: text for param, text in zip(names, fields, strict=True) if param not in routine.operands}
    return record(without_unused(call_from_texts(routine, precision, texts)), "mkl", seconds=seconds)


def _fortran_arguments(routine: Routine, name: str, fields: list[str]) -> tuple[dict[str, str], list[str]]:
    params = netlib.params(routine)
    if routine.result and len(fields) == len(params) + 1:  # a complex result's address, first or last
        fields = fields[1:] if fields[0].startswith("0x") else fields[:-1]
    if len(fields) != len(params):
        raise cut_off(name.upper(), len(fields), len(params))
    return dict(zip(params, fields, strict=True)), []


def _cpp_arguments(routine: Routine, name: str, fields: list[str]) -> tuple[dict[str, str], list[str]]:
    """A queue and a layout come first, and flags are words. Addresses may be of buffer objects, so they are dropped."""
    params = netlib.params(routine)
    layout = [field for field in fields[:2] if field.endswith("Major")]
    fields = fields[1 + len(layout) :]
    if len(fields) < len(params):
        raise cut_off(name, len(fields), len(params))
    texts = {
        param: text[:1] if routine.roles[param] is Role.FLAG else text
        for param, text in zip(params, fields, strict=False)
        if param not in routine.operands
    }
    if layout == ["RowMajor"] and routine.has_matrix:
        note = "a row-major call is read as the column-major call on the transposed matrices"
        return row_major.column_major(routine, texts), [note]
    return texts, []


FORMAT = Format("MKL_VERBOSE", ("mkl_verbose",), re.compile(r"MKL_VERBOSE\s"), _read, finished=_END.search)
