"""The tally of one shape's calls."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from blastrace.formats import Record, bench_line
from blastrace.formats.display import label_of
from blastrace.formats.spelling import word
from blastrace.report.totals import Totals
from blastrace.routines import Call, validate
from blastrace.routines.defaults import completed
from blastrace.routines.errors import Error

NO_SITE = "(no site)"


class Place(NamedTuple):
    site: str
    via_package: bool


@dataclass
class Times:
    """Of the calls that have one."""

    calls: int = 0
    seconds: float = 0.0

    def add(self, record: Record) -> None:
        if record.seconds is not None:
            self.calls += record.count
            self.seconds += record.seconds * record.count

    def take_in(self, other: "Times") -> None:
        self.calls += other.calls
        self.seconds += other.seconds


@dataclass
class ShapeTally:
    """The calls that differ only in scalars and operands. The first stands for them all."""

    logged: Call
    in_order: bool  # whether the log lists its calls one by one
    calls: int = 0
    consecutive: int = 0  # the calls that came right after one of this shape
    times: Times = field(default_factory=Times)
    calls_by_place: Counter[Place] = field(default_factory=Counter)
    times_by_place: dict[Place, Times] = field(default_factory=lambda: defaultdict(Times))
    distinction: list[str] = field(default_factory=list)  # from other shapes whose label would be the same

    @cached_property
    def call(self) -> Call:
        """With stand-ins for what the log lacks: one that can be run."""
        return completed(self.logged)[0]

    @property
    def assumed(self) -> list[str]:
        return [name for name, value in self.logged.args.items() if value is None and self.call.args[name] is not None]

    @cached_property
    def fault(self) -> Error | None:
        """Why it cannot be run here."""
        try:
            validate(self.call)
        except Error as error:
            return error
        return None

    @cached_property
    def _cost(self) -> tuple[float, float]:
        # A call that is refused does no work. One in types that only we lack does.
        return (0.0, 0.0) if isinstance(self.fault, ValueError) else (self.call.flops, float(self.call.traffic))

    @property
    def label(self) -> str:
        return " ".join([label_of(self.call), *self.distinction, *self.remarks])

    @property
    def remarks(self) -> list[str]:
        mode = self.call.mode
        terms = [*mode.terms.lowered, *mode.terms.fused] if mode.terms else []
        return [f"({text})" for text in terms + ["inner"] * mode.inner]

    @property
    def bench(self) -> str:
        return bench_line(self.call) or ""

    def count(self, record: Record) -> None:
        self.calls += record.count
        self.consecutive += record.consecutive or 0

    def note_details(self, record: Record) -> None:
        """Its time and its site."""
        self.times.add(record)
        if record.site:
            place = Place(record.site, record.via_package)
            self.calls_by_place[place] += record.count
            self.times_by_place[place].add(record)

    def take_in(self, other: "ShapeTally") -> None:
        self.calls += other.calls
        self.consecutive += other.consecutive
        self.times.take_in(other.times)
        self.calls_by_place += other.calls_by_place
        for place, times in other.times_by_place.items():
            self.times_by_place[place].take_in(times)

    def retime(self, seconds: float | None) -> None:
        self.times = Times(int(seconds is not None), seconds or 0.0)
        self.times_by_place.clear()

    def totals(self, name: str = "") -> Totals:
        return self._totals(name, self.calls, self.times)

    def totals_by_site(self) -> Iterator[Totals]:
        for place, calls in self.calls_by_place.items():
            own = self.times_by_place[place]
            yield self._totals(place.site, calls, own if own.calls else self.times)
        if rest := self.calls - self.calls_by_place.total():
            yield self._totals(NO_SITE, rest, self.times)

    def _totals(self, name: str, calls: int, times: Times) -> Totals:
        flops, traffic = self._cost[0] * calls, self._cost[1] * calls
        if self.logged.mode.inner:
            return Totals(name, calls, flops, traffic, inner_calls=calls, inner_flops=flops)
        if not times.calls:
            return Totals(name, calls, flops, traffic)
        return Totals(name, calls, flops, traffic, times.seconds / times.calls * calls, flops)


def distinguish(shapes: Iterable[ShapeTally]) -> None:
    """Adds to labels that are equal what sets their shapes apart."""
    by_label: dict[str, list[ShapeTally]] = defaultdict(list)
    for shape in shapes:
        shape.distinction = []
        by_label[shape.label].append(shape)
    for alike in (group for group in by_label.values() if len(group) > 1):
        traits = [_traits(shape.logged) for shape in alike]
        differing = [name for name in traits[0] if len({each.get(name) for each in traits}) > 1]
        for shape, own in zip(alike, traits, strict=True):
            shape.distinction = [own[name] for name in differing if name in own]


def _traits(call: Call) -> dict[str, str]:
    values = {name: call.args[name] for name in call.routine.shape_params}
    traits = {name: f"{name}={'?' if value is None else word(str(value))}" for name, value in values.items()}
    if "beta" in call.args:
        traits["beta"] = "beta=0" if call.args["beta"] == 0 else "beta=?" if call.args["beta"] is None else "beta≠0"
    return {"types": "/".join(call.precision.types), **traits}
