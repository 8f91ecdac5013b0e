"""Which shapes got slower, as far as that can be told from noise."""

import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from blastrace.formats.display import in_columns, scaled

_MOST_SAMPLES = 2048
_TRIMMED = 0.1  # the share of the calls, the slowest, that warming up and interruptions may explain
_DEVIATIONS = 3
# What the times of one run do not show of their own noise, as shares of a time.
_BETWEEN_RUNS, _OF_ONE_CALL, _OF_ONE_SHORT_CALL = 0.05, 0.1, 0.5
_SHORT_SECONDS, _CLOCK_SECONDS = 2e-4, 1e-7
_SHOWN = 20


class Timing:
    """The times of one shape's calls. Past a limit, it keeps an evenly spread sample."""

    def __init__(self) -> None:
        self.calls, self.total, self.samples = 0, 0.0, list[float]()
        self._added, self._step = 0, 1

    def add(self, seconds: float, count: int = 1) -> None:
        self.calls += count
        self.total += seconds * count
        if self._added % self._step == 0:
            self.samples.append(seconds)
            if len(self.samples) == _MOST_SAMPLES:
                self.samples, self._step = self.samples[::2], 2 * self._step
        self._added += 1

    def take_in(self, other: "Timing") -> None:
        self.calls, self.total = self.calls + other.calls, self.total + other.total
        self.samples += other.samples

    def typical(self) -> tuple[float, float]:
        """The seconds of a call, and their standard error as a share of them."""
        ordered = sorted(self.samples)
        kept = ordered[: len(ordered) - math.ceil(_TRIMMED * len(ordered))] if len(ordered) > 2 else ordered
        mean = max(statistics.fmean(kept), 1e-12)
        clamped = kept + kept[-1:] * (len(ordered) - len(kept))
        scatter = statistics.stdev(clamped) / mean if len(clamped) > 1 else 0
        unknown = (_OF_ONE_CALL + _OF_ONE_SHORT_CALL * min(_SHORT_SECONDS / mean, 1)) / self.calls
        return mean, math.hypot(scatter, unknown) / math.sqrt(len(kept))


class Slowdown(NamedTuple):
    shape: str
    calls: tuple[int, int]
    seconds: tuple[float, float]  # of a typical call
    total_seconds: tuple[float, float]
    ratio: float
    lost: float  # the seconds that the second's calls would save at the first's pace
    beyond_noise: bool

    def cells(self) -> list[str]:
        """The calls, both times, the ratio and the time lost."""
        calls = " -> ".join(f"{count:,}" for count in dict.fromkeys(self.calls))
        times = (scaled(seconds, "s") for seconds in self.seconds)
        return [calls, *times, f"{float(f'{self.ratio:.3g}'):,g}x", scaled(self.lost, "s")]

    @property
    def remark(self) -> str:
        if self.beyond_noise:
            return "slower" if self.ratio > 1 else "faster"
        first, second = (total / calls for total, calls in zip(self.total_seconds, self.calls, strict=True))
        has_outliers = second > 2 * self.seconds[1] and second > 2 * first
        return f"within noise, but {scaled(second, 's')} with its slowest calls" if has_outliers else "within noise"


class Slowdowns(NamedTuple):
    shapes: list[Slowdown]  # the worst first
    unmatched: tuple[int, int]  # the shapes that only one side has a time for

    def slower_than(self, ratio: float) -> list[Slowdown]:
        return [each for each in self.shapes if each.beyond_noise and each.ratio >= ratio]

    def as_json(self) -> dict[str, Any]:
        return {"shapes": [each._asdict() for each in self.shapes], "unmatched": self.unmatched}

    def lines(self, titles: Sequence[str]) -> Iterator[str]:
        shown = self.shapes[:_SHOWN]
        shown += [each for each in self.shapes[_SHOWN:] if each.beyond_noise and each.ratio > 1][:_SHOWN]
        rows = [["shape", "calls", *titles, "ratio", "lost"], *([each.shape, *each.cells()] for each in shown)]
        for line, remark in zip(in_columns(rows), ["", *(each.remark for each in shown)], strict=True):
            yield f"{line}  {remark}".rstrip()
        if len(self.shapes) > len(shown):
            yield f"... and {len(self.shapes) - len(shown):,} more shapes"
        yield from self.caveats(titles)

    def caveats(self, titles: Sequence[str]) -> Iterator[str]:
        for title, count in zip(titles, self.unmatched, strict=True):
            if count:
                yield f"{count:,} shape(s) have a time only in {title}, and are not compared."


def slowdowns(first: Mapping[str, Timing], second: Mapping[str, Timing]) -> Slowdowns:
    """Each has the timing of every shape, by its label."""
    shapes = [_compared(shape, first[shape], second[shape]) for shape in first if shape in second]
    shapes.sort(key=lambda each: each.lost, reverse=True)
    return Slowdowns(shapes, (len(first) - len(shapes), len(second) - len(shapes)))


def _compared(shape: str, first: Timing, second: Timing) -> Slowdown:
    (old, old_error), (new, new_error) = first.typical(), second.typical()
    noise = _DEVIATIONS * math.hypot(old_error, new_error) + _BETWEEN_RUNS
    is_clear = abs(math.log(new / old)) > noise and abs(new - old) > _CLOCK_SECONDS
    calls, totals = (first.calls, second.calls), (first.total, second.total)
    return Slowdown(shape, calls, (old, new), totals, new / old, (new - old) * second.calls, is_clear)
