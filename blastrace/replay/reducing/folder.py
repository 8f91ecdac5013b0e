"""Writes a reduction's files, so that an interruption leaves whole ones."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from blastrace.backends.limits import COMPILER_SECONDS
from blastrace.formats import Unseen
from blastrace.formats.capture.writer import CaptureWriter, FileRecords
from blastrace.layers.machine import this_machine
from blastrace.replay.reducing.c.program import c_program
from blastrace.replay.reducing.c.text import Unwritable
from blastrace.replay.reducing.c.trial import tried
from blastrace.replay.reducing.privacy import file_name
from blastrace.replay.reducing.reduction import Reduction
from blastrace.replay.reducing.report import heading_of_c, library_file, report
from blastrace.replay.reducing.script import OPERANDS, python_script
from blastrace.routines.defaults import placed

CAPTURE, SCRIPT, PROGRAM, DATA, REPORT = (
    "reproducer.btrace",
    "reproduce.py",
    "reproduce.c",
    "reproduce.bin",
    "report.md",
)
_FILES = (CAPTURE, SCRIPT, OPERANDS, PROGRAM, DATA, REPORT)
_TRIAL_SECONDS = 20  # for reproduce.c, beyond the time in which a hang shows


class Written(NamedTuple):
    files: list[Path]
    note: str  # how reproduce.c fared, or why there is none


def write_reproducer(folder: Path, reduction: Reduction, unseen: Iterable[Unseen]) -> Written:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder) as name:
        draft = Path(name)
        source, note = _write_c(draft, reduction)
        _write_capture(draft / CAPTURE, reduction)
        script, operands = python_script(reduction)
        (draft / SCRIPT).write_text(script, "utf-8")
        if operands:
            np.savez(draft / OPERANDS, **operands)
        (draft / REPORT).write_text(report(reduction, source, note, script, unseen), "utf-8", "backslashreplace")
        files = [(draft / each).replace(folder / each) for each in _FILES if (draft / each).exists()]
    for stale in {folder / each for each in _FILES} - set(files):
        stale.unlink(missing_ok=True)
    return Written(files, note)


def _write_c(folder: Path, reduction: Reduction) -> tuple[str | None, str]:
    try:
        source, data = c_program(reduction, heading_of_c(reduction))
    except Unwritable as reason:
        return None, f"There is no {PROGRAM}: {reason}."
    (folder / PROGRAM).write_text(source, "utf-8")
    if data:
        with (folder / DATA).open("wb") as file:
            for array in data:
                array.tofile(file)
    if not reduction.can_be_called_from_c:
        return source, f"{PROGRAM} cannot call this backend, so only {SCRIPT} shows the fault."
    if not reduction.is_seen_here or reduction.stage in ("under way", "interrupted"):
        return source, f"{PROGRAM} has not been tried."
    seconds = _TRIAL_SECONDS + (reduction.time_limit if reduction.fault.kind == "hang" else 0)
    seconds += 0 if reduction.on_cpu else COMPILER_SECONDS
    return source, tried(list(folder.iterdir()), library_file(reduction.library), seconds)


def _write_capture(path: Path, reduction: Reduction) -> None:
    """Only an ending that was really recorded goes in, so that a shrunk call passes on a library that is right."""
    machine = {**this_machine(), **reduction.library} if reduction.is_seen_here else reduction.records[-1].machine
    with path.open("wb") as file:
        writer = CaptureWriter(FileRecords(file.fileno()), machine)
        writer.start()
        for record, case in zip(reduction.records, reduction.cases, strict=True):
            site, placement = record.site and file_name(record.site), (case.interface, case.alignments)
            writer.write_call(record.number, placed(case.call), case.inputs, site, {}, record.novelty, *placement)
            if reduction.is_seen_here:
                writer.write_return(record.number, None, "ok", None)
            elif reduction.outputs:
                writer.write_return(record.number, reduction.outputs, "ok", None)
