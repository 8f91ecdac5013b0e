"""Smaller and simpler versions of a call and its data."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from blastrace.backends.case import Case
from blastrace.operands import Array
from blastrace.operands.elements import coordinates
from blastrace.routines import Call, Ref, Role
from blastrace.routines.defaults import completed
from blastrace.routines.sizes import chosen
from blastrace.routines.types import cast

Fails = Callable[[Case], bool]


def shrunk(case: Case, fails: Fails) -> Case:
    """The simplest version found that still fails."""
    routine = case.call.routine
    case = _first_of(case, [case._replace(call=case.call.changed(**dict.fromkeys(routine.operands)))], fails)
    before = None
    while case.call.shape_and_scalars != before:
        before = case.call.shape_and_scalars
        for name in routine.named(Role.BATCH_COUNT, Role.SIZE):
            case = _narrowed(case, name, fails)
        for name in routine.named(Role.INCREMENT, Role.LEADING, Role.STRIDE):
            case = _first_of(case, _tightened(case, name), fails)
    for name in routine.scalars:
        plain = [cast(case.call.precision.of[name], value) for value in (1, 0, 2)]
        if case.call.args[name] not in plain:
            case = _first_of(case, [case._replace(call=case.call.changed(**{name: x})) for x in plain], fails)
    for name in case.inputs or {}:
        case = _first_of(case, _plainer(case, name), fails)
    return case


def _first_of(case: Case, candidates: Iterable[Case], fails: Fails) -> Case:
    return next(filter(fails, candidates), case)


def _narrowed(case: Case, name: str, fails: Fails) -> Case:
    """Cuts ever smaller pieces off either end of a dimension, so that one bad element is kept wherever it lies."""
    piece = case.call.args[name] - 1
    while piece > 0:
        size = case.call.args[name]
        smaller = _first_of(case, (_cropped(case, name, start, size - piece) for start in (0, piece)), fails)
        if smaller is not case:
            piece = min(piece, size - piece - 1)
        elif piece > 1:
            piece = (piece + 1) // 2
        else:
            break
        case = smaller
    return case


def _cropped(case: Case, name: str, start: int, size: int) -> Case:
    old, routine = case.call, case.call.routine
    new = old.changed(**{name: size})
    for step in routine.named(Role.LEADING):
        operand = routine.operands[routine.owner_of(step)]
        new = new.changed(**{step: old.args[step] - operand.least_leading(old.args) + operand.least_leading(new.args)})
    new = _restrided(old, new)
    members = slice(start, start + size) if name == "batch_count" else slice(None)
    places = {key: old.args[key] for key in routine.named(Role.OPERAND)}
    new = new.changed(**{key: refs[members] for key, refs in places.items() if refs and not isinstance(refs, Ref)})
    inputs = {
        key: _cropped_data(old, new, key, name, start, data[members]) for key, data in (case.inputs or {}).items()
    }
    return case._replace(call=new, inputs=inputs)


def _restrided(old: Call, new: Call) -> Call:
    """Keeps the gaps between the members of a batch."""
    for stride in new.routine.named(Role.STRIDE):
        name = new.routine.owner_of(stride)
        gap = max(old.args[stride] - old.layout(name).extent, 0)
        new = new.changed(**{stride: old.args[stride] and new.layout(name).extent + gap})
    return new


def _cropped_data(old: Call, new: Call, operand: str, dimension: str, start: int, data: Array) -> Array:
    described, layout = old.routine.operands[operand], old.layout(operand)
    rows, cols = coordinates(new.layout(operand))
    if chosen(described.rows, old.args) == dimension:
        rows += start
    if chosen(described.cols, old.args) == dimension:
        cols += start
    old_rows, old_cols = coordinates(layout)
    # An element that the old band did not store takes a neighbour's value.
    found = np.searchsorted(old_cols * layout.rows + old_rows, cols * layout.rows + rows)
    return data[:, found.clip(max=layout.stored - 1)]


def _tightened(case: Case, name: str) -> Iterator[Case]:
    call, role = case.call, case.call.routine.roles[name]
    if role is Role.INCREMENT:
        values = [1, 2, -1]
    else:
        least = completed(call.changed(**{name: None}))[0].args[name]
        values = [least, least + 1]
    for value in values:
        if value == call.args[name]:
            return
        changed = call.changed(**{name: value})
        if all(changed.layout(key).stored == call.layout(key).stored for key in call.routine.operands):
            yield case._replace(call=changed if role is Role.STRIDE else _restrided(call, changed))


def _plainer(case: Case, name: str) -> Iterator[Case]:
    """With ones for all of an operand's values, for its finite ones, or with few digits."""
    inputs: Any = case.inputs
    data = inputs[name]
    wide = data.astype(np.complex128 if np.iscomplexobj(data) else np.float64)
    for values in (np.ones_like(wide), np.where(np.isfinite(wide), 1, wide), wide.round(), wide.round(2)):
        yield case._replace(inputs={**inputs, name: values.astype(data.dtype)})
