"""cuBLAS's API log: a line that names the function, a line for each argument, and a trailer."""

import re

from blastrace.formats.entries import Auxiliary, Entry, OtherCall, UnknownCall
from blastrace.formats.readers.format import (
    Ambiguous,
    Boundary,
    Context,
    Format,
    call_from_texts,
    cut_off,
    find_routine,
    record,
)
from blastrace.interfaces import netlib
from blastrace.interfaces.cublas import compute_type, data_type, handle_terms
from blastrace.routines import Role, Routine

_HEADER = re.compile(r"cublas(\w{1,60})\(([^()]*)\)\s*called")
_ARGUMENT = re.compile(r"\b(\w{1,40}): type=[^;\n]{0,80}; val=([^\n]*)")
_AUXILIARY = re.compile(r"(?:Xt)?(?:Create|Destroy|Set|Get[A-Z]|Logger|Init|Shutdown|Alloc|Free|Migrate)")
_LAPACK = re.compile(r"getr[fis]|geqrf|gels|matinv|tpttr|trttp")
_ENUM = re.compile(r"CUBLAS_(?:OP|FILL_MODE|SIDE|DIAG)_(\w)")
_POINTER = re.compile(r"HEX:(?:0x)?(0x[0-9a-fA-F]+|\(nil\))")
_WHOLE_LINE = re.compile(r"(?:called:|val=-?\d+|val=\w+\(-?\d+\)|HEX:\w+(?:\(nil\))?\))\s*$")
_MATH_MODE = re.compile(r"MathMode=([\w |]*)")
_TRAILER = re.compile(r"Process=\d|COMPILED WITH|\w: type=|Time: ")
_NAMES = {"trans": "transa", "mode": "side", "ap": "a", "batchsize": "batchcount"}
_MOST_LINES = 48
_MIXED = "the lines of several cuBLAS records are mixed: give each process a file, or each line its rank"


def _read(text: str, context: Context) -> Entry:
    header = _HEADER.search(text)
    if not header:
        raise ValueError("the cuBLAS record is cut off")
    name = re.sub(r"_v2|_64$", "", header[1])
    if text.count("Time: ") > 1:
        raise Ambiguous(_MIXED)
    if _AUXILIARY.match(name):
        return Auxiliary(f"cublas{name}")
    arguments = _ARGUMENT.findall(text, header.end())
    given = {_plain(key): value.strip() for key, value in arguments}
    if len(arguments) > len(dict(arguments)):
        raise Ambiguous(_MIXED)
    wanted = header[2].count(",") + 1
    if "Time: " not in text:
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
    texts = _texts(found[0], given)
    if missing := [param for param in found[0].named(Role.FLAG, Role.SIZE) if param not in texts]:
        raise ValueError(f"cublas{name} lacks {missing[0]}")
    call = call_from_texts(*found, texts)
    math_mode = _MATH_MODE.search(text)
    if math_mode and context.boundary is Boundary.ABRUPT and math_mode.end() == len(text):
        math_mode = math_mode if math_mode[1].endswith(("_MATH", "_REDUCTION")) else None
    terms = handle_terms(call, math_mode and math_mode[1], given.get("computetype", ""), given.get("algo", ""))
    return record(call.on_terms(terms), "cublas")


def _plain(key: str) -> str:
    key = key.lower().replace("_", "").removesuffix("array")
    return _NAMES.get(key, key)


def _texts(routine: Routine, given: dict[str, str]) -> dict[str, str]:
    texts: dict[str, str] = {}
    for param, role in routine.roles.items():
        text = given.get(_plain(param))
        if text is None or role is Role.OPTION:
            continue
        if role is Role.TYPE and "COMPUTE" in text:
            texts[param] = compute_type(text, texts.get("a_type", ""))
        elif role is Role.TYPE:
            texts[param] = data_type(text)
        else:
            found = _ENUM.match(text) or _POINTER.search(text)
            texts[param] = found[1].replace("(nil)", "0x0") if found else text
    return netlib.with_outputs(routine, texts)


def _join(text: str, line: str) -> str | None:
    """A terminal may have wrapped a long line. Arguments that follow the trailer show that records are mixed."""
    if "Time: " in text:
        if _TRAILER.search(line):
            return f"{text}\n{line}"
        last = text.rpartition("\n")[2]
        return text + line if "Process=" in last and not last.endswith(("_MATH", "_REDUCTION")) else None
    if text.count("\n") > _MOST_LINES:
        return None
    return f"{text}\n{line}" if _WHOLE_LINE.search(text[-80:]) or re.search(r"\w: type=|Time: ", line) else text + line


FORMAT = Format(
    "cuBLAS API logs", ("cublas (v",), re.compile(r"cuBLAS \(v"), _read, lambda text: False, _join, many_lines=True
)
