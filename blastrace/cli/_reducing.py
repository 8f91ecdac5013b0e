"""What `reduce` and `check` show while they shrink a call."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from blastrace.cli._output import progress, say, warn
from blastrace.replay.context import summary_of
from blastrace.replay.reduce import Listener
from blastrace.replay.reducing.reduction import Reduction

_SECONDS_BETWEEN_NOTES = 10


@contextmanager
def listening(max_seconds: float) -> Iterator[Listener]:
    next_note = _SECONDS_BETWEEN_NOTES

    def show(seconds: float, trials: int, best: Reduction) -> None:
        nonlocal next_note
        advance(seconds)
        if seconds >= next_note:
            next_note = int(seconds) + _SECONDS_BETWEEN_NOTES
            so_far = f"so far {summary_of(best.cases[-1].call)}" if best.is_seen_here else "no fault here so far"
            warn(f"{trials:,} trials in {seconds:.0f} of {max_seconds:g} s; {so_far}", label="reducing")

    def conclude(text: str) -> None:
        bar.close()
        say(text)

    with ExitStack() as bar:
        advance = bar.enter_context(progress("Reducing", max_seconds))
        yield Listener(partial(warn, label="note"), show, conclude)
