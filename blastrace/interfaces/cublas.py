"""NVIDIA's names for types, which hipBLASLt shares."""

import re

from blastrace.routines.types import is_complex

_KINDS = {"F": "f", "BF": "bf", "I": "i", "U": "u"}
_DATA = re.compile(r"([RC])_(\d+)(BF|F|I|U)(_E5M2)?")
_COMPUTE = re.compile(r"_(\d+)X?(F|I)(\w*)")
_FAST = "a compute type that allows lower precision, such as TF32, is read as the full one"


def data_type(text: str) -> str:
    """From R_16BF, CUDA_R_32F and the like."""
    found = _DATA.search(text)
    if not found:
        raise ValueError(f"{text[:40]!r} is not a type")
    return f"{'b' * bool(found[4])}{_KINDS[found[3]]}{found[2]}_{found[1].lower()}"


def compute_type(text: str, data: str) -> tuple[str, list[str]]:
    """From COMPUTE_32F and the like, which do not say whether it is complex; and a note if it is not exactly that."""
    found = _COMPUTE.search(text)
    if not found:
        raise ValueError(f"{text[:40]!r} is not a compute type")
    name = f"{_KINDS[found[2]]}{found[1]}_{'c' if is_complex(data) else 'r'}"
    return name, [_FAST] if "FAST" in found[3] or "X" in found[0] else []
