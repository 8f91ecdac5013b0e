"""The API logs of cuBLASLt and hipBLASLt. A matmul's Trace line has its sizes, in descriptors."""

import re

from blastrace.formats.entries import Auxiliary, Entry, UnknownCall
from blastrace.formats.readers.format import Context, Format, call_from_texts, record
from blastrace.interfaces import row_major
from blastrace.interfaces.cublas import compute_type, data_type
from blastrace.routines import ROUTINES

_TITLE = "cuBLASLt and hipBLASLt API logs"
_HINTS = ("[cublaslt]", "[hipblaslt]")
_MARKER = re.compile(r"\[(?:cublasLt|HIPBLASLT)\](?=\[)", re.IGNORECASE)
_MATMUL = re.compile(r"\[Trace\]\[\w{0,40}[Mm]atmul\]")
_HEADER = re.compile(r"(?:\[\w*\]){4}")
_PAIR = re.compile(r"\b(\w{1,40})=\s*+(\[[^\[\]]*+\]|[^\s\[\]]*+)")
_END = re.compile(r"stream=")
_ALIASES = {"batch_count": "batchcount", "batch_stride": "stridedbatchoffset", "stride": "stridedbatchoffset"}


def _pairs(text: str) -> dict[str, str]:
    return {_ALIASES.get(key.lower(), key.lower()): value.strip("*`") for key, value in _PAIR.findall(text)}


def _read(text: str, context: Context) -> Entry:
    if not _MATMUL.search(text):
        if "[Trace]" in text and not _HEADER.match(text):
            raise ValueError("the Trace line is cut off")
        return Auxiliary("descriptor")
    if not _END.search(text):
        raise ValueError("the matmul is cut off")
    try:
        return _matmul(_pairs(text))
    except KeyError as error:
        raise ValueError(f"the matmul lacks {error}") from None


def _matmul(given: dict[str, str]) -> Entry:
    compute = _pairs(given["computedesc"])
    matrices = {letter: _pairs(given[letter + "desc"]) for letter in "abcd"}
    orders = {letter: matrix.get("order", "COL").removeprefix("ORDER_") for letter, matrix in matrices.items()}
    if {*orders.values()} - {"COL", "ROW"} or orders["c"] != orders["d"]:
        return UnknownCall("matmul", "its matrices are stored in tiles, or C and D in different orders", source="lt")
    flags = {letter: compute.get("trans" + letter, "N").removeprefix("OP_") for letter in "ab"}
    texts = {"m": matrices["d"]["rows"], "n": matrices["d"]["cols"]}
    texts["k"] = matrices["a"]["cols" if flags["a"] == "N" else "rows"]
    for letter, matrix in matrices.items():
        texts[letter], texts[f"{letter}_type"] = given.get(letter, "0"), data_type(matrix["type"])
        texts[f"ld{letter}"], texts[f"stride_{letter}"] = matrix["ld"], matrix.get("stridedbatchoffset", "0")
    for letter, flag in flags.items():
        flipped = "T" if flag == "N" else "N"  # in the other order, a matrix is its transpose
        texts[f"trans{letter}"] = flag if orders[letter] == orders["d"] else flipped
    texts["compute_type"], notes = compute_type(compute["computetype"], texts["a_type"])
    texts |= {name: given[name] for name in ("alpha", "beta") if name in given}
    texts["batch_count"] = matrices["d"].get("batchcount", "1")
    if (epilogue := compute.get("epilogue", "EPILOGUE_DEFAULT")) != "EPILOGUE_DEFAULT":
        notes.append(f"the epilogue {epilogue[:40]} is left out")
    if any(key.endswith("scalepointer") for key in compute):
        notes.append("the scale factors of a matmul's matrices are left out")
    routine = ROUTINES["gemm_ex" if texts["batch_count"] == "1" else "gemm_strided_batched_ex"]
    if orders["d"] == "ROW":
        texts = row_major.column_major(routine, texts)
    return record(call_from_texts(routine, None, texts), "lt", *notes)


def _finished(text: str) -> bool:
    return bool(_END.search(text) or (_HEADER.match(text) and not _MATMUL.search(text)))


def _join(text: str, line: str) -> str:
    """A terminal drops the space at which it wraps a line."""
    between_pairs = re.search(r"=[^\s\[]+$", text[-60:]) and re.match(r"\w+=", line)
    return f"{text} {line}" if between_pairs else text + line


FORMAT = Format(_TITLE, _HINTS, _MARKER, _read, _finished, _join)
