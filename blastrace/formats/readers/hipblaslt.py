"""Commands for hipblaslt-bench, and hipBLASLt's profile entries, which have the same options as keys."""

import re

from blastrace.formats import values
from blastrace.formats.entries import Entry, UnknownCall
from blastrace.formats.readers import flow, shell
from blastrace.formats.readers.format import Boundary, Context, Format, call_from_texts, record
from blastrace.routines import ROUTINES

_TITLE = "hipblaslt-bench commands and hipBLASLt profiles"
_HINTS = ("hipblaslt-bench", "matmul")
_MARKER = re.compile(r"""hipblaslt-bench(?=[\s\\]|$)|\{[^{}]*?\bfunction["']?\s*:\s*["']?matmul[^}]*""")
_TYPES = ("a_type", "b_type", "c_type", "d_type")
_DEFAULTS = {"m": "128", "n": "128", "k": "128", "transa": "N", "transb": "N", "alpha": "1", "beta": "0"}
_DEFAULTS |= {"precision": "f16_r", "compute_type": "f32_r", "batch_count": "1"}
_ALIASES = {"r": "precision", "sizem": "m", "sizen": "n", "sizek": "k", "i": "iters", "j": "cold_iters"}
_OPTIONS = {*_DEFAULTS, *_TYPES, *(prefix + letter for prefix in ("ld", "stride_") for letter in "abcd")}
# fmt: off
_OTHER_FLAGS = (
    "transA", "transB", "alphai", "betai", "api_method", "algo_method", "solution_index", "activation_type",
    "scaleA", "scaleB", "scale_type", "bias_type", "bias_source", "rotating", "initialization", "iters", "cold_iters",
)
# fmt: on
_VALUE_FLAGS = {("-" if len(name) == 1 else "--") + name for name in (*_OPTIONS, *_ALIASES, *_OTHER_FLAGS)}
_FLAG = re.compile(r"--?[A-Za-z]\w*")
_EPILOGUES = {"activation_type": "an activation", "bias_vector": "a bias"}


def _options(words: list[str]) -> dict[str, str]:
    """hipblaslt-bench gains options with every release, so unknown ones pass, with or without a value."""
    given = {}
    flag = ""
    for word in words:
        if _FLAG.fullmatch(word):
            flag = word.lstrip("-").lower()
            given[_ALIASES.get(flag, flag)] = "true"
        elif flag:
            given[_ALIASES.get(flag, flag)], flag = word, ""
        else:
            raise ValueError(f"{word[:40]!r} is not an option of hipblaslt-bench")
    if any(known.startswith(words[-1]) for known in _VALUE_FLAGS if words[-1].startswith("-")):
        raise ValueError(f"the command is cut off in {words[-1]}")
    return given


def _read(text: str, context: Context) -> Entry | None:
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
    if given.get("grouped_gemm", "false") != "false":
        return UnknownCall("grouped_gemm", count=count, source="hipblaslt")
    epilogues = [what for key, what in _EPILOGUES.items() if given.get(key, "0") not in ("0", "false", "none")]
    notes = [f"the epilogue ({what}) is left out" for what in epilogues]
    if _DEFAULTS.keys() - given.keys() - {"precision"}:
        notes.append("flags that a hipblaslt-bench command lacks have that program's defaults")
    texts = {**_DEFAULTS, **{key: value for key, value in given.items() if key in _OPTIONS}}
    texts = dict.fromkeys(_TYPES, texts["precision"]) | texts
    compute = texts["compute_type"].removeprefix("c_")
    texts["compute_type"] = re.sub(r"^xf32_r|^f32_\w+_r", "f32_r", compute)
    if texts["compute_type"] != compute:
        notes.append(f"the compute type {compute[:40]} is read as f32_r")
    for name in ("alpha", "beta"):
        texts[name] = f"({texts[name]},{given[name + 'i']})" if name + "i" in given else texts[name]
    routine = ROUTINES["gemm_ex" if texts["batch_count"] == "1" else "gemm_strided_batched_ex"]
    return record(call_from_texts(routine, None, texts), "hipblaslt", *notes, count=count)


def _join(text: str, line: str) -> str | None:
    return text + line if text.startswith("{") else shell.join(text, line, _VALUE_FLAGS)


FORMAT = Format(_TITLE, _HINTS, _MARKER, _read, finished=flow.closed, join=_join)
