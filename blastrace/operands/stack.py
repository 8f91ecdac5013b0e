"""Many small calls of one kind, laid out together so that NumPy handles them all at the cost of one."""

import cmath
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

import numpy as np

from blastrace.operands.elements import Array, Memory, Snapshot, gather
from blastrace.routines import Call, Routine
from blastrace.routines.types import Number

Key = TypeVar("Key")


class Stack(NamedTuple):
    """Each call has a row of every buffer, which is laid out as that buffer would be for the call alone."""

    call: Call  # any one of them
    scalars: Mapping[str, Sequence[Number]]  # of each call
    memory: Memory
    seconds: Array  # that each call took; NaN until it has run


def stack_of_one(call: Call, memory: Memory) -> Stack:
    scalars = {name: [call.args[name]] for name in call.routine.scalars}
    return Stack(call, scalars, {number: data.reshape(1, -1) for number, data in memory.items()}, np.full(1, np.nan))


def kind_of(call: Call) -> Hashable:
    """Equal for calls that differ only in their data, and in scalars that are finite and neither 0 nor 1."""
    routine, args = call.routine, call.args
    kind = [call.precision, call.mode.terms, _all_but_scalars(routine)(args), args.get(routine.result or "")]
    for name in routine.scalars:
        value = args[name]
        kind.append(repr(value) if value in (0, 1) or not cmath.isfinite(value) else None)
    return tuple(kind)


@cache
def _all_but_scalars(routine: Routine) -> Callable[[Mapping[str, Any]], Hashable]:
    names = [name for name in routine.params if name not in routine.scalars]
    return itemgetter(*names) if names else lambda args: ()  # of some LAPACK routines only the name is known


def positions_by(keys: Iterable[Key]) -> dict[Key, list[int]]:
    positions = defaultdict(list)
    for position, key in enumerate(keys):
        positions[key].append(position)
    return positions


def joined(snapshots: Sequence[Snapshot], names: Iterable[str] = ()) -> Snapshot:
    """Of calls of one kind, one after another."""
    return {name: np.concatenate([snapshot[name] for snapshot in snapshots]) for name in names or snapshots[0]}


def joined_snapshot(call: Call, memory: Memory, names: Sequence[str]) -> Snapshot:
    """Of a stack's memory."""
    members = len(memory[0]) * call.batch_count  # an empty operand has them too
    return {name: gather(call, name, memory).reshape(members, call.layout(name).stored) for name in names}
