"""What needs several entries: a call counts once where several layers have logged it, and a math mode lasts."""

from collections.abc import Iterable, Iterator

from blastrace.formats.bench_options import with_math_mode
from blastrace.formats.entries import Auxiliary, BadLine, Echo, Entry, MathMode, Record, UnknownCall, Unseen
from blastrace.formats.quirks import options, quirks
from blastrace.formats.write.lines import flag_of

_LAYERS = {"trace": 0, "bench": 1, "events": 2, "profile": 3}
_ONE_HANDLE = "a rocBLAS trace names no handles, so a math mode is taken to hold for all of a process's later calls"
_MOST_SHAPES = 100_000  # past this, each new shape takes the place of the last one


def once(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Each trace line is held back until the next entry is known, which may be its bench line."""
    tallies = _Tallies()
    noted: set[tuple[str, str]] = set()
    precisions: dict[str, str] = {}  # that each rank has set last
    held: Record | None = None
    for entry in entries:
        if held is not None:
            if type(entry) is Record and entry.source == "bench":
                held, entry = _reconciled(held, entry)
            if tally := tallies.only_traced.get(held.shape):  # the usual case, quickly
                tally[0] += held.count
                yield held
            else:
                yield tallies.fresh(held)
            held = None
        if type(entry) is Record and entry.source == "trace":
            held = _in_math_mode(entry, precisions[entry.rank]) if precisions and entry.rank in precisions else entry
        elif type(entry) is MathMode:
            precisions[entry.rank] = entry.precision
            yield Auxiliary("rocblas_set_math_mode", entry.line)
        elif not isinstance(entry, Unseen):
            yield tallies.fresh(entry) if isinstance(entry, Record | UnknownCall) else entry
        elif (entry.kind, entry.text) not in noted:
            noted.add((entry.kind, entry.text))
            yield entry
    if held is not None:
        yield tallies.fresh(held)


def _in_math_mode(record: Record, precision: str) -> Record:
    call = with_math_mode(record.call, precision)
    lowered = call.mode.terms and call.mode.terms.lowered
    return record._replace(call=call, notes=(*record.notes, _ONE_HANDLE) if lowered else record.notes)


class _Tallies:
    """A shape has as many calls as the layer that has logged most of them, so threads may interleave their lines."""

    def __init__(self) -> None:
        self._by_shape: dict[str, list[int]] = {}
        self.only_traced: dict[str, list[int]] = {}

    def fresh(self, entry: Record | UnknownCall) -> Entry:
        """The entry, less the calls that another layer has given already."""
        layer = _LAYERS.get(entry.source)
        by_hand = isinstance(entry, Record) and entry.defaulted and entry.source != "trace"
        if layer is None or by_hand:
            return entry
        shape = entry.shape if isinstance(entry, Record) else entry.name.removesuffix("_64")
        tally = self._by_shape.get(shape)
        if tally is None:
            if len(self._by_shape) >= _MOST_SHAPES:
                self.only_traced.pop(self._by_shape.popitem()[0], None)
            tally = self._by_shape[shape] = self.only_traced[shape] = [0] * len(_LAYERS)
        if layer:
            self.only_traced.pop(shape, None)
        before = max(tally)
        tally[layer] += entry.count
        count = tally[layer] - before
        if count > 0:
            return entry if count == entry.count else entry._replace(count=count)
        return Echo(entry, entry.line) if isinstance(entry, Record) else Auxiliary(entry.name, entry.line)


def _reconciled(trace: Record, bench: Record) -> tuple[Record, Entry]:
    """One call's two lines differ where rocBLAS leaves a field out of one, or where the bench line is cut."""
    if bench.shape == trace.shape and not bench.defaulted:
        return trace, bench
    traced, benched = trace.call, bench.call
    traced_name, benched_name = (call.routine.name.replace("dotc", "dot") for call in (traced, benched))
    if not traced_name.startswith(benched_name):
        return trace, bench
    flags = options(benched.routine)
    unsure = {*benched.routine.scalars, *bench.defaulted, quirks(traced.routine).misbenched if trace.defaulted else ""}
    given = [name for name in flags if name not in unsure and benched.args[name] is not None]
    differing = [name for name in given if traced.args.get(name) not in (None, benched.args[name])]
    # A cut may take the last digits of the last value, and the flags after it.
    shortened = [name for name in given[-1:] if str(traced.args.get(name)).startswith(str(benched.args[name]))]
    lost = differing or [name for name in flags if name in bench.defaulted]
    if lost and differing in ([], shortened):
        reason = f"the bench line is cut off at {flag_of(flags[lost[0]])}: its trace line has more"
        return trace, BadLine(bench.line, reason)
    if differing or traced_name != benched_name or traced.precision.types != benched.precision.types:
        return trace, bench
    call = traced.changed(**{name: benched.args[name] for name in given if traced.args[name] is None})
    trace = trace._replace(call=call, shape=call.shape)
    return trace, bench._replace(call=call, shape=trace.shape)
