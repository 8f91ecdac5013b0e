"""cuBLAS's API log: a line that names the function, a line for each argument, and a trailer."""

import re

from blastrace.formats.entries import Auxiliary, Entry, OtherCall, UnknownCall
from blastrace.formats.readers.format import Boundary, Context, Format, call_from_texts, cut_off, find_routine, record
from blastrace.interfaces import netlib
from blastrace.interfaces.cublas import compute_type, data_type
from blastrace.routines import Role, Routine

_HEADER = re.compile(r"cublas(\w{1,60})\(([^()]*)\)\s*called")
_ARGUMENT = re.compile(r"\b(\w{1,40}): type=[^;\n]{0,80}; val=([^\n]*)")
_AUXILIARY = re.compile(r"(?:Xt)?(?:Create|Destroy|Set|Get[A-Z]|Logger|Init|Shutdown|Alloc|Free|Migrate)")
_LAPACK = re.compile(r"getr[fis]|geqrf|gels|matinv|tpttr|trttp")
_ENUM = re.compile(r"CUBLAS_(?:OP|FILL_MODE|SIDE|DIAG)_(\w)")
_POINTER = re.compile(r"HEX:(?:0x)?(0x[0-9a-fA-F]+|\(nil\))")
_WHOLE_LINE = re.compile(r"(?:called:|val=-?\d+|val=\w+\(-?\d+\)|HEX:\w+(?:\(nil\))?\))\s*$")
_NAMES = {"trans": "transa", "mode": "side", "ap": "a", "batchsize": "batchcount"}


def _read(text: str, context: Context) -> Entry:
    header = _HEADER.search(text)
    if not header:
        raise ValueError("the cuBLAS record is cut off")
    name = re.sub(r"_v2|_64$", "", header[1])
    if _AUXILIARY.match(name):
        return Auxiliary(f"cublas{name}")
    given = {_plain(key): value.strip() for key, value in _ARGUMENT.findall(text, header.end())}
    wanted = header[2].count(",") + 1
    if not _finished(text):
        whole = len(given) - 1 if context.boundary is Boundary.ABRUPT else len(given)  # the last may have lost digits
        if whole < wanted:
            raise cut_off(f"cublas{name}", whole, wanted)
    if _LAPACK.search(name):
        return OtherCall(name)
    logged = re.sub(r"(?<=.)(Strided|Batched|Ex)", r"_\1", name).lower()
    if typed := re.fullmatch(r"([sc])gemm(?:3m)?(\w*_ex)", logged):
        logged, given["computetype"] = "gemm" + typed[2], "COMPUTE_32F"
    found = find_routine(logged)
    if found is None:
        return UnknownCall(name, source="cublas")
    texts, notes = _texts(found[0], given)
    if missing := [param for param in found[0].named(Role.FLAG, Role.SIZE) if param not in texts]:
        raise ValueError(f"cublas{name} lacks {missing[0]}")
    return record(call_from_texts(*found, texts), "cublas", *notes)


def _plain(key: str) -> str:
    key = key.lower().replace("_", "").removesuffix("array")
    return _NAMES.get(key, key)


def _texts(routine: Routine, given: dict[str, str]) -> tuple[dict[str, str], list[str]]:
    texts: dict[str, str] = {}
    notes: list[str] = []
    for param, role in routine.roles.items():
        text = given.get(_plain(param))
        if text is None or role is Role.OPTION:
            continue
        if role is Role.TYPE and "COMPUTE" in text:
            texts[param], notes = compute_type(text, texts.get("a_type", ""))
        elif role is Role.TYPE:
            texts[param] = data_type(text)
        else:
            found = _ENUM.match(text) or _POINTER.search(text)
            texts[param] = found[1].replace("(nil)", "0x0") if found else text
    return netlib.with_outputs(routine, texts), notes


def _finished(text: str) -> bool:
    return "Time: " in text


def _join(text: str, line: str) -> str:
    """A terminal may have wrapped the header, or a long argument."""
    return f"{text}\n{line}" if _WHOLE_LINE.search(text[-80:]) or re.search(r"\w: type=|Time: ", line) else text + line


FORMAT = Format("cuBLAS API logs", ("cublas (v",), re.compile(r"cuBLAS \(v"), _read, _finished, _join)
