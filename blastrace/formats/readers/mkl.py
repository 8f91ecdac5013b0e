"""MKL_VERBOSE lines: the Fortran form with MKL's extensions, and oneMKL's C++ form for GPUs."""

import re
from collections.abc import Sequence

from blastrace.formats.entries import Auxiliary, Entry, OtherCall, Record, UnknownCall
from blastrace.formats.readers import onemkl
from blastrace.formats.readers.format import (
    Context,
    Format,
    Reading,
    call_from_texts,
    cut_off,
    find_routine,
    product,
    record,
    sharing,
)
from blastrace.interfaces import fortran, netlib
from blastrace.routines import ROUTINES, Precision, Routine, Terms, logged_names
from blastrace.routines.defaults import without_unused

_CALL = re.compile(r"MKL_VERBOSE\s+([\w:]{1,80})(?:\[([\w<>:, ]*)\]|<([\w<>:, ]*)>)?\(")
_ARGUMENTS = re.compile(r"((?:[^()]|\([^()]*+\))*+)\)")
_ARGUMENT = re.compile(r"(\([^()]*\)|\{[^{}]*\}|[^,]*),")
# On a GPU the device's time is preferred.
_TIMES = [re.compile(rf"{key}(\d{{1,9}}\.?\d*) ?([numµ]?)s\b") for key in (r"^\s*", "device:", "host:")]
_END = re.compile(r"\) ?[\d.]+[num]?s\b|GPU\d|MKL \d|Detected")
_UNITS = {"n": 1e-9, "u": 1e-6, "µ": 1e-6, "m": 1e-3, "": 1.0}
_EXTENSIONS = re.compile(
    r"gem[mv]|gem2v|matcopy|matadd|tr[ms]m_|(?:axpy|copy|dgmm|syrk)_batch|^.(?:axpyi|dot[cu]?i|gthrz?|sctr|roti)$"
)
_TYPE = r"(bf16|[fsu]\d\d?|e4m3|e5m2)"
_TYPED_GEMM = re.compile(rf"gemm_{_TYPE * 3}")
_TYPES = {"e4m3": "f8", "e5m2": "bf8", "s8": "i8", "s16": "i16", "s32": "i32"}
_INTEGER_FIELDS = [
    "transa",
    "transb",
    "-",
    "m",
    "n",
    "k",
    "alpha",
    "a",
    "lda",
    "-",
    "b",
    "ldb",
    "-",
    "beta",
    "c",
    "ldc",
    "-",
]  # with offsets to A, B and C
_PACKED_NOTE = "a matrix that MKL has packed is read as a plain one, not transposed"


def _read(text: str, context: Context) -> Reading:
    if re.match(r"MKL_VERBOSE\s+FFT\b", text):
        return OtherCall("FFT", seconds=_seconds(text.rpartition(")")[2]))
    start = _CALL.match(text)
    if not start or start[1] == "Intel":
        if re.fullmatch(r"MKL_VERBOSE\s+(?:[A-Z0-9_]*|one\w*:\S*)", text):
            raise ValueError("the MKL line is cut off")
        if "::" in text:
            raise ValueError("the name of this oneMKL call cannot be read")
        return Auxiliary("MKL's banner")
    rest = _ARGUMENTS.match(text, start.end())
    if not rest:
        raise ValueError(f"{start[1]} is cut off")
    name = re.sub(r"^.*::|^cblas_|_64$", "", start[1].lower())
    fields = [field.strip() for field in _ARGUMENT.findall(rest[1] + ",")]
    seconds = _seconds(text[rest.end() :])
    if name.endswith("_get_size"):
        return Auxiliary("a workspace query")
    if "blas::" in start[1]:
        records = onemkl.records(start[1], name, start[2] or start[3] or "", fields, text[rest.end() :])
    else:
        records = _records(name, fields)
    if records:
        return sharing(seconds, records) if records[1:] else records[0]._replace(seconds=seconds)
    if _EXTENSIONS.search(name) or "blas::" in start[1]:
        reason = "the log gives only the addresses of its sizes" if _batched(name) else UnknownCall(name).reason
        return UnknownCall(name, reason, source="mkl", seconds=seconds)
    return OtherCall(name.upper(), seconds=seconds) if "::" in start[1] else _lapack_call(name, fields, seconds)


def _seconds(tail: str) -> float | None:
    """MKL prints 0 or nan where it did not time the call."""
    times = (float(found[1]) * _UNITS[found[2]] for pattern in _TIMES if (found := pattern.search(tail)))
    return next(filter(None, times), None)


def _batched(name: str) -> tuple[Routine, Precision] | None:
    return find_routine(name + "ed") if name.endswith("_batch") else None


def _records(name: str, fields: list[str]) -> list[Record]:
    """Empty for a routine that we lack."""
    if found := _batched(name):
        return _groups(*found, name, fields)
    if name.endswith("_compute") or _TYPED_GEMM.fullmatch(name):
        return _special_gemm(name, fields)
    found = find_routine(name.replace("_batch_strided", "_strided_batched"))
    if found is None:
        return []
    routine, params = found[0], netlib.params(found[0])
    if routine.result and len(fields) == len(params) + 1:  # a complex result's address, first or last
        fields = fields[1:] if fields[0].startswith("0x") else fields[:-1]
    return [record(call_from_texts(*found, netlib.with_outputs(routine, _named(name, params, fields))), "mkl")]


def _named(name: str, params: Sequence[str], fields: Sequence[str]) -> dict[str, str]:
    if len(fields) != len(params):
        raise cut_off(name.upper(), len(fields), len(params))
    return dict(zip(params, fields, strict=True))


def _groups(routine: Routine, precision: Precision, name: str, fields: list[str]) -> list[Record]:
    """Each group has its own sizes, which are listed in braces. Old versions print the lists' addresses."""
    texts = _named(name, [*netlib.params(routine)[:-1], "-", "batch_count"], fields)
    lists = {param: texts[param].strip("{}").split(",") for param in routine.shape_params if param in texts}
    if any(each[0].startswith("0x") for each in lists.values()):
        return []
    if any(str(len(each)) != texts["-"] for each in lists.values()):
        raise ValueError(f"{name.upper()} does not list the sizes of all its {texts['-'][:20]} groups")
    groups = [dict(zip(lists, group, strict=True)) for group in zip(*lists.values(), strict=True)]
    return [record(call_from_texts(routine, precision, netlib.with_outputs(routine, each)), "mkl") for each in groups]


def _special_gemm(name: str, fields: list[str]) -> list[Record]:
    """One of mixed types, or on packed matrices. Where a precision letter names it, alpha was applied in packing."""
    stem, params = name.removesuffix("_compute"), list(ROUTINES["gemm"].params)
    if typed := _TYPED_GEMM.fullmatch(stem):
        types = [_TYPES.get(each, each) + "_r" for each in typed.groups()]
        params = _INTEGER_FIELDS if types[2] == "i32_r" else params
    elif found := find_routine(stem):
        types = [found[1].types[0]] * 3
        params.remove("alpha")
    else:
        return []
    texts = _named(name, params, fields) | dict(zip(("a_type", "b_type", "c_type"), types, strict=True))
    packed = [letter for letter in "ab" if texts[f"trans{letter}"].upper() == "P"]
    for letter in packed:
        texts |= {f"trans{letter}": "N", f"ld{letter}": "?", letter: "0"}
    call = product(texts, "single").on_terms(Terms(epilogue="offsets") if "-" in params else None)
    return [record(call, "mkl", *([_PACKED_NOTE] if packed else []))]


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


FORMAT = Format("MKL_VERBOSE", ("mkl_verbose",), re.compile(r"MKL_VERBOSE\s"), _read, finished=_END.search)
