"""NVIDIA's names for types, math modes and epilogues, which AMD's hip libraries share."""

import re

from blastrace.routines import Call, Terms
from blastrace.routines.terms import FULL, below, listed, word
from blastrace.routines.types import is_complex

_KINDS = {"F": "f", "BF": "bf", "I": "i", "U": "u"}
_DATA = re.compile(r"([RC])_(\d+)(BF|F|I|U)(_E5M2|_E3M2)?")
_COMPUTE = re.compile(r"_(\d+)X?(F|I)")
# What a compute type or a math mode lets inputs be rounded to. The first that is found in its name holds.
_FAST = {"TF32": "tf32", "32XF": "tf32", "F_FAST_16F": "f16", "F_FAST_16BF": "bf16", "32F_16F": "f16"}
_FAST |= {"32F_16BF": "bf16", "8BF": "bf8", "32F_8F": "f8", "TENSOR_OP": "f16"}


def data_type(text: str) -> str:
    """From R_16BF, CUDA_R_32F and the like."""
    found = _DATA.search(text)
    if not found:
        raise ValueError(f"{text[:40]!r} is not a type")
    return f"{'b' * bool(found[4])}{_KINDS[found[3]]}{found[2]}_{found[1].lower()}"


def compute_type(text: str, data: str) -> str:
    """From COMPUTE_32F and the like, which do not say whether it is complex."""
    found = _COMPUTE.search(text)
    if not found:
        raise ValueError(f"{text[:40]!r} is not a compute type")
    return f"{_KINDS[found[2]]}{found[1]}_{'c' if is_complex(data) else 'r'}"


def permitted(call: Call, *names: str) -> str:
    """The format to which the first of these settings that has a say lets the call's inputs be rounded."""
    format = next((format for name in names for part, format in _FAST.items() if part in name), FULL)
    inputs = call.precision.types[0]
    return FULL if inputs.startswith("f64") else below(format, inputs)


def output_sums(call: Call) -> str:
    """The format of partial sums that are kept in the output's type, if that is narrower than fp32."""
    output = call.precision.of[call.routine.outputs[0]]
    return output.removesuffix("_r") if output in ("f16_r", "bf16_r") else FULL


def sums(call: Call, *, may_be_reduced: bool) -> str:
    """With half precision as its compute type, it has no choice."""
    return output_sums(call) if may_be_reduced or call.precision.types[-1] == "f16_r" else FULL


def handle_terms(
    call: Call, math_mode: str | None, compute: str = "", algorithm: str = "", *, algorithm_is_heeded: bool = True
) -> Terms | None:
    """Of a call on a cuBLAS handle, from the names of the enums. None if they are unknown, or do not concern it."""
    if not call.routine.compute_bound or (math_mode is None and permitted(call, compute) == FULL):
        return None
    math_mode = math_mode or ""
    pedantic = "PEDANTIC" in compute + math_mode
    return Terms(
        precision=permitted(call, compute)
        if pedantic
        else permitted(call, compute, math_mode, algorithm * algorithm_is_heeded),
        sums=sums(call, may_be_reduced=not pedantic and "DISALLOW_REDUCED" not in math_mode),
        algorithm=word(algorithm.partition("(")[0].removeprefix("CUBLAS_GEMM_")) or None,
    )


def epilogue(name: str) -> str:
    """From EPILOGUE_GELU_BIAS and the like, which name the bias last though it is added first."""
    parts = [part for part in name.rpartition("EPILOGUE_")[2].split("_") if part not in ("DEFAULT", "EXT")]
    rest = "_".join(part for part in parts if part != "BIAS")
    return listed(filter(None, ["bias" if "BIAS" in parts else "", rest]))
