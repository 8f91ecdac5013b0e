"""Replay's results as text, as JSON and as a timeline."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from blastrace.replay.replayer import CallResult

HEADER = f"{'call':>6}  {'':<52} {'time, us':>12} {'GFLOP/s':>9}"


def as_text(result: CallResult, verified: bool) -> str:
    timing = f"{result.seconds * 1e6:12.1f} {result.flops / result.seconds / 1e9:9.2f}" if result.seconds else " " * 22
    word = {"passed": "ok" if verified else "", "failed": "FAILED", "skipped": f"skipped: {result.reason}"}
    details = [*result.reason.splitlines(), *result.context] if result.status == "failed" else []
    row = f"{result.number:>6}  {result.summary:<52} {timing}  {word[result.status]}".rstrip()
    return "\n        ".join([row, *details])


def closing_line(results: Sequence[CallResult]) -> str:
    summary = as_json(results, details=False)
    line = "{calls} calls: {passed} passed, {failed} failed, {skipped} skipped, in {seconds:.3g} s".format(**summary)
    first = summary["first_failure"]
    return f"{line}. The first failure is call {first['index']}, {first['routine']}." if first else line


def as_json(results: Sequence[CallResult], *, details: bool = True) -> dict[str, Any]:
    counts = Counter(result.status for result in results)
    first = next((result for result in results if result.status == "failed"), None)
    return {
        "calls": len(results),
        **{status: counts[status] for status in ("passed", "failed", "skipped")},
        "seconds": sum(result.seconds or 0 for result in results),
        "first_failure": first and _entry(first),
        "results": [_entry(result) for result in results if details],
    }


def _entry(result: CallResult) -> dict[str, Any]:
    fields = result._asdict()
    return {"index": fields.pop("number"), "call": fields.pop("summary"), **fields}


def as_timeline(results: Sequence[CallResult]) -> dict[str, Any]:
    """In the Trace Event format that Perfetto opens. The calls lie end to end, on a track for each runner."""
    clocks: dict[str, float] = {}
    events: list[dict[str, Any]] = []
    for result in results:
        if result.seconds is not None:
            start = clocks.setdefault(result.runner, 0)
            track = {"pid": 1, "tid": list(clocks).index(result.runner) + 1}
            timing = {"ph": "X", "ts": start, "dur": result.seconds * 1e6}
            events.append({"name": result.summary, "cat": result.routine, **track, **timing, "args": _entry(result)})
            clocks[result.runner] += result.seconds * 1e6
    for track_number, runner in enumerate(clocks, 1):
        events.append(
            {"name": "thread_name", "ph": "M", "pid": 1, "tid": track_number, "ts": 0, "args": {"name": runner}}
        )
    return {"traceEvents": events, "displayTimeUnit": "ms"}
