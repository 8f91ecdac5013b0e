"""The arguments of a GEMM in the text that rocBLAS prints when it cannot run one."""

import re

from blastrace.formats.entries import Entry, UnknownCall
from blastrace.formats.readers import flow
from blastrace.formats.readers.format import Context, Format, call_from_texts, record
from blastrace.routines import ROUTINES

_MARKER = re.compile(r"rocBLAS (?:error|warning)[^{}]{0,200}\{(?=\s*a_type|\s*$)[^}]*")


def _read(text: str, context: Context) -> Entry:
    given = flow.pairs_of(text[text.index("{") :])
    if any(given.get(f"row_stride_{letter}", "1") != "1" for letter in "abcd"):
        return UnknownCall("gemm_ext2", "its matrices have row strides", source="error")
    given |= {f"ld{letter}": given[key] for letter in "abcd" if (key := f"col_stride_{letter}") in given}
    batching = "_strided_batched" if given.get("strided_batch", "true") in ("true", "1") else "_batched"
    routine = ROUTINES["gemm_ex" if given.get("batch_count", "1") == "1" else f"gemm{batching}_ex"]
    if missing := [name for name in "mnk" if name not in given]:
        raise ValueError(f"the failed GEMM lacks {missing[0].upper()}")
    note = "rocBLAS's error text names no routine, so its GEMM is read as gemm_ex"
    return record(call_from_texts(routine, None, given), "error", note)


FORMAT = Format(
    "the GEMM in a rocBLAS error message", ("rocblas error", "rocblas warning"), _MARKER, _read, flow.closed
)
