"""Counts a call once where several layers have logged it to one file."""

from collections.abc import Iterable, Iterator

from blastrace.formats.entries import BadLine, Echo, Entry, Record, UnknownCall, shape_key
from blastrace.formats.quirks import options, quirks
from blastrace.formats.writers import flag_of

_LAYERS = {"trace": 0, "bench": 1, "events": 2, "profile": 3}
_MOST_SHAPES = 100_000  # past this, only a trace line and the bench line right after it are known for twins


def once(entries: Iterable[Entry]) -> Iterator[Entry]:
    """A shape has as many calls as the layer that has logged most of them, so threads may interleave their lines."""
    tallies: dict[str, list[int]] = {}
    last_layer, last_shape = -1, ""
    for entry in _paired(entries):
        if type(entry) is Record:
            shape, by_hand = entry.shape, entry.defaulted and entry.source != "trace"
        elif type(entry) is UnknownCall:
            shape, by_hand = entry.name.removesuffix("_64"), False
        else:
            yield entry
            continue
        layer, count = _LAYERS.get(entry.source), entry.count
        if layer is None or by_hand:
            yield entry
            continue
        tally = tallies.get(shape)
        if tally is None:
            tally = [count * ((last_layer, last_shape, layer) == (0, shape, 1)), 0, 0, 0]
            if len(tallies) < _MOST_SHAPES:
                tallies[shape] = tally
        last_layer, last_shape = layer, shape
        before = max(tally)
        tally[layer] += count
        fresh = tally[layer] - before
        if fresh == count:
            yield entry
        elif fresh > 0:
            yield entry._replace(count=fresh)
        elif type(entry) is Record:
            yield Echo(entry, entry.line)


def _paired(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Holds each bench line against the trace line right before it."""
    held: Record | None = None
    for entry in entries:
        if held is not None:
            if type(entry) is Record and entry.source == "bench" and (entry.shape != held.shape or entry.defaulted):
                held, entry = _reconciled(held, entry)
            yield held
            held = None
        if type(entry) is Record and entry.source == "trace":
            held = entry
        else:
            yield entry
    if held is not None:
        yield held


def _reconciled(trace: Record, bench: Record) -> tuple[Record, Entry]:
    """Twins differ where rocBLAS leaves a field out of one of them, or where the bench line is cut."""
    traced, benched = trace.call, bench.call
    names = traced.routine.name.replace("dotc", "dot"), benched.routine.name.replace("dotc", "dot")
    if not names[0].startswith(names[1]):
        return trace, bench
    fixed = [name for name in options(benched.routine) if name not in benched.routine.scalars]
    unsure = {*bench.defaulted, quirks(traced.routine).misbenched if trace.defaulted else ""}
    given = [name for name in fixed if name not in unsure and benched.args[name] is not None]
    differing = [name for name in given if traced.args.get(name) not in (None, benched.args[name])]
    last_is_cut = differing == given[-1:] and all(
        str(traced.args[name]).startswith(str(benched.args[name])) for name in differing
    )
    if (bench.defaulted and (not differing or last_is_cut)) or (differing and last_is_cut):
        name = differing[0] if differing else next(name for name in options(benched.routine) if name in bench.defaulted)
        flag = flag_of(options(benched.routine)[name])
        return trace, BadLine(bench.line, f"the bench line is cut off at {flag}: its trace line has more")
    if differing or names[0] != names[1] or traced.precision.types != benched.precision.types:
        return trace, bench
    call = traced.changed(**{name: benched.args[name] for name in given if traced.args[name] is None})
    trace = trace._replace(call=call, shape=shape_key(call))
    return trace, bench._replace(call=call, shape=trace.shape)
