"""What the blocks of an output add up to: how many elements are wrong, where they lie, and which are furthest off."""

import numpy as np

from blastrace.operands.elements import Array
from blastrace.verify.causes import Cause
from blastrace.verify.expressions import Places
from blastrace.verify.limits import Comparison, OuterLimit
from blastrace.verify.sample import Sample, sample_size


class Tally:
    """With `samples`, it keeps the elements furthest off; without, only wrong ones.

    An element also counts as wrong if its error is more than the share `unusual` of its magnitude.
    """

    def __init__(self, outer: OuterLimit, *, samples: bool = False, unusual: float | None = None) -> None:
        self._outer = outer
        self.total = self.wrong = self.vague = self.length = self.wrong_on_diagonal = 0
        self._corners: list[Array] = []  # the least and the greatest indices of each block's wrong elements
        self._kept: list[tuple[Array, ...]] = []
        for comparison in outer.comparisons():
            if unusual is not None:
                is_unusual = (comparison.error > unusual * comparison.magnitude) & ~comparison.vague
                comparison = comparison._replace(wrong=comparison.wrong | is_unusual)
            self._add(comparison, samples)

    def _add(self, comparison: Comparison, samples: bool) -> None:
        wrong = int(np.count_nonzero(comparison.wrong))
        self.total += comparison.total
        self.wrong += wrong
        self.vague += int(np.count_nonzero(comparison.vague))
        self.length = max(self.length, comparison.length)
        origin = np.array([part.start for part in comparison.block])
        if wrong:
            indices = np.argwhere(comparison.wrong) + origin
            self._corners += [indices.min(axis=0), indices.max(axis=0)]
            self.wrong_on_diagonal += int(np.count_nonzero(indices[:, 1] == indices[:, 2]))
        if wrong or samples:
            self._keep_worst(comparison, origin, samples)

    def _keep_worst(self, comparison: Comparison, origin: Array, samples: bool) -> None:
        excess = comparison.error / comparison.bound
        np.copyto(excess, -1, where=comparison.vague | (comparison.magnitude == 0) if samples else True)
        wrong = comparison.wrong
        excess[wrong] = np.nan_to_num(comparison.error[wrong] / comparison.bound[wrong], nan=np.inf, posinf=np.inf)
        by_column, count = excess.mT.ravel(), sample_size(self._outer.claim)
        best = _largest(by_column, count)
        best = np.sort(best[by_column[best] >= 0])
        members, cols, rows = np.unravel_index(best, excess.mT.shape)
        facts = (each[members, rows, cols] for each in (excess, comparison.magnitude, comparison.bound))
        self._kept.append((*facts, members + origin[0], rows + origin[1], cols + origin[2]))

    def sample(self) -> Sample:
        """The worst first."""
        excess, magnitude, bound, *places = map(np.concatenate, zip(*self._kept, strict=True))
        order = np.argsort(-excess, kind="stable")[: sample_size(self._outer.claim)]
        diagonal_is_right = not self.wrong_on_diagonal and 2 * self.wrong >= self.total - self._outer.claim.shape[1]
        return Sample(self._outer, Places(*places).picked(order), magnitude[order], bound[order], diagonal_is_right)

    def region(self) -> Cause | None:
        """Where the wrong elements lie, if they fill most of a part of the output."""
        if self.wrong < 2:
            return None
        first, last = np.min(self._corners, axis=0), np.max(self._corners, axis=0)
        sizes = last - first + 1
        if 2 * self.wrong < sizes.prod():
            return None
        axes = [axis for axis, length in enumerate(self._outer.claim.shape) if 2 * sizes[axis] <= length]
        names = [("member", "row", "column")[axis] for axis in axes]
        spans = [
            f"{name} {first[axis]}" if sizes[axis] == 1 else f"{name}s {first[axis]} to {last[axis]}"
            for name, axis in zip(names, axes, strict=True)
        ]
        if names[-2:] == ["row", "column"]:
            return Cause("tile", f"one tile is wrong: {', '.join(spans)}")
        return Cause(f"{names[-1]}s", f"the errors lie in {', '.join(spans)}") if names else None


def _largest(values: Array, count: int) -> Array:
    """Their positions. The largest of a sample first rule out most of the others."""
    sample = values[:: len(values) // 2**14 + 1]
    if len(sample) <= count:
        return np.arange(len(values))
    candidates = np.flatnonzero(~(values < np.partition(sample, -count)[-count]))
    return candidates[np.argpartition(values[candidates], -count)[-count:]]
