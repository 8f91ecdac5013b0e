"""Adds up a log's calls by shape, by routine and by file, in bounded memory."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from blastrace.formats import Echo, Entry, OtherCall, Record, UnknownCall, Unseen, bench_line
from blastrace.formats.spelling import word
from blastrace.routines import Call, Mode, Role, Terms, validate
from blastrace.routines.defaults import completed
from blastrace.routines.errors import Error

MOST_SHAPES = 50_000
_MOST_NAMES = 1000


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


@dataclass
class ShapeTally:
    """The calls that differ only in scalars and operands. The first stands for them all."""

    logged: Call
    in_order: bool  # whether the log lists its calls one by one
    calls: int = 0
    consecutive: int = 0  # the calls that came right after one of this shape
    timed_calls: int = 0
    timed_seconds: float = 0.0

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
        call = self.call
        routine, args = call.routine, call.args
        types = dict.fromkeys(call.precision.types if routine.type_params else ())
        flags = "".join(word(args[name][:20]) for name in routine.named(Role.FLAG))
        sizes = [f"{name}={args[name]}" for name in routine.named(Role.SIZE)]
        batch = [f"batch={args[name]}" for name in routine.named(Role.BATCH_COUNT)]
        usual = completed(call.changed(**dict.fromkeys(routine.named(Role.LEADING, Role.INCREMENT))))[1]
        steps = [f"{name}={args[name]}" for name, value in usual.items() if args[name] != value]
        inner = ["(inner)"] if call.mode.inner else []
        terms = [f"({term})" for term in (*call.mode.terms.lowered, *call.mode.terms.fused)] if call.mode.terms else []
        return " ".join(filter(None, [call.name, "/".join(types), flags, *sizes, *batch, *steps, *terms, *inner]))

    @property
    def bench(self) -> str:
        return bench_line(self.call) or ""

    def totals(self, name: str = "") -> Totals:
        flops, traffic = self._cost[0] * self.calls, self._cost[1] * self.calls
        if self.logged.mode.inner:
            return Totals(name, self.calls, flops, traffic, inner_calls=self.calls, inner_flops=flops)
        if not self.timed_calls:
            return Totals(name, self.calls, flops, traffic)
        return Totals(name, self.calls, flops, traffic, self.timed_seconds / self.timed_calls * self.calls, flops)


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
                known.calls += shape.calls
                known.consecutive += shape.consecutive
                known.timed_calls += shape.timed_calls
                known.timed_seconds += shape.timed_seconds
        for routine, totals in own._shapeless.items():
            self._shapeless.setdefault(routine, Totals(routine)).add(totals)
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
            shape.timed_calls, shape.timed_seconds = int(time is not None), time or 0.0
        for totals in (*self.logs, *self._shapeless.values()):
            totals.seconds, totals.timed_flops = None, 0.0

    def _count(self, entries: Iterable[Entry]) -> None:
        previous, shapes = None, self.shapes
        for entry in entries:
            if type(entry) is Record:
                shape = shapes.get(_key(entry)) or self._new_shape(entry)
                shape.calls += entry.count
                shape.consecutive += entry.consecutive or 0
                if shape is previous:
                    shape.consecutive += 1
                previous = shape
                if entry.seconds is not None or entry.notes:
                    self._details(shape, entry)
                if (terms := entry.call.mode.terms) and terms.lowered:
                    self.lowered[_among(self.lowered, " and ".join(terms.lowered))] += entry.count
            elif type(entry) is Echo:
                if entry.record.seconds is not None and (known := self.shapes.get(_key(entry.record))):
                    self._details(known, entry.record)
            elif type(entry) is UnknownCall:
                self._count_unknown(entry)
            elif type(entry) is OtherCall:
                self._count_other(entry)
            elif type(entry) is Unseen:
                self.unseen[entry._replace(line=0)] = None

    def _count_unknown(self, unknown: UnknownCall) -> None:
        name = _among(self.unknown, unknown.name)
        self.unknown[name] += unknown.count
        self._count_shapeless(name, unknown)

    def _count_shapeless(self, name: str, entry: UnknownCall | OtherCall) -> None:
        seconds = entry.seconds and entry.seconds * entry.count
        self._shapeless.setdefault(name, Totals(name)).add(Totals(name, entry.count, seconds=seconds))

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
        if record.seconds is not None:
            shape.timed_calls += record.count
            shape.timed_seconds += record.seconds * record.count

    def _make_room(self) -> None:
        """Past the limit, the cheaper half of the shapes lives on only in the totals of their routines."""
        if len(self.shapes) >= MOST_SHAPES:
            for key in sorted(self.shapes, key=lambda key: self.shapes[key].totals().flops)[: MOST_SHAPES // 2]:
                shape = self.shapes.pop(key)
                self._shapeless.setdefault(shape.call.name, Totals(shape.call.name)).add(shape.totals())
                self.dropped_shapes += 1

    @property
    def by_time(self) -> bool:
        """Whether times are known for so much of the work that they, and not flops, say what is costly."""
        total = self.total()
        return bool(total.seconds) and total.timed_flops >= 0.99 * (total.flops - total.inner_flops)

    def ranked(self) -> list[tuple[ShapeTally, Totals]]:
        """The shapes, costliest first."""
        by_time = self.by_time
        pairs = [(shape, shape.totals()) for shape in self.shapes.values()]
        return sorted(pairs, key=lambda pair: _rank(pair[1], by_time), reverse=True)

    def routines(self) -> list[Totals]:
        """Costliest first."""
        sums: dict[str, Totals] = {}
        for part in self._parts():
            sums.setdefault(part.name, Totals(part.name)).add(part)
        by_time = self.by_time
        return sorted(sums.values(), key=lambda totals: _rank(totals, by_time), reverse=True)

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
