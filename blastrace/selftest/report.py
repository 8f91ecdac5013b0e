"""What selftest says of a routine, and the command that repeats a failure."""

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from blastrace.formats import bench_line, trace_line
from blastrace.interfaces.probes import VARIABLES
from blastrace.routines import Role
from blastrace.routines.defaults import placed
from blastrace.selftest.running import Failure, Finding, Tally
from blastrace.selftest.trials import Trial, is_placed

HEADING = f"{'routine':<28} {'passed':>7} {'skipped':>7} {'failed':>7}"


def counts_of(tallies: Sequence[Tally]) -> Counter[str]:
    return sum((tally.counts for tally in tallies), Counter())


def routine_lines(tallies: Sequence[Tally], options: Sequence[str], library: Mapping[str, str]) -> Iterator[str]:
    """From the tallies of its precisions. `options` are those that a command needs to run on the same backend."""
    counts = counts_of(tallies)
    yield f"{tallies[0].routine.name:<28} {counts['passed']:>7} {counts['skipped']:>7} {counts['failed']:>7}"
    for finding in (finding for tally in tallies for finding in tally.findings):
        for failure in finding.examples:
            yield f"    {_explained(failure)}"
            yield f"    {_command(failure.trial, options, library)}"
        if len(finding.failures) > len(finding.examples):
            yield f"    {_summary(finding)}"
    if counts["untried"]:
        yield f"    {counts['untried']} calls were skipped because of earlier crashes or hangs"


def closing_lines(counts: Counter[str]) -> str:
    weak = f"{counts['weak']} of the passes are weak\n" if counts["weak"] else ""
    return f"{weak}{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped"


def _explained(failure: Failure) -> str:
    cause = f" (cause: {failure.outcome.cause})" if failure.outcome.cause else ""
    alone = "" if failure.repeats else "; it passed in another process, so chance or earlier calls play a part"
    return f"{failure.outcome.reason}{cause}{alone}"


def _summary(finding: Finding) -> str:
    """What its calls have in common."""
    cases = [failure.trial.case for failure in finding.failures]
    call, facts = cases[0].call, []
    for name in call.routine.named(Role.FLAG, Role.SIZE, Role.SCALAR, Role.INCREMENT):
        values = {case.call.args[name] for case in cases}
        if len(values) == 1:
            facts.append(f"{name} = {values.pop()}")
        elif call.routine.roles[name] is Role.SIZE:
            facts.append(f"{name} from {min(values)} to {max(values)}")
    if cases[0].interface and len({case.interface for case in cases}) == 1:
        facts.append(f"the interface {cases[0].interface}")
    return f"{len(cases)} calls of {call.name} failed in this way" + (f", all with {', '.join(facts)}" if facts else "")


def _command(trial: Trial, options: Sequence[str], library: Mapping[str, str]) -> str:
    """For a shell."""
    call = trial.case.call
    variables = "".join(f"{name}={shlex.quote(library[name])} " for name in VARIABLES if name in library)
    if is_placed(call):
        line = shlex.quote(trace_line(placed(call), "native"))
        return f"echo {line} | {variables}{shlex.join(['blastrace', 'replay', '-', '--verify', *options])}"
    words = ["-v", "1"]
    if trial.case.interface:
        words += ["--interface", trial.case.interface]
    if trial.threads:
        words += ["--threads", str(trial.threads)]
    for name, alignment in trial.case.alignments.items():
        words += ["--align", name, str(alignment)]
    return f"{variables}{bench_line(call, 'native')} {shlex.join([*words, *options])}"
