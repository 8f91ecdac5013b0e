"""The CSV files of PyTorch's TunableOp: an operator and its sizes and, once it is tuned, a solution and a time."""

import re

from blastrace.formats import values
from blastrace.formats.entries import Entry, UnknownCall
from blastrace.formats.readers import spreadsheet
from blastrace.formats.readers.format import Boundary, Context, Format, product, record
from blastrace.routines import Terms
from blastrace.routines.terms import FULL, NONE, word

# It covers the whole row, which may end in the same call as a hipBLASLt profile has it.
_MARKER = re.compile(r"""\b[a-z]{0,30}TunableOp_[\w:<>]*(?:"?\ *[,;\t].*|$)""", re.IGNORECASE)
_TYPES = {"float": "f32_r", "tf32": "f32_r", "double": "f64_r", "half": "f16_r", "bfloat16": "bf16_r"}
_TYPES |= {
    "c10::complex<float>": "f32_c",
    "c10::complex<double>": "f64_c",
    "float8_e4m3": "f8_r",
    "float8_e5m2": "bf8_r",
}
_TYPE = re.compile(rf"_({'|'.join(_TYPES)})(?:fnuz|fn)?(?=_)")
_SIZES = re.compile(
    r"""(?P<transa>[ntc])(?P<transb>[ntc])_(?P<m>\d+)_(?P<n>\d+)_(?P<k>\d+)(?:_b_(?P<batch_count>\d+))?
    (?:_ld_(?P<lda>\d+)_(?P<ldb>\d+)_(?P<ldc>\d+))?(?:_rw_(?P<by_row>[01]))?(?:_bias_(?P<bias>\w+))?""",
    re.VERBOSE,
)
_OPERATORS = ("gemm", "gemmandbias", "gemmstridedbatched", "scaledgemm")
_NOTE = "TunableOp lists each shape once, however often it ran, and does not name an activation"


def _read(text: str, context: Context) -> Entry:
    signature, *cells = spreadsheet.cells(re.split(r"`|\W*BLAS_PARAMS|\W*\{", text, maxsplit=1)[0].lower())
    operator, types = signature.partition("tunableop")[0], _TYPE.findall(signature)
    sizes = _SIZES.fullmatch(cells[0]) if cells else None
    if sizes is None or (operator == "gemmstridedbatched") != bool(sizes["batch_count"]):
        raise ValueError("the TunableOp row is cut off, or its sizes are not as in tn_64_32_16_ld_16_16_64")
    if len(cells) > 3:
        raise ValueError("the TunableOp row has too many cells: a time needs a decimal point, not a comma")
    milliseconds = values.parsed("the time", float, cells[2]) if cells[2:] else 0
    seconds = milliseconds / 1000 if 0 < milliseconds < 1e12 else None
    if operator not in _OPERATORS or len(types) != (3 if operator == "scaledgemm" else 1):
        return UnknownCall(signature[:60], source="tunableop", seconds=seconds)
    # PyTorch ends every row, so one that ends the file must show that it is whole.
    looks_whole = sizes["ldc"] and int(sizes["ldc"]) >= int(sizes["m"])
    if len(cells) == 2 or (len(cells) == 1 and context.boundary is Boundary.ABRUPT and not looks_whole):
        raise ValueError("the TunableOp row is cut off")
    texts = {name: text for name, text in sizes.groupdict().items() if text}
    texts |= {f"{letter}_type": _TYPES[name] for letter, name in zip("abc", types * 3, strict=False)}
    if operator in ("gemmandbias", "scaledgemm"):
        texts["beta"] = "0"
    terms = Terms(
        precision="tf32" if "tf32" in types else FULL,
        epilogue="bias" if operator == "gemmandbias" or sizes["bias"] not in (None, "none") else NONE,
        scales=("a:vector+b:vector" if sizes["by_row"] == "1" else "a+b") if operator == "scaledgemm" else NONE,
        algorithm=word(cells[1]) if cells[1:] else None,
    )
    call = product(texts, "strided_batched" if sizes["batch_count"] else "single")
    return record(call.on_terms(terms), "tunableop", _NOTE, seconds=seconds)


def _join(text: str, line: str) -> str | None:
    return text + line if re.fullmatch(r"[\w,.-]+`?", line) and not line.startswith("Validator") else None


FORMAT = Format("PyTorch's TunableOp files", ("tunableop_",), _MARKER, _read, lambda text: False, _join)
