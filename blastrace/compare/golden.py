"""Holds an obtained log against a golden file."""

import os
import shutil
import tempfile
from pathlib import Path

from blastrace.compare.diff import Difference, Warn, diff
from blastrace.compare.matching import Criteria
from blastrace.formats import Record, read_log
from blastrace.routines.errors import LogError


def pins_values(golden: Path) -> bool:
    return golden.suffix == ".btrace"


def has_calls(obtained: Path) -> bool:
    """A log without any means that logging saw nothing, which must neither pass nor become a golden."""
    return any(isinstance(entry, Record) for entry in read_log(obtained))


def check(golden: Path, obtained: Path, criteria: Criteria, warn: Warn) -> Difference:
    return diff(golden, obtained, criteria, warn, strict=True)


def update(golden: Path, obtained: Path, criteria: Criteria) -> bool:
    """Replaces the golden in one step, unless it already passes. Returns whether it did."""
    try:
        if check(golden, obtained, criteria, lambda text: None).equal:
            return False
    except LogError:
        pass  # a missing or damaged golden is what an update is for
    golden = golden.resolve()
    golden.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".golden-", dir=golden.parent) as folder:
        draft = shutil.copyfile(obtained, Path(folder, golden.name))
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.replace(golden)
    return True
