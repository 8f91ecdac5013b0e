"""What a group of calls cost."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass
class Totals:
    name: str
    calls: int = 0
    flops: float = 0.0
    bytes: float = 0.0
    seconds: float | None = None  # of those calls whose shape has a time
    timed_flops: float = 0.0  # of the same calls
    inner_calls: int = 0  # those of them that LAPACK made, whose time counts as that of the call around them
    inner_flops: float = 0.0

    def add(self, other: "Totals") -> None:
        self.calls += other.calls
        self.flops += other.flops
        self.bytes += other.bytes
        self.timed_flops += other.timed_flops
        self.inner_calls += other.inner_calls
        self.inner_flops += other.inner_flops
        if other.seconds is not None:
            self.seconds = (self.seconds or 0.0) + other.seconds

    def share(self, whole: "Totals", by_time: bool) -> float:
        part, total = (self.seconds, whole.seconds) if by_time else (self.flops, whole.flops)
        return part / total if part and total else 0.0

    @property
    def intensity(self) -> float | None:
        return self.flops / self.bytes if self.bytes else None

    @property
    def flops_per_second(self) -> float | None:
        return self.timed_flops / self.seconds if self.seconds else None


def summed(parts: Iterable[Totals]) -> list[Totals]:
    """One for each name."""
    sums: dict[str, Totals] = {}
    for part in parts:
        sums.setdefault(part.name, Totals(part.name)).add(part)
    return list(sums.values())
