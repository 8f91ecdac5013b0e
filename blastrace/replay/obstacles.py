"""Why a call cannot be run."""

import os

from blastrace.backends.registry import device_library
from blastrace.formats import Record
from blastrace.operands.memory import compacted, overlap
from blastrace.routines import Call, validate
from blastrace.routines.errors import Error
from blastrace.verify.expressions import BLOCK_ELEMENTS

# Replay holds each buffer up to three times, and the reference takes several fp64 copies of each element that it has
# in hand: all of LAPACK's, and a few blocks of BLAS's.
_BUFFER_COPIES, _REFERENCE_BYTES, _BLOCKS_IN_HAND = 3, 48, 4


def obstacle(call: Call, max_gflop: float | None = None, *, verify: bool = True) -> str | None:
    if call.routine.opaque:
        return "blastrace knows only the name of this LAPACK routine"
    try:
        validate(call)
    except Error as error:
        return f"invalid or unsupported: {error}"
    if max_gflop is not None and call.flops > max_gflop * 1e9:
        return f"its {call.flops / 1e9:.4g} GFLOP are over the limit of {max_gflop:g}"
    needed, there = memory_needed(call, verify), os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if needed > there:
        return f"it is too large: replay would need {needed / 2**30:.3g} GiB, and there are {there / 2**30:.3g}"
    return overlap(call)


def refusal(record: Record) -> str | None:
    """Our own API takes a call's inputs only once it has accepted it. A device's library is asked afterwards."""
    if record.outcome in ("ok", None) or (record.load_inputs and not device_library(record.interface)):
        return None
    if str(record.outcome).startswith("not judged"):
        return record.outcome
    return f"it was refused in the recorded run: {record.outcome}"


def memory_needed(call: Call, verify: bool) -> int:
    """In bytes, for a valid call."""
    elements = call.batch_count * sum(call.layout(name).stored for name in call.routine.operands)
    if not call.routine.lapack:
        elements = min(elements, _BLOCKS_IN_HAND * BLOCK_ELEMENTS)
    return _BUFFER_COPIES * sum(compacted(call)[1]) + elements * (_REFERENCE_BYTES if verify else 8)
