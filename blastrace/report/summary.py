"""Adds up a log's calls by shape, by routine, by site and by file, in bounded memory."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, field, replace

from blastrace.formats import Duration, Echo, Entry, OtherCall, Record, UnknownCall, Unseen
from blastrace.report.families import families
from blastrace.report.shapes import NO_SITE, ShapeTally, distinguish
from blastrace.report.totals import Totals, summed
from blastrace.routines import Mode, Role, Terms

MOST_SHAPES = 50_000
_MOST_NAMES = 1000


@dataclass
class Summary:
    shapes: dict[Hashable, ShapeTally] = field(default_factory=dict)
    logs: list[Totals] = field(default_factory=list)
    unknown: Counter[str] = field(default_factory=Counter)  # BLAS calls for which there is no routine
    lowered: Counter[str] = field(default_factory=Counter)  # calls that may run below their types' precision, by how
    formats: set[str] = field(default_factory=set)
    notes: set[str] = field(default_factory=set)
    unseen: dict[Unseen, None] = field(default_factory=dict)  # in order, each once
    dropped_shapes: int = 0
    durations: list[float] = field(default_factory=list)  # of the programs, if every log says
    _sites_of_shapeless: list[Totals] = field(default_factory=list)
    _shapeless: dict[str, Totals] = field(default_factory=dict)  # by routine, the calls that are in no shape
    _other_names: dict[str, str] = field(default_factory=dict)  # of routines that are no BLAS, as their log spells them
    _total: Totals | None = None

    def add(self, entries: Iterable[Entry], name: str = "") -> None:
        """Takes one log."""
        own = Summary()
        own._count(entries)
        self.logs.append(replace(own.blas_total(), name=name))
        self._total = None
        for key, shape in own.shapes.items():
            if (known := self.shapes.setdefault(key, shape)) is not shape:
                known.take_in(shape)
        for routine, totals in own._shapeless.items():
            self._shapeless.setdefault(routine, Totals(routine)).add(totals)
        self._sites_of_shapeless = summed(self._sites_of_shapeless + own._sites_of_shapeless)
        all_say = own.durations and (self.durations or len(self.logs) == 1)
        self.durations = self.durations + own.durations if all_say else []
        self.dropped_shapes += own.dropped_shapes
        self.unknown += own.unknown
        self.lowered += own.lowered
        self._other_names |= own._other_names
        self.formats |= own.formats
        self.notes |= own.notes
        self.unseen |= own.unseen
        self._make_room()

    def retime(self, seconds: Iterable[float | None]) -> None:
        """Replaces the log's times with these, which are of one call of each shape in order."""
        self._total = None
        for shape, time in zip(self.shapes.values(), seconds, strict=True):
            shape.retime(time)
        self.durations.clear()
        for totals in (*self.logs, *self._shapeless.values(), *self._sites_of_shapeless):
            totals.seconds, totals.timed_flops = None, 0.0

    def _count(self, entries: Iterable[Entry]) -> None:
        previous, shapes = None, self.shapes
        for entry in entries:
            if type(entry) is Record:
                shape = shapes.get(_key(entry)) or self._new_shape(entry)
                shape.count(entry)
                if shape is previous:
                    shape.consecutive += 1
                previous = shape
                if entry.seconds is not None or entry.notes or entry.site:
                    self._details(shape, entry)
                if (terms := entry.call.mode.terms) and terms.lowered:
                    self.lowered[_among(self.lowered, " and ".join(terms.lowered))] += entry.count
            elif type(entry) is Echo:
                if known := self.shapes.get(_key(entry.record)):
                    self._details(known, entry.record)
            elif type(entry) is UnknownCall:
                self._count_unknown(entry)
            elif type(entry) is OtherCall:
                self._count_other(entry)
            elif type(entry) is Unseen:
                self.unseen[entry._replace(line=0)] = None
            elif type(entry) is Duration:
                self.durations.append(entry.seconds)

    def _count_unknown(self, unknown: UnknownCall) -> None:
        name = _among(self.unknown, unknown.name)
        self.unknown[name] += unknown.count
        self._count_shapeless(name, unknown)

    def _count_shapeless(self, name: str, entry: UnknownCall | OtherCall) -> None:
        seconds = entry.seconds and entry.seconds * entry.count
        self._shapeless.setdefault(name, Totals(name)).add(Totals(name, entry.count, seconds=seconds))
        self._sites_of_shapeless = summed([*self._sites_of_shapeless, Totals(NO_SITE, entry.count, seconds=seconds)])

    def _count_other(self, other: OtherCall) -> None:
        name = _among(self._other_names, other.name.lower())
        self._other_names[name] = other.name if name == other.name.lower() else name
        self._count_shapeless(name, other)

    def _new_shape(self, record: Record) -> ShapeTally:
        self._make_room()
        self.formats.add(record.source)
        call = record.call.changed(**dict.fromkeys(record.call.routine.named(Role.OPERAND)))
        if call.routine.lapack:
            self._other_names[call.name] = call.name.upper() if record.source == "mkl" else call.name
        in_order = record.count == 1 or record.consecutive is not None
        mode = Mode(inner=call.mode.inner, terms=_without_algorithm(call.mode.terms))
        shape = self.shapes[_key(record)] = ShapeTally(call._replace(mode=mode), in_order)
        return shape

    def _details(self, shape: ShapeTally, record: Record) -> None:
        if len(self.notes) < _MOST_NAMES:
            self.notes.update(record.notes)
        shape.note_details(record)

    def _make_room(self) -> None:
        """Past the limit, the cheaper half of the shapes lives on only in the totals of their routines."""
        if len(self.shapes) >= MOST_SHAPES:
            for key in sorted(self.shapes, key=lambda key: self.shapes[key].totals().flops)[: MOST_SHAPES // 2]:
                shape = self.shapes.pop(key)
                self._shapeless.setdefault(shape.call.name, Totals(shape.call.name)).add(shape.totals())
                self._sites_of_shapeless += shape.totals_by_site()
                self.dropped_shapes += 1
            self._sites_of_shapeless = summed(self._sites_of_shapeless)

    @property
    def by_time(self) -> bool:
        """Whether times are known for so much of the work that they, and not flops, say what is costly."""
        total = self.total()
        return bool(total.seconds) and total.timed_flops >= 0.99 * (total.flops - total.inner_flops)

    def ranked(self) -> list[tuple[ShapeTally, Totals]]:
        """The shapes, costliest first."""
        distinguish(self.shapes.values())
        by_time = self.by_time
        pairs = [(shape, shape.totals()) for shape in self.shapes.values()]
        return sorted(pairs, key=lambda pair: _rank(pair[1], by_time), reverse=True)

    def routines(self) -> list[Totals]:
        return self._costliest_first(summed(self._parts()))

    def families(self) -> list[Totals]:
        return self._costliest_first(families(self.shapes.values()))

    def sites(self) -> list[Totals]:
        """Empty if no call has one."""
        parts = (part for shape in self.shapes.values() for part in shape.totals_by_site())
        sites = summed([*parts, *self._sites_of_shapeless])
        return self._costliest_first(sites) if any(site.name != NO_SITE for site in sites) else []

    def _costliest_first(self, rows: Iterable[Totals]) -> list[Totals]:
        by_time = self.by_time
        return sorted(rows, key=lambda totals: _rank(totals, by_time), reverse=True)

    @property
    def program_seconds(self) -> float | None:
        return sum(self.durations) if self.durations else None

    @property
    def share_of_program(self) -> float | None:
        seconds = self.total().seconds
        return seconds / self.program_seconds if seconds is not None and self.program_seconds else None

    def total(self) -> Totals:
        if self._total is None:
            self._total = Totals("total")
            for part in self._parts():
                self._total.add(part)
        return self._total

    def blas_total(self) -> Totals:
        """The calls, flops and bytes of the BLAS alone, and the time of everything."""
        total = Totals("total")
        for part in self._parts():
            if part.name not in self._other_names:
                total.add(part)
        return replace(total, seconds=self.total().seconds)

    def others(self) -> Counter[str]:
        """The LAPACK and FFT calls."""
        names = self._other_names
        return Counter({names[row.name]: row.calls for row in self.routines() if row.name in names})

    def _parts(self) -> list[Totals]:
        """Each has the name of its routine."""
        parts = [shape.totals(shape.call.name) for shape in self.shapes.values()]
        return [*parts, *self._shapeless.values()]


def _among(names: Collection[str], name: str) -> str:
    return name if name in names or len(names) < _MOST_NAMES else "others"


def _key(record: Record) -> Hashable:
    # With beta = 0 the output is not read, so the bytes differ.
    call, mode = record.call, record.call.mode
    terms = mode.terms and _without_algorithm(mode.terms)
    return record.shape or call.shape, call.args.get("beta") == 0, mode.inner, terms


def _without_algorithm(terms: Terms | None) -> Terms | None:
    """None for the usual terms, so that such calls share a row with those of a log that states none."""
    return terms._replace(algorithm=None) if terms and (terms.lowered or terms.fused) else None


def _rank(totals: Totals, by_time: bool) -> tuple[float, ...]:
    return (totals.seconds or 0.0) if by_time else 0.0, totals.flops, totals.bytes, totals.calls
