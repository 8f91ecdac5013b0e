"""Groups shapes that differ in one size, as when a sequence grows or a last batch is short."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

from blastrace.formats.display import label_of
from blastrace.report.shapes import ShapeTally
from blastrace.report.totals import Totals
from blastrace.routines import Call, Role
from blastrace.routines.defaults import completed

_FEWEST_VALUES = 3


def families(shapes: Iterable[ShapeTally]) -> Iterator[Totals]:
    """A shape counts once, in the largest family that it fits. Steps do not count, since they follow the sizes."""
    candidates: dict[tuple[str, Hashable], list[ShapeTally]] = defaultdict(list)
    for shape in shapes:
        call = shape.call
        sizes = call.routine.named(Role.SIZE, Role.BATCH_COUNT)
        for varying in sizes:
            fixed = [call.args[name] for name in (*call.routine.named(Role.FLAG), *sizes) if name != varying]
            candidates[varying, (call.name, call.precision.types, *shape.remarks, *fixed)].append(shape)
    taken: set[int] = set()
    for (varying, _), members in sorted(candidates.items(), key=lambda item: len(item[1]), reverse=True):
        free = [shape for shape in members if id(shape) not in taken]
        values = {shape.call.args[varying] for shape in free}
        if len(values) >= _FEWEST_VALUES:
            taken.update(map(id, free))
            label = _label(free[0].call, varying, f"{min(values)}..{max(values)}")
            totals = Totals(" ".join([label, *free[0].remarks, f"({len(free):,} shapes)"]))
            for shape in free:
                totals.add(shape.totals())
            yield totals


def _label(call: Call, varying: str, span: str) -> str:
    tight = completed(call.changed(**dict.fromkeys(call.routine.named(Role.LEADING, Role.INCREMENT))))[0]
    shown = varying if varying in call.routine.named(Role.SIZE) else "batch"
    return label_of(tight).replace(f" {shown}={call.args[varying]}", f" {shown}={span}", 1)
