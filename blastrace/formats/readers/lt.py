"""The API logs of cuBLASLt and hipBLASLt. A matmul's Trace line has its sizes, in descriptors."""

import re
import struct
from collections.abc import Mapping

from blastrace.formats.entries import Auxiliary, Entry, UnknownCall
from blastrace.formats.readers.format import Context, Format, call_from_texts, record
from blastrace.interfaces import cublas, row_major
from blastrace.routines import ROUTINES, Call, Terms
from blastrace.routines.routine import Batching, batched_name
from blastrace.routines.terms import FULL, listed

_TITLE = "cuBLASLt and hipBLASLt API logs"
_HINTS = ("[cublaslt]", "[hipblaslt]")
_MARKER = re.compile(r"\[(?:cublasLt|HIPBLASLT)\](?=\[)", re.IGNORECASE)
_MATMUL = re.compile(r"\[Trace\]\[\w{0,40}[Mm]atmul\]")
_HEADER = re.compile(r"(?:\[\w*\]){4}")
_PAIR = re.compile(r"\b(\w{1,40})=\s*+(\[[^\[\]]*+\]|[^\s\[\]]*+)")
_END = re.compile(r"stream=")
_ALIASES = {"batch_count": "batchcount", "batch_mode": "batchmode"}
_ALIASES |= dict.fromkeys(("batch_stride", "stride"), "stridedbatchoffset")
_ENUM_PREFIX = re.compile(r"^(?:MATMUL_(?:TILE|STAGES|INNER_SHAPE|MATRIX_SCALE)|CLUSTER_SHAPE|REDUCTION_SCHEME)_")
_UNNAMED = "Invalid"  # hipBLASLt has no name for int32, or for a complex type
_SCALARS_NOTE = "hipBLASLt prints the bytes of alpha and beta as a float, so those of other types are unknown"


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
        return _matmul(_pairs(text), is_amd=text[1] in "hH")
    except KeyError as error:
        raise ValueError(f"the matmul lacks {error}") from None


def _matmul(given: dict[str, str], is_amd: bool) -> Entry:
    compute = _pairs(given["computedesc"])
    matrices = {letter: _pairs(given[letter + "desc"]) for letter in "abcd"}
    orders = {letter: matrix.get("order", "COL").removeprefix("ORDER_") for letter, matrix in matrices.items()}
    if {*orders.values()} - {"COL", "ROW"} or orders["c"] != orders["d"]:
        return UnknownCall("matmul", "its matrices are stored in tiles, or C and D in different orders", source="lt")
    types = {letter: matrix["type"] for letter, matrix in matrices.items()}
    if "32I" in compute["computetype"]:
        integers = {"a": "R_8I", "b": "R_8I", "c": "R_32I", "d": "R_32I"}
        types = {letter: integers[letter] if name == _UNNAMED else name for letter, name in types.items()}
    if _UNNAMED in types.values():
        return UnknownCall("matmul", "the log does not name its types", source="lt")
    flags = {letter: compute.get("trans" + letter, "N").removeprefix("OP_") for letter in "ab"}
    texts = {"m": matrices["d"]["rows"], "n": matrices["d"]["cols"]}
    texts["k"] = matrices["a"]["cols" if flags["a"] == "N" else "rows"]
    batching = _batching(matrices["d"])
    for letter, matrix in matrices.items():
        texts[letter] = "0" if batching == "batched" else given.get(letter, "0")  # that address is of the pointers
        texts[f"{letter}_type"] = cublas.data_type(types[letter])
        texts[f"ld{letter}"], texts[f"stride_{letter}"] = matrix["ld"], matrix.get("stridedbatchoffset", "0")
    for letter, flag in flags.items():
        flipped = "T" if flag == "N" else "N"  # in the other order, a matrix is its transpose
        texts[f"trans{letter}"] = flag if orders[letter] == orders["d"] else flipped
    texts["compute_type"] = cublas.compute_type(compute["computetype"], texts["a_type"])
    texts["batch_count"] = matrices["d"].get("batchcount", "1")
    scalars: dict[str, str] = {name: given[name] for name in ("alpha", "beta") if name in given}
    known = _from_floats(scalars, texts["compute_type"], compute.get("scaletype", "")) if is_amd else scalars
    routine, by_rows = ROUTINES[batched_name("gemm_ex", batching)], orders["d"] == "ROW"
    call = call_from_texts(routine, None, (row_major.column_major(routine, texts) if by_rows else texts) | known)
    terms = _terms(call, compute, _pairs(given.get("algo", "")), by_rows)
    return record(call.on_terms(terms), "lt", *([_SCALARS_NOTE] if known.keys() < scalars.keys() else []))


def _batching(output: Mapping[str, str]) -> Batching:
    if output.get("batchcount", "1") == "1":
        return "single"
    return "batched" if output.get("batchmode", "").endswith(("POINTER_ARRAY", "1")) else "strided_batched"


def _from_floats(scalars: dict[str, str], compute: str, scale_type: str) -> dict[str, str]:
    """Six digits of a float give back a small integer's bytes, but too few of a double's or a half's."""
    if compute == "f32_r" or (scale_type == "R_32F" and compute in ("i32_r", "f16_r")):
        return scalars
    small = {name: float(text) for name, text in scalars.items() if compute == "i32_r" and 0 <= float(text) < 1e-40}
    return {name: str(*struct.unpack("i", struct.pack("f", value))) for name, value in small.items()}


def _terms(call: Call, compute: Mapping[str, str], algorithm: Mapping[str, str], by_rows: bool) -> Terms:
    """cuBLASLt prints only the attributes that are set. The transposed call has A for B, and a bias the other way."""
    epilogue = cublas.epilogue(compute.get("epilogue", "DEFAULT"))
    scales = []
    for letter, logged in zip("abcd", "bacd" if by_rows else "abcd", strict=True):
        if f"{logged}scalepointer" in compute:
            mode = _ENUM_PREFIX.sub("", compute.get(f"{logged}scalemode", "SCALAR"))
            scales.append(letter if "SCALAR" in mode.upper() else f"{letter}:{mode}")
    scales += ["alpha:vector"] if "VECTOR" in compute.get("pointermode", "") else []
    sums = (
        cublas.output_sums(call) if algorithm.get("reductionscheme", "").endswith(("INPLACE", "OUTPUT_TYPE")) else FULL
    )
    is_fast = any(key.startswith("fastaccum") and value != "0" for key, value in compute.items())
    settings = [f"{key}:{_ENUM_PREFIX.sub('', value)}" for key, value in algorithm.items()]
    return Terms(
        precision=cublas.permitted(call, compute["computetype"]),
        sums="fast" if is_fast else sums,
        epilogue=epilogue.replace("bias", "bias:n") if by_rows else epilogue,
        scales=listed(scales),
        algorithm=listed(settings) if settings else None,
    )


def _finished(text: str) -> bool:
    return bool(_END.search(text) or (_HEADER.match(text) and not _MATMUL.search(text)))


def _join(text: str, line: str) -> str:
    """A terminal drops the space at which it wraps a line."""
    between_pairs = re.search(r"=[^\s\[]+$", text[-60:]) and re.match(r"\w+=", line)
    return f"{text} {line}" if between_pairs else text + line


FORMAT = Format(_TITLE, _HINTS, _MARKER, _read, _finished, _join)
