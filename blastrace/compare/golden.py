"""Holds an obtained log, of any format, against a golden file."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from blastrace.compare.diff import Difference, Warn, diff
from blastrace.compare.matching import Criteria
from blastrace.formats import Auxiliary, BadLine, Novelty, Record, UnknownCall, Unseen, open_log, read_log
from blastrace.formats.write.lines import trace_line, unseen_comment
from blastrace.routines.errors import LogError

_MARK = "# blastrace golden 2: covers the outermost calls of BLAS and LAPACK"
# For each version of golden, the newest calls that it may hold. It passes if it does with one of these.
_COVERED = {1: (Novelty.LOOKED_UP, Novelty.KNOWN), 2: (Novelty.NEW,)}


def pins_values(golden: Path) -> bool:
    return golden.suffix == ".btrace"


def is_old(golden: Path) -> bool:
    """Such a one holds the BLAS calls that LAPACK made, and none of LAPACK's."""
    with suppress(LogError):
        return _version(golden) == 1
    return False


def needs_capture(golden: Path, *, updating: bool) -> bool:
    """Only a capture has sites, and tells which calls an old golden could not have held."""
    return not updating or pins_values(golden) or is_old(golden)


def has_calls(obtained: Path) -> bool:
    """A log without any means that logging saw nothing, which must neither pass nor become a golden."""
    return any(isinstance(entry, Record) for entry in read_log(obtained))


def unseen_in(obtained: Path) -> list[Unseen]:
    return [entry for entry in read_log(obtained, operands=False) if isinstance(entry, Unseen)]


def check(golden: Path, obtained: Path, criteria: Criteria, warn: Warn) -> Difference:
    differences = []
    warn = cache(warn)  # each warning once
    version = _version(golden)
    for newest in _COVERED[version]:
        coverage = criteria.coverage._replace(newest=newest, outermost=version > 1)
        differences.append(diff(golden, obtained, criteria._replace(coverage=coverage), warn, strict=True))
        if differences[-1].equal:
            break
    return min(differences, key=lambda difference: difference.unlisted + sum(each.count for each in difference.changes))


def update(golden: Path, obtained: Path, criteria: Criteria) -> bool:
    """Replaces the golden in one step, unless it passes and covers every call. Returns whether it did."""
    with suppress(LogError):  # a missing or damaged golden is what an update is for
        difference = check(golden, obtained, criteria, lambda text: None)
        if difference.equal and not difference.uncovered:
            return False
    if all(entry.call.mode.inner for entry in read_log(obtained) if isinstance(entry, Record)):
        raise LogError(f"{golden} was not updated: LAPACK made every call that was logged, and goldens leave those out")
    target = golden.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".golden-", dir=target.parent) as folder:
        draft = Path(folder, target.name)
        if pins_values(golden):
            shutil.copyfile(obtained, draft)
        else:
            write_as_text(obtained, draft)
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    return True


def write_as_text(obtained: Path, path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(line + "\n" for line in _text_lines(obtained))


def _version(golden: Path) -> int:
    with open_log(golden) as log:
        if log.capture_version:
            return min(log.capture_version, max(_COVERED))
        first = next(log.entries, None)
    if not (isinstance(first, Auxiliary) and first.name.startswith("golden ")):
        # It may be a trace that someone has saved as a golden.
        calls = (entry.call for entry in read_log(golden, operands=False) if isinstance(entry, Record))
        return 2 if any(call.routine.lapack for call in calls) else 1
    version = int(first.name.removeprefix("golden "))
    if version not in _COVERED:
        raise LogError(f"{golden} is a golden of version {version}, but this blastrace reads up to {max(_COVERED)}")
    return version


def _text_lines(obtained: Path) -> Iterator[str]:
    yield _MARK
    for entry in read_log(obtained):
        match entry:
            case Record() if not entry.call.mode.inner:
                yield from [trace_line(entry.call)] * entry.count
            case Auxiliary() if entry.trace_line:
                yield entry.trace_line
            case Unseen():
                yield unseen_comment(entry)
            case BadLine() | UnknownCall():
                raise LogError(f"the obtained log cannot become a golden, for its line {entry.line}: {entry.reason}")
