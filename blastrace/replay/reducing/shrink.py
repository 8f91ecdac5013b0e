"""Smaller and simpler versions of a call and its data."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from blastrace.backends.case import Case
from blastrace.operands import Array
from blastrace.operands.elements import coordinates
from blastrace.routines import Call, Ref, Role
from blastrace.routines.defaults import completed
from blastrace.routines.sizes import chosen, size_of
from blastrace.routines.types import cast, is_integer

Fails = Callable[[Case], bool]

_SCALES = (2, 8, 32, 128, 512, 2048, 8192)


def is_large(call: Call) -> bool:
    """Whether it takes long to judge, or its data to write."""
    return call.traffic > 2**26 or call.flops > 2e10


def is_quick(call: Call) -> bool:
    """Whether it can be run a thousand times."""
    return call.traffic < 2**21 and call.flops < 2e8


def scaled_down(case: Case, names: Iterable[str] = ()) -> Iterator[Case]:
    """Far smaller versions, the smallest first. Sizes keep their remainders, by which kernels choose their paths."""
    sizes = {name: case.call.args[name] for name in names or case.call.routine.named(Role.BATCH_COUNT, Role.SIZE)}
    for scale in _SCALES:
        smaller = case
        for name, size in sizes.items():
            if size >= 3 * scale:
                smaller = _cropped(smaller, name, 0, scale + size % scale)
        if smaller is not case:
            yield smaller


def with_ones(case: Case) -> Case:
    """Or, if it is large, with data that is made up where it runs."""
    if is_large(case.call):
        return case._replace(inputs=None)
    inputs = case.inputs or {}
    return case._replace(inputs={**inputs, **{name: np.ones_like(inputs[name]) for name in _numbers(case)}})


def _numbers(case: Case) -> list[str]:
    """The inputs that may hold any values. Pivots may not."""
    call = case.call
    return [name for name in case.inputs or {} if not (call.routine.lapack and is_integer(call.precision.of[name]))]


def shrunk(case: Case, fails: Fails) -> Case:
    """The simplest version found that still fails."""
    routine = case.call.routine
    case = _first_of(case, scaled_down(case), fails)
    case = _first_of(case, [case._replace(call=case.call.changed(**dict.fromkeys(routine.operands)))], fails)
    for name in routine.named(Role.BATCH_COUNT, Role.SIZE):
        case = _first_of(case, scaled_down(case, [name]), fails)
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
    for name in _numbers(case):
        case = _first_of(case, _plainer(case, name), fails)
    return case


def _first_of(case: Case, candidates: Iterable[Case], fails: Fails) -> Case:
    return next(filter(fails, candidates), case)


def _narrowed(case: Case, name: str, fails: Fails) -> Case:
    """Cuts ever smaller pieces off either end of a dimension, so that one bad element is kept wherever it lies."""
    piece = case.call.args[name] - 1
    ends = 2 if any((data != data.flat[:1]).any() for data in (case.inputs or {}).values()) else 1
    while piece > 0:
        size = case.call.args[name]
        smaller = _first_of(case, (_cropped(case, name, start, size - piece) for start in (0, piece)[:ends]), fails)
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
    new = _within_limits(old.changed(**{name: size}))
    for step in routine.named(Role.LEADING):
        operand = routine.operands[routine.owner_of(step)]
        padding = old.args[step] - max(operand.least_leading(old.args), routine.lapack)
        new = new.changed(**{step: max(operand.least_leading(new.args), routine.lapack) + padding})
    new = _restrided(old, new)
    members = slice(start, start + size) if name == "batch_count" else slice(None)
    places = {key: old.args[key] for key in routine.named(Role.OPERAND)}
    new = new.changed(**{key: refs[members] for key, refs in places.items() if refs and not isinstance(refs, Ref)})
    given = {key: data for key, data in (case.inputs or {}).items() if not routine.lapack or old.reads(key)}
    inputs = {key: _cropped_data(old, new, key, name, start, data[members]) for key, data in given.items()}
    for key in inputs.keys() - _numbers(case):
        if inputs[key].size < given[key].size:
            inputs[key] = _cropped_pivots(given[key][0], start, size)[None]
    return case._replace(call=new, inputs=inputs or None)


def _within_limits(call: Call) -> Call:
    """Counts and indexes follow the sizes that they must not exceed."""
    for name, parameter in call.routine.parameters.items():
        if parameter.highest is not None:
            call = call.changed(**{name: min(call.args[name], size_of(parameter.highest, call.args))})
    return call


def _cropped_pivots(pivots: Array, start: int, size: int) -> Array:
    """A row whose pivot is cut off becomes its own. Two negative pivots mark a block, which stays only if whole."""
    own, moved = np.arange(1, len(pivots) + 1) - start, abs(pivots) - start
    is_kept = (own >= 1) & (own <= size) & (moved >= 1) & (moved <= size)
    negative = np.flatnonzero(pivots < 0)
    blocks = negative[: len(negative) // 2 * 2].reshape(-1, 2)
    is_kept[blocks] = is_kept[blocks].all(axis=1, keepdims=True)
    return (np.sign(pivots) * np.where(is_kept, moved, np.sign(pivots) * own))[start : start + size].astype(
        pivots.dtype
    )


def _restrided(old: Call, new: Call) -> Call:
    """Keeps the gaps between the members of a batch."""
    for stride in new.routine.named(Role.STRIDE):
        name = new.routine.owner_of(stride)
        gap = max(old.args[stride] - old.layout(name).extent, 0)
        new = new.changed(**{stride: old.args[stride] and new.layout(name).extent + gap})
    return new


def _cropped_data(old: Call, new: Call, operand: str, dimension: str, start: int, data: Array) -> Array:
    described, layout, kept = old.routine.operands[operand], old.layout(operand), new.layout(operand)
    top, left = (start if chosen(size, old.args) == dimension else 0 for size in (described.rows, described.cols))
    if layout.full and kept.full:
        columns = data.reshape(len(data), layout.cols, layout.rows)
        return columns[:, left : left + kept.cols, top : top + kept.rows].reshape(len(data), kept.stored)
    rows, cols = coordinates(kept)
    first_rows = np.maximum(np.arange(layout.cols) - layout.above, 0)
    heights = np.maximum(np.minimum(np.arange(layout.cols) + layout.below + 1, layout.rows) - first_rows, 0)
    # An element that the old band did not store takes a neighbour's value.
    found = (np.cumsum(heights) - heights - first_rows)[cols + left] + rows + top
    return data[:, found.clip(0, layout.stored - 1)]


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
    """With ones for all of an operand's values, for its finite ones, with small integers, or with few digits."""
    inputs: Any = case.inputs
    data = inputs[name]
    wide = data.astype(np.complex128 if np.iscomplexobj(data) else np.float64)
    counted = 1 + np.arange(wide.size).reshape(wide.shape) % 7
    for values in (np.ones_like(wide), np.where(np.isfinite(wide), 1, wide), counted, wide.round(), wide.round(2)):
        if np.array_equal(values, wide, equal_nan=True) and np.isfinite(wide).all():
            return
        yield case._replace(inputs={**inputs, name: values.astype(data.dtype)})
