"""Commands for hipblaslt-bench, and hipBLASLt's profile entries, which have the same options as keys."""

import re
from collections.abc import Mapping

from blastrace.formats import values
from blastrace.formats.bench_options import repaired
from blastrace.formats.entries import Record, UnknownCall
from blastrace.formats.readers import flow, shell
from blastrace.formats.readers.format import Boundary, Context, Format, Reading, call_from_texts, record, sharing
from blastrace.routines import ROUTINES, Role, Terms
from blastrace.routines.routine import Batching, batched_name
from blastrace.routines.terms import FULL, below, listed, word
from blastrace.routines.types import is_complex

_TITLE = "hipblaslt-bench commands and hipBLASLt profiles"
_HINTS = ("hipblaslt-bench", "matmul")
_MARKER = re.compile(r"""hipblaslt-bench(?=[*_]*[\s\\]|$)|\{[^{}]*?\bfunction["']?\s*:\s*["']?matmul[^}]*""")
_TYPES = ("a_type", "b_type", "c_type", "d_type")
_DEFAULTS = {"m": "128", "n": "128", "k": "128", "transa": "N", "transb": "N", "alpha": "1", "beta": "0"}
_DEFAULTS |= {"precision": "f16_r", "compute_type": "f32_r", "batch_count": "1"}
_ALIASES = {"r": "precision", "sizem": "m", "sizen": "n", "sizek": "k", "i": "iters", "j": "cold_iters"}
_OPTIONS = {*_DEFAULTS, *_TYPES, *(prefix + letter for prefix in ("ld", "stride_") for letter in "abcd")}
# fmt: off
_OTHER_FLAGS = (
    "transA", "transB", "alphai", "betai", "api_method", "algo_method", "solution_index", "activation_type",
    "scaleA", "scaleB", "scale_type", "bias_type", "bias_source", "rotating", "initialization", "iters", "cold_iters",
    "batch_mode",
)
# fmt: on
_VALUE_FLAGS = {("-" if len(name) == 1 else "--") + name for name in (*_OPTIONS, *_ALIASES, *_OTHER_FLAGS)}
_FLAG = re.compile(r"--?[A-Za-z]\w*")
_SHORT_TYPES = {"s": "f32_r", "x": "xf32_r", "d": "f64_r", "h": "f16_r", "i": "i32_r"}
_FAST = re.compile(r"xf32_r|f32_(?:fast_)?(\w+)_r")  # a compute type that names the format of the inputs
_OFF = ("0", "false", "none")
_SCALE_MODES = {"true": "", "1": "", "f32_r": "", "scalar": "", "2": ":vector", "vector": ":vector"}


def _options(words: list[str]) -> dict[str, str]:
    """hipblaslt-bench gains options with every release, so unknown ones pass. Spaces part the values of a group."""
    found: dict[str, list[str]] = {}
    flag = ""
    for text in words:
        if _FLAG.fullmatch(text):
            flag = text.lstrip("-").lower()
            flag = _ALIASES.get(flag, flag)
            found[flag] = []
        elif flag and (not found[flag] or (flag in _OPTIONS and text.isdecimal())):
            found[flag].append(text)
        else:
            raise ValueError(f"{text[:40]!r} is not an option of hipblaslt-bench")
    if any(known.startswith(words[-1]) for known in _VALUE_FLAGS if words[-1].startswith("-")):
        raise ValueError(f"the command is cut off in {words[-1]}")
    return {flag: " ".join(texts) or "true" for flag, texts in found.items()}


def _read(text: str, context: Context) -> Reading:
    if text.startswith("{"):
        given = flow.pairs_of(text)
    else:
        words = shell.words_of(text)
        if not words or not words[0].startswith("-"):
            return None
        given = _options(words)
        if {"h", "help", "version", "yaml"} & given.keys():
            return None
        logged = words[0] == "--api_method" and context.boundary is not Boundary.MORE
        if (logged or context.boundary is Boundary.ABRUPT) and "compute_type" not in given:
            raise ValueError("the command is cut off before --compute_type")
    count = values.parsed("call_count", values.count, given.get("call_count", "1"))
    lists = {key: given[key].split() for key in _OPTIONS if " " in given.get(key, "")}
    if not lists:
        if given.get("grouped_gemm", "false") not in _OFF and text.startswith("{"):
            return UnknownCall("grouped_gemm", "a profile gives only one of its groups", count, source="hipblaslt")
        return _matmul(given, count)
    if "grouped_gemm" not in given or len({*map(len, lists.values())}) > 1:
        raise ValueError("several values for one flag need --grouped_gemm, and as many for each such flag")
    groups = [dict(zip(lists, group, strict=True)) for group in zip(*lists.values(), strict=True)]
    return sharing(None, [_matmul(given | group, count) for group in groups])


def _matmul(given: Mapping[str, str], count: int) -> Record:
    texts = {**_DEFAULTS, **{key: value for key, value in given.items() if key in _OPTIONS}}
    texts = dict.fromkeys(_TYPES, texts["precision"]) | texts
    compute = texts["compute_type"].removeprefix("c_")
    compute = _SHORT_TYPES.get(compute, compute)
    fast = _FAST.fullmatch(compute)
    texts["compute_type"] = "f32_r" if fast else compute
    if is_complex(values.parsed("a_type", values.type_name, texts["a_type"])):
        texts["compute_type"] = texts["compute_type"].replace("_r", "_c")
    for name in ("alpha", "beta"):
        texts[name] = f"({texts[name]},{given[name + 'i']})" if name + "i" in given else texts[name]
    batching: Batching = "batched" if given.get("batch_mode") == "1" else "strided_batched"
    routine = ROUTINES["gemm_ex" if texts["batch_count"] == "1" else batched_name("gemm_ex", batching)]
    call = call_from_texts(routine, None, texts)
    # The program takes 0 for the least, but leaves strides as they are if it is told to, as a logged line tells it.
    roles = (Role.LEADING,) if "any_stride" in given or "function" in given else (Role.LEADING, Role.STRIDE)
    call, _ = repaired(call, {name for name in routine.named(*roles) if call.args[name] == 0})
    narrowed = [given[key].removesuffix("_r") for key in ("compute_input_typea", "compute_input_typeb") if key in given]
    formats = [fast[1] or "tf32"] if fast else narrowed
    precision = below(word(formats[0]), call.precision.types[0]) if formats else FULL
    defaulted = _DEFAULTS.keys() - given.keys() - {"precision"}
    notes = ["flags that a hipblaslt-bench command lacks have that program's defaults"] if defaulted else []
    return record(call.on_terms(_terms(given, precision)), "hipblaslt", *notes, count=count)


def _terms(given: Mapping[str, str], precision: str) -> Terms:
    used = {key: value.lower() for key, value in given.items() if value.lower() not in _OFF}
    activation = used.get("activation_type", used.get("activation", ""))
    steps = ["bias" if "bias_vector" in used else "", activation]
    if "gradient" in used:
        steps = [activation and f"d{activation}", steps[0] and "bgrad"]
    modes = {letter: used[f"scale{letter}"] for letter in "abcd" if f"scale{letter}" in used}
    scales = [letter + _SCALE_MODES.get(mode, f":{mode}") for letter, mode in modes.items()]
    scales += ["alpha:vector"] if "scalealpha_vector" in used else []
    index = given.get("solution_index", "")
    algorithm = word(f"solution:{index}") if index.isdecimal() else None
    return Terms(precision, FULL, listed(filter(None, steps)), listed(scales), algorithm)


def _join(text: str, line: str) -> str | None:
    return text + line if text.startswith("{") else shell.join(text, line, _VALUE_FLAGS)


FORMAT = Format(_TITLE, _HINTS, _MARKER, _read, finished=flow.closed, join=_join)
