"""Replay's results as text, as JSON and as a timeline. None of them is kept in memory."""

import json
import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import IO, Any

from blastrace.formats import Unseen
from blastrace.replay.results import BackendResult, CallResult, StatusCounts, condition_text
from blastrace.replay.slowdowns import Slowdowns, Timing, slowdowns
from blastrace.routines.terms import lowered_text

_WORDS = {"passed": "ok", "failed": "FAILED", "skipped": "skipped"}
_COLUMN = 22
_MOST_PARTS = 10
_MOST_SHAPES = 10_000  # whose times are compared


def header(first: CallResult, has_logged_times: bool) -> str:
    titles = [f"{Path(each.backend).name[: _COLUMN - 4] + ', us':>{_COLUMN}} {'':7}" for each in first.backends]
    columns = "".join(titles) or f"{'time, us':>12} {'GFLOP/s':>9}"
    logged = f"{'logged, us':>12}" * has_logged_times
    return f"{'call':>6}  {'':<52} {logged}{columns}".rstrip()


def row(result: CallResult, verified: bool, has_logged_times: bool) -> str:
    details = [*result.reason.splitlines(), *result.context] if result.status == "failed" else []
    if result.backends:
        cells = "".join(_cell(each, verified) for each in result.backends)
        cells += "recorded output FAILED" if result.recorded == "failed" else ""
        details += [f"on {each.backend}: {each.reason}" for each in result.backends if each.status == "skipped"]
    else:
        seconds, has_remark = result.seconds, result.status != "failed" and result.reason
        timing = f"{seconds * 1e6:12.1f} {result.flops / seconds / 1e9:9.2f}" if seconds else " " * _COLUMN
        cells = f"{timing}  {_word(result, verified)}" + (f": {result.reason}" if has_remark else "")
    cells += f" ({condition_text(result.condition)})" if result.condition else ""
    if result.left_out and result.status == "passed":
        cells += f" (without {', '.join(result.left_out)})"
    logged = "" if result.logged_seconds is None else f"{result.logged_seconds * 1e6:.1f}"
    if has_logged_times:
        cells = f"{logged:>12}{cells}"
    elif logged:
        cells += f" ({logged} us in the log)"
    summary = f"{result.summary} (inner)" if result.inner else result.summary
    return "\n        ".join([f"{result.number:>6}  {summary:<52} {cells}".rstrip(), *details])


def _cell(result: BackendResult, verified: bool) -> str:
    microseconds = f"{result.seconds * 1e6:.1f}" if result.seconds else ""
    return f"{microseconds:>{_COLUMN}} {_word(result, verified):7}"


def _word(result: CallResult | BackendResult, verified: bool) -> str:
    if result.weak:
        return "weak"
    return _WORDS[result.status] if verified or result.status != "passed" else ""


class ReplaySummary:
    def __init__(self) -> None:
        self.totals = StatusCounts()
        self._by_backend: dict[tuple[int, str], StatusCounts] = defaultdict(StatusCounts)
        self._first_failure: CallResult | None = None
        self._worst_posed: CallResult | None = None
        self._inner = 0
        self._unseen: dict[Unseen, None] = {}
        self._in_part = 0  # of the passed calls
        self._left_out: Counter[str] = Counter()
        self._lowered: Counter[str] = Counter()
        self._timings: dict[tuple[int, str], dict[str, Timing]] = defaultdict(dict)  # by backend, and then by shape

    def add(self, result: CallResult) -> None:
        self.totals.add(result, result.inner)
        self._inner += result.inner
        if result.lowered:
            self._lowered[result.lowered] += 1
        if result.left_out and result.status == "passed":
            self._in_part += 1
            self._left_out.update(result.left_out)
        for position, each in enumerate(result.backends):
            self._by_backend[position, each.backend].add(each, result.inner)
            timings = self._timings[position, each.backend]
            if each.seconds is not None and (result.summary in timings or len(timings) < _MOST_SHAPES):
                timings.setdefault(result.summary, Timing()).add(each.seconds)
        if result.status == "failed" and self._first_failure is None:
            self._first_failure = result
        if (result.condition or 0) > ((self._worst_posed and self._worst_posed.condition) or 0):
            self._worst_posed = result

    def add_unseen(self, unseen: Unseen) -> None:
        self._unseen[unseen._replace(line=0)] = None

    def as_text(self, verified: bool) -> str:
        lines = [str(unseen) for unseen in self._unseen]
        for titles, found in self._slowdowns():
            lines += ["", *found.lines([Path(title).name for title in titles]), ""]
        lines += [f"on {name}: {totals.as_text(verified)}" for (_, name), totals in self._by_backend.items()]
        if not self.totals.counts:
            return "\n".join(lines)
        sentences = [f"{self.totals.counts.total()} calls: {self.totals.as_text(verified)}"]
        if self._inner:
            sentences.append(f"The time leaves out the {self._inner} inner call(s), which LAPACK made")
        if first := self._first_failure:
            sentences.append(f"The first failure is call {first.number}, {first.routine}")
        if (worst := self._worst_posed) and worst.condition:
            sentences.append(f"The worst-conditioned solve is call {worst.number} ({condition_text(worst.condition)})")
        if self.totals.weak:
            sentences.append("A weak pass means little: the call's data would hide a lost term or lost precision")
        if self._lowered:
            sentences.append(lowered_text(self._lowered))
        if self._in_part:
            parts = ", ".join(f"{part} ({count})" for part, count in self._left_out.most_common(_MOST_PARTS))
            sentences.append(f"{self._in_part} {'passed' if verified else 'ran'} only in part. Left out: {parts}")
        if kinds := ", ".join(dict.fromkeys(unseen.kind for unseen in self._unseen)):
            sentences.append(f"The recording left some work unseen: {kinds}")
        return "\n".join([*lines, ". ".join(sentences) + ("." if len(sentences) > 1 else "")])

    def as_json(self) -> dict[str, Any]:
        backends = [{"backend": name, **totals.as_json()} for (_, name), totals in self._by_backend.items()]
        times = [{"backends": titles, **found.as_json()} for titles, found in self._slowdowns()]
        return {
            **self.totals.as_json(),
            "in_part": self._in_part,
            "left_out": dict(self._left_out),
            "lowered_calls": self._lowered.total(),
            "lowered": dict(self._lowered.most_common()),
            "first_failure": self._first_failure and self._first_failure.as_json(),
            "unseen": [{"kind": unseen.kind, "text": unseen.text} for unseen in self._unseen],
            **({"backends": backends, "times": times} if backends else {}),
        }

    def _slowdowns(self) -> Iterator[tuple[list[str], Slowdowns]]:
        """Of each later backend against the first, with their names."""
        for (first, firsts), (other, others) in product(
            list(self._timings.items())[:1], list(self._timings.items())[1:]
        ):
            if (found := slowdowns(firsts, others)).shapes:
                yield [first[1], other[1]], found


class JsonList:
    """A long list, which waits in a temporary file for the object that it ends."""

    def __init__(self, key: str) -> None:
        self._key, self._separator = key, "\n  "
        self._file = tempfile.TemporaryFile("w+")  # noqa: SIM115

    def close(self) -> None:
        self._file.close()

    def append(self, item: Mapping[str, Any]) -> None:
        self._file.write(self._separator + json.dumps(item))
        self._separator = ",\n  "

    def write(self, others: Mapping[str, Any], stream: IO[str]) -> None:
        stream.write(json.dumps(others, indent=1).removesuffix("\n}") + f',\n "{self._key}": [')
        self._file.seek(0)
        shutil.copyfileobj(self._file, stream)
        stream.write("\n ]\n}\n")


class Timeline:
    """In the Trace Event format that Perfetto opens. The calls lie end to end, on a track for each runner."""

    def __init__(self) -> None:
        self._events = JsonList("traceEvents")
        self._clocks: dict[str, float] = {}

    def close(self) -> None:
        self._events.close()

    def add(self, result: CallResult) -> None:
        times = {f"{result.runner}; backend {each.backend}": each.seconds for each in result.backends}
        for track, seconds in (times or {result.runner: result.seconds}).items():
            if seconds is not None:
                track += "; inner calls" * result.inner
                start = self._clocks.setdefault(track, 0)
                event = {"name": result.summary, "cat": result.routine, "ph": "X", "ts": start, "dur": seconds * 1e6}
                self._events.append({**event, **self._ids(track), "args": result.as_json()})
                self._clocks[track] += seconds * 1e6

    def save(self, path: Path) -> None:
        for track in self._clocks:
            self._events.append(
                {"name": "thread_name", "ph": "M", **self._ids(track), "ts": 0, "args": {"name": track}}
            )
        with path.open("w") as file:
            self._events.write({"displayTimeUnit": "ms"}, file)

    def _ids(self, track: str) -> dict[str, int]:
        return {"pid": 1, "tid": list(self._clocks).index(track) + 1}
