"""Keeps the best reduction so far on disk, and the search within its time."""

import math
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

from blastrace.replay.reducing.reduction import Reduction, Stage
from blastrace.replay.reducing.shrink import is_large

_LEAST_PAUSE, _PAUSE_FOR_LARGE_DATA = 2, 10  # seconds between writes
_PAUSES_PER_WRITE = 5  # so that writing takes a small share of the time


class OutOfTime(BaseException):
    """Like KeyboardInterrupt, it passes through handlers of errors."""


class Keeper:
    """The time counts from the first reduction, so that there is always one to give.

    `show` is told the seconds that have gone, the number of trials, and the best reduction, before each trial.
    """

    def __init__(
        self, write: Callable[[Reduction], object], seconds: float, show: Callable[[float, int, Reduction], None]
    ) -> None:
        self._write, self._seconds, self._show = write, seconds, show
        self.best: Reduction | None = None
        self._written: Reduction | None = None
        self._began = self._next_write = math.inf
        self._trials = 0

    def keep(self, reduction: Reduction) -> None:
        if self.best is None:
            self._began = self._next_write = time.monotonic()
        self.best = reduction

    @property
    def seconds_left(self) -> float:
        return self._seconds - max(time.monotonic() - self._began, 0)

    def finished(self, stage: Stage) -> Reduction | None:
        return self.best and self.best._replace(stage=stage)

    @contextmanager
    def trial(self) -> Iterator[None]:
        """Raises OutOfTime when the time is up, wherever the trial is waiting."""
        self._trials += 1
        if self.best is None:
            yield
            return
        self._write_if_due(self.best)
        gone = time.monotonic() - self._began
        if gone >= self._seconds:
            raise OutOfTime
        self._show(gone, self._trials, self.best)
        usual = signal.signal(signal.SIGALRM, _ring)
        signal.setitimer(signal.ITIMER_REAL, min(self._seconds - gone, 1e8))
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, usual)

    def _write_if_due(self, best: Reduction) -> None:
        """Large data waits a little, since a far smaller call may be only seconds away."""
        has_large_data = any(case.inputs and is_large(case.call) for case in best.cases)
        began = time.monotonic()
        if best is not self._written and began >= self._next_write + has_large_data * _PAUSE_FOR_LARGE_DATA:
            self._write(best)
            self._written, ended = best, time.monotonic()
            self._next_write = ended + max(_LEAST_PAUSE, _PAUSES_PER_WRITE * (ended - began))


def _ring(*_: object) -> NoReturn:
    raise OutOfTime
