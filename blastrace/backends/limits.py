"""When a call counts as hung."""

from blastrace.backends import Traits
from blastrace.routines import Call

COMPILER_SECONDS = 180  # the start of a library that builds its kernels for a device
_SLOWEST_RATE, _LEAST_WORK = 2e7, 2e4  # flops and bytes a second; those that the smallest call counts as
_USUAL_START = Traits().start_seconds


def time_limit(call: Call, start_seconds: float = _USUAL_START, runs: int = 1) -> float:
    """The library's start, plus the call's work at a crawl."""
    return start_seconds + runs * max(call.flops + call.traffic, _LEAST_WORK) / _SLOWEST_RATE
