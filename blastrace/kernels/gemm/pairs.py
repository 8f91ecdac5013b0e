"""Which instructions for bfloat16 this processor has. See cl/pack_pairs_cpu.cl."""

import ctypes
import sys
from enum import IntEnum
from functools import cache
from pathlib import Path

from blastrace.kernels.runtime.plan import View

AMX_TILE = {"vectors": 2, "columns": 32, "depth": 256, "band_kib": 768}
_LEAST_SIZE = 32  # a thinner product is bound by reading its factors
_ARCH_PRCTL, _REQUEST_PERMISSION, _TILE_DATA = 158, 0x1023, 18


class Method(IntEnum):
    """PAIRS in the kernels."""

    NONE = 0
    FP32 = 1  # which the others take for tiny elements; it is never the fastest
    AVX512 = 2
    AMX = 3


def method_for(vector_bytes: int, a: View, b: View) -> Method:
    is_general = a.layout.structure == b.layout.structure == "general"
    suits = a.type == "bf16_r" and is_general and min(a.rows, a.cols, b.cols) >= _LEAST_SIZE
    return fastest_method() if suits and vector_bytes == 64 and sys.platform == "linux" else Method.NONE


@cache
def fastest_method() -> Method:
    words = Path("/proc/cpuinfo").read_text().split()
    # Linux lets a process use the matrix unit only once it has asked.
    if "amx_bf16" in words and ctypes.CDLL(None).syscall(_ARCH_PRCTL, _REQUEST_PERMISSION, _TILE_DATA) == 0:
        return Method.AMX
    # On a Xeon, fp32 arithmetic is faster than the AVX-512 instruction.
    return Method.AVX512 if "avx512_bf16" in words and "AuthenticAMD" in words else Method.NONE
