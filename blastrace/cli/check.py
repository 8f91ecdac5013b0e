"""`blastrace check`: from a suspect program to a bug report."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from blastrace.cli import _options
from blastrace.cli._output import say, warn
from blastrace.interfaces.probes import VARIABLES as LIBRARY_VARIABLES
from blastrace.routines.errors import Error, SettingError
from blastrace.routines.terms import lowered_text

if TYPE_CHECKING:
    from blastrace.check.judge import Finding, Judge
    from blastrace.record.program import Recording
    from blastrace.replay.reduce import Options

_VERBS = {"wrong": "is wrong", "crashed": "crashed", "hung": "hangs"}
_REASONS_SHOWN = 5


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("program", metavar="[--] PROGRAM [ARGUMENT]...", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    metavar="DIR",
    default="blastrace-report",
    show_default=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the report, which is written only if there is a finding.",
)
@click.option("--routines", metavar="PATTERNS", help="Only these, as in gemm*,strsm.")
@_options.timeout
@click.option(
    "--sample",
    type=click.FloatRange(0, 1),
    default=1,
    metavar="SHARE",
    help="Judge the first call of each shape, and only this share of the others, such as 0.01.",
)
@_options.max_seconds
def command(
    program: tuple[str, ...],
    output: Path,
    routines: str | None,
    timeout: float | None,
    sample: float,
    max_seconds: float,
) -> int:
    """Run PROGRAM, judge each BLAS and LAPACK call as it returns, and reduce the first that is wrong, crashes or hangs.

    The exit status is 0 if every judged call was right, 1 for a finding, and 2 if the program failed for another
    reason or no call was judged.
    """
    _refuse_unwritable(output)
    for name in LIBRARY_VARIABLES:  # they may be what breaks the program's library, so our NumPy must not obey them
        os.environ.pop(name, None)
    os.environ["OPENBLAS_THREAD_TIMEOUT"] = "4"  # or our idle threads would spin, on the cores that the program needs
    from blastrace.check.findings import crash_in
    from blastrace.check.judge import Judge
    from blastrace.layers.settings import read_settings
    from blastrace.record.program import given_environment, run_program
    from blastrace.replay.reduce import Options

    judge = Judge(timeout, sample)
    recording = run_program(program, read_settings({}, routines=routines), given_environment(), auditor=judge)
    if finding := judge.finding or crash_in(recording, judge):
        _report(finding, judge, recording, Options(output, max_seconds, timeout=timeout))
        return 1
    if recording.calls:
        say(_tally(judge, recording))
    _refuse_other_failures(program[0], judge, recording, filtered=bool(routines))
    return 0


def _refuse_unwritable(output: Path) -> None:
    """Found out now, and not after an hour's run."""
    existing = next(folder for folder in (output.absolute(), *output.absolute().parents) if folder.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise SettingError(f"-o {output}: cannot write in {existing}")


def _report(finding: "Finding", judge: "Judge", recording: "Recording", options: "Options") -> None:
    from blastrace.backends import described
    from blastrace.check.findings import as_recorded
    from blastrace.cli._reducing import listening
    from blastrace.replay.context import summary_of
    from blastrace.replay.reduce import reduce_finding
    from blastrace.replay.results import condition_text

    origin = finding.origin
    say(f"Call {origin.number:,}, {summary_of(finding.call)}, {_VERBS[finding.kind]}: {finding.reason}")
    say(f"  called at {origin.site}\n  on {described(origin.library)}")
    if finding.condition:
        say(f"  its matrix: {condition_text(finding.condition)}, which the verdict allows for")
    say(f"  {judge.right:,} earlier call(s) were judged right")
    sys.stdout.flush()  # reducing takes a while
    with listening(options.max_seconds) as listener:
        reduce_finding(as_recorded(finding), recording.unseen, options, listener)


def _tally(judge: "Judge", recording: "Recording") -> str:
    from blastrace.replay.results import condition_text

    weak = f", {judge.weak:,} of them only under a bound too wide to mean much" if judge.weak else ""
    lines = [f"{judge.right:,} of {recording.calls:,} calls were judged, and were right{weak}."]
    lines += [f"{count:,} weak: {reason}" for reason, count in judge.why_weak.most_common(_REASONS_SHOWN)]
    if judge.lowered:
        lines.append(f"{lowered_text(judge.lowered)}.")
    condition, solve = judge.worst_posed
    if condition:
        lines.append(f"The worst-conditioned solve was {solve} ({condition_text(condition)}).")
    reasons = judge.not_judged.most_common()
    lines += [f"{count:,} not judged: {reason}" for reason, count in reasons[:_REASONS_SHOWN]]
    if others := sum(count for _, count in reasons[_REASONS_SHOWN:]):
        lines.append(f"{others:,} not judged for other such reasons")
    if recording.opaque_calls:
        lines.append(f"{recording.opaque_calls:,} not judged: LAPACK routines that are known only by name")
    if rest := recording.calls - recording.opaque_calls - judge.right - judge.not_judged.total():
        lines.append(f"{rest:,} not judged: {'outside the sample' if judge.sample < 1 else 'it never returned'}")
    return "\n".join([*lines, *map(str, recording.unseen)])


def _refuse_other_failures(name: str, judge: "Judge", recording: "Recording", *, filtered: bool) -> None:
    from blastrace.record.blind_spots import why_nothing_was_logged

    for running in recording.unreturned:
        fault = "" if running.in_library else ", before the library had it: its operands may not be readable memory"
        warn(f"a process ended inside {running}{fault}", label="note")
    if recording.status:
        raise Error(f"{name} failed with status {recording.status}, and no judged call was wrong")
    if not recording.calls:
        raise Error(why_nothing_was_logged(recording.unseen, filtered=filtered))
    if not judge.right:
        raise Error("no call could be judged")
