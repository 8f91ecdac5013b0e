"""oneDNN's verbose log. Its matmul, inner product and GEMM functions are read, and other primitives are counted."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from blastrace.formats import values
from blastrace.formats.entries import Auxiliary, Entry, OtherCall, UnknownCall
from blastrace.formats.readers import spreadsheet
from blastrace.formats.readers.format import Context, Format, product, record
from blastrace.formats.readers.onednn_memory import TYPES, Matrix, Memory, descriptors, flattened, stacked
from blastrace.routines import Terms
from blastrace.routines.terms import FULL, below, listed, word

_MARKER = re.compile(r"""(?:onednn|dnnl|mkldnn)_verbose"?\ *[,;\t]""", re.IGNORECASE)
_OTHER_LINE = re.compile(r"\W(?:info|create|error|warn|debuginfo|trace)\W", re.IGNORECASE)
_PREAMBLE = re.compile(r"v\d+|[\d.]+(?:e\+\d+)?|primitive|graph|ukernel|common")  # a version, a time stamp, a part
_FIELDS = ("operation", "engine", "primitive", "implementation", "direction", "memory", "attributes")
_PRODUCTS = ("matmul", "inner_product", "gemm_api")
_ATTRIBUTE = re.compile(r"(?:attr-([a-z_-]+)|\b(ld[ab]|oscale|post_ops|zero_points)):((?:(?!attr-|ld[ab]:)\S)*)")
_NAMED_SIZE = re.compile(r"([a-z]+)(\d+)")
_STEPS = {"eltwise_relu": "relu", "eltwise_gelu_tanh": "gelu", "eltwise_gelu": "gelu"}
_OPERANDS = {"wei": "a", "src": "b", "dst": "d"}
_NOTE = "a product of oneDNN's is read as the column-major call on the transposed matrices"
_REARRANGED = "oneDNN's blocked layouts, and batches that no one stride steps through, are read as dense"


class _Product(NamedTuple):
    left: Matrix
    right: Matrix
    output: Matrix


def _read(text: str, context: Context) -> Entry:
    if _OTHER_LINE.search(text[:80]):
        return Auxiliary("a line of oneDNN's that runs nothing")
    _, *cells = spreadsheet.cells(text.partition("`")[0].lower())
    start = next((place for place, cell in enumerate(cells) if not _PREAMBLE.fullmatch(cell)), len(cells))
    preamble, cells = cells[:start], cells[start:]
    if len(cells) < 3 or not cells[0].startswith("exec"):
        raise ValueError("the oneDNN line is cut off, or names no operation")
    if cells[0] != "exec":
        return Auxiliary("a check of oneDNN's")
    if "graph" in preamble:  # its primitives have lines and times of their own
        return OtherCall("oneDNN graph partition")
    primitive = word(cells[2] if cells[1].startswith(("cpu", "gpu")) else cells[1])[:40]
    if primitive in _PRODUCTS and len(cells) not in (9, 10) and cells[1] != primitive:
        raise ValueError(f"oneDNN's {primitive} is cut off or altered: it has {len(cells)} fields from exec on, not 10")
    milliseconds = values.parsed("the time", float, cells[-1])
    seconds = milliseconds / 1000 if 0 < milliseconds < 1e12 else None
    if primitive not in _PRODUCTS or "ukernel" in preamble:
        return OtherCall(f"oneDNN {primitive}", seconds=seconds)
    fields = {**dict(zip(_FIELDS, cells, strict=False)), "problem": cells[-2]}
    if cells[1] == primitive or "*" in fields["problem"] or "sparse" in fields["memory"]:
        reason = "its matrices are sparse, or the log does not give their sizes and types"
        return UnknownCall(primitive, reason, source="onednn", seconds=seconds)
    try:
        return _call(fields, seconds)
    except KeyError as error:
        raise ValueError(f"oneDNN's {primitive} lacks {error}") from None


def _call(fields: Mapping[str, str], seconds: float | None) -> Entry:
    memory = descriptors(fields["memory"])
    attributes = {name or old: value.strip("';") for name, old, value in _ATTRIBUTE.findall(fields["attributes"])}
    if fields["primitive"] == "inner_product":
        left, right, output = _inner_product(memory, fields["problem"], fields["direction"])
    else:
        left, right, output = _matmul(memory, fields["problem"])
    if fields["primitive"] == "gemm_api":  # it logs the leading dimensions of A and B, unless they are the least
        left, right = left.led_by(attributes.get("lda")), right.led_by(attributes.get("ldb"))
        output = output.led_by("?")
    by_rows = output.by_rows
    a, b, c = (right.transposed, left.transposed, output.transposed) if by_rows else (left, right, output)
    texts = {"m": str(c.rows), "n": str(c.cols), "k": str(a.cols), "batch_count": str(c.members)}
    texts |= {"transa": "T" if a.by_rows else "N", "transb": "T" if b.by_rows else "N"}
    for letter, matrix in zip("abc", (a, b, c), strict=True):
        texts |= {f"{letter}_type": matrix.type, f"ld{letter}": matrix.leading, f"stride_{letter}": matrix.stride}
    scalars, terms = _attributes(attributes, memory, fields["direction"], by_rows)
    call = product(texts | scalars, "single" if c.members == 1 else "strided_batched")
    fpmath = attributes.get("fpmath", "strict").partition(":")[0]
    inputs = b.type if by_rows else a.type  # the weights may be integers that are first converted
    terms = terms._replace(
        precision=FULL if fpmath in ("strict", "f32") else below("bf16" if fpmath == "any" else word(fpmath), inputs),
        algorithm=word(fields["implementation"]) or None,
    )
    notes = [_NOTE] * by_rows + [_REARRANGED] * any(matrix.rearranged for matrix in (a, b, c))
    return record(call.on_terms(terms), "onednn", *notes, seconds=seconds)


def _matmul(memory: Mapping[str, Memory], problem: str) -> _Product:
    """From 12x64x32:12x32x16, or from version 1's b12m64n16k32."""
    if re.fullmatch(r"\d+(?:x\d+){1,11}(?::\d+(?:x\d+){1,11}){1,2}", problem):
        left, right, *_ = ([*map(int, sizes.split("x"))] for sizes in problem.split(":"))
    else:
        sizes = _named_sizes(problem)
        batch = [sizes[name] for name in ("b", "mb") if name in sizes]
        left, right = [*batch, sizes["m"], sizes["k"]], [*batch, sizes["k"], sizes["n"]]
    if len(left) != len(right) or left[-1] != right[-2]:
        raise ValueError(f"the sizes in {problem[:60]!r} do not fit together")
    batch = [*map(max, left[:-2], right[:-2])]
    shapes = {"src": left, "wei": right, "dst": [*batch, left[-2], right[-1]]}
    return _Product(*(stacked(memory[name], shape, batch) for name, shape in shapes.items()))


def _inner_product(memory: Mapping[str, Memory], problem: str, direction: str) -> _Product:
    """Forward it is dst = src wei^T. Each backward direction solves for the gradient of one factor."""
    sizes = _named_sizes(problem)
    inputs = sizes["ic"] * math.prod(sizes.get(name, 1) for name in ("id", "ih", "iw"))
    src, wei = flattened(memory["src"], sizes["mb"], inputs), flattened(memory["wei"], sizes["oc"], inputs)
    dst = flattened(memory["dst"], sizes["mb"], sizes["oc"])
    if direction == "backward_data":
        return _Product(dst, wei, src)
    return _Product(dst.transposed, src, wei) if direction == "backward_weights" else _Product(src, wei.transposed, dst)


def _named_sizes(problem: str) -> dict[str, int]:
    if not re.fullmatch(r"(?:[a-z]{1,2}\d{1,19})+", problem):
        raise ValueError(f"{problem[:60]!r} is not a problem's sizes")
    return {name: int(size) for name, size in _NAMED_SIZE.findall(problem)}


def _attributes(
    attributes: Mapping[str, str], memory: Mapping[str, Memory], direction: str, by_rows: bool
) -> tuple[dict[str, str], Terms]:
    """A first `sum` is beta, and one known factor for the output is alpha. The rest is the epilogue and the scales."""
    scalars, scales = {"alpha": "1", "beta": "0"}, []
    steps = [*filter(None, re.split(r"[+;](?=[a-z]|$)", attributes.get("post-ops", attributes.get("post_ops", ""))))]
    if steps and (first := steps[0].split(":"))[0] == "sum" and first[2:3] in ([], ["0"]):
        scalars["beta"], steps = (first[1:] or ["1"])[0], steps[1:]
    has_bias = "bia" in memory and memory["bia"].type in TYPES
    if output_scale := attributes.get("oscale", "").partition(";")[0]:
        mask, _, factor = output_scale.partition(":")
        if mask in ("0", "common") and factor and "*" not in factor and not has_bias:
            scalars["alpha"] = factor
        else:
            scales.append("d" if mask in ("0", "common") else "d:vector")
    letters = _OPERANDS if by_rows else {**_OPERANDS, "src": "a", "wei": "b"}
    for name, mask in re.findall(r"(src|wei|dst)0?:(\w+)", attributes.get("scales", "")):
        scales.append(letters[name] + ("" if mask in ("0", "common") else ":vector"))
    before = ["zero_points"] * bool(attributes.keys() & {"zero-points", "zero_points"})
    before += ["bgrad" if direction == "backward_weights" else "bias"] * has_bias
    sums = attributes.get("acc-mode", attributes.get("acc", "strict"))
    sums = FULL if sums in ("strict", "f32", "s32") else word(sums)
    return scalars, Terms(sums=sums, epilogue=listed([*before, *map(_step, steps)]), scales=listed(sorted(scales)))


def _step(post_op: str) -> str:
    """With its parameters, if it has any: eltwise_relu:0.1 is a leaky one."""
    post_op = re.sub(r"(?::0(?:\.0*)?)+$", "", post_op) if post_op.startswith("eltwise") else post_op
    return _STEPS.get(post_op, post_op.removeprefix("eltwise_"))


def _finished(text: str) -> bool:
    return bool(_OTHER_LINE.search(text[:80]))


FORMAT = Format("oneDNN's verbose log", ("nn_verbose", "dnnl_verbose"), _MARKER, _read, _finished)
