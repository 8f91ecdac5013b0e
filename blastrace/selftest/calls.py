"""Chooses the calls that follow the short sweep, for one routine and precision."""

import itertools
import random
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from blastrace.routines import Call, Precision, Routine
from blastrace.routines.types import is_complex, is_integer
from blastrace.selftest import sizes
from blastrace.selftest.sizes import TINY, Sizes
from blastrace.verify.sweep import flag_choices, make_call

Item = TypeVar("Item")
Flags = dict[str, Any]

_SCALARS = (1, -1, 2, 0.75 - 1.5j, -1.25 + 0.5j)
# The elements of the largest operand. Libraries keep to one thread for some vectors of up to a million.
_MIDDLING, _LARGE, _LARGE_VECTORS = range(2**7, 2**15), range(2**16, 2**19), range(2**14, 3 * 2**19)


class Effort(NamedTuple):
    """How many calls a precision gets."""

    passes: int  # over the small sizes, at most
    middling: int
    large: int
    every_shape: bool = False  # every tiny shape, and every kind of long one under every combination of flags


# Libraries write the routines on general matrices by hand for each processor, and build the others on them.
_BASIC, _DERIVED = Effort(18, 24, 6, every_shape=True), Effort(4, 12, 3)
# A device has few kernels, each for all sizes.
_BASIC_ON_DEVICE, _DERIVED_ON_DEVICE = Effort(4, 14, 4), Effort(1, 4, 1)


def dealt(items: Sequence[Item], draw: random.Random) -> Iterator[Item]:
    """All of them, again and again, each time in a new order so that no two such series keep in step."""
    while True:
        yield from draw.sample(items, len(items))


class Chooser:
    """A *plain* call is the usual kind, for which libraries have shortcuts: no gaps, and scalars of 1 or 0."""

    def __init__(self, routine: Routine, precision: Precision, on_cpu: bool) -> None:
        self._routine, self._precision = routine, precision
        self._draw = random.Random(f"{precision.name} {precision.types}")
        self._names = sizes.dimensions(routine)
        self._flags = flag_choices(routine, precision)
        if not is_complex(precision.compute):
            self._flags = [flags for flags in self._flags if "C" not in flags.values()]  # it is the same as T
        is_general = all(each.structure == "general" and not each.diagonals for each in routine.operands.values())
        if is_general and routine.has_matrix and (precision.netlib or routine.type_params):
            self._effort = _BASIC if on_cpu else _BASIC_ON_DEVICE
        else:
            self._effort = _DERIVED if on_cpu else _DERIVED_ON_DEVICE

    def tiny(self) -> Iterator[Call]:
        turns = max(len(self._flags), len(TINY) if len(self._names) > 2 else 0) if self._effort.every_shape else 0
        for turn, flags in zip(range(turns), itertools.cycle(self._flags)):
            yield from (self._call(flags, shape, plain=True) for shape in sizes.tiny(self._names, turn))

    def small(self) -> Iterator[Call]:
        """Each combination of flags gets every size, plain and not. Where those are too many, they share the sizes."""
        styles = list(itertools.product(self._flags, (True, False)))
        # Kernels have a case for each pair of remainders, which takes more passes to meet.
        wanted = len(styles) * (4 if self._effort.every_shape else 1)
        passes, shared = min(wanted, self._effort.passes), dealt(styles, self._draw)
        for style in itertools.islice(itertools.cycle(styles), passes):
            for shape in sizes.small(self._names, self._draw):
                flags, plain = style if passes >= len(styles) else next(shared)
                yield self._call(flags, shape, plain)

    def middling(self) -> Iterator[Call]:
        return self._long(_MIDDLING, self._effort.middling)

    def large(self) -> Iterator[Call]:
        return self._long(_LARGE_VECTORS if self._routine.elementwise else _LARGE, self._effort.large)

    def _long(self, elements: range, fewest: int) -> Iterator[Call]:
        """Each is larger than the last."""
        choices = list(itertools.product(self._flags, sizes.long_choices(self._names)))
        count = max(len(choices), fewest) if self._effort.every_shape else fewest
        styles = zip(dealt(choices, self._draw), dealt((True, False), self._draw), strict=True)
        for step, ((flags, long), plain) in enumerate(itertools.islice(styles, count), 1):
            most = round(elements.start * (elements.stop / elements.start) ** (step / count))
            model = make_call(self._routine, self._precision, self._draw, **flags)
            yield self._call(flags, sizes.stretched(model, long, most, self._draw), plain, busy=True)

    def _call(self, flags: Flags, shape: Sizes, plain: bool, busy: bool = False) -> Call:
        """If `busy`, the first scalar is not 0, which would waste a costly call."""
        fixed: dict[str, Any] = {**flags, **shape}
        for position, name in enumerate(self._routine.scalars):
            if plain and self._routine.has_matrix:  # on vectors, 1 may leave nothing to do
                fixed[name] = self._draw.choice((0, 1)) if position else 1
            else:
                fixed[name] = self._scalar(name, chance_of_zero=0.25 if position else 0 if busy or plain else 0.08)
        tight = plain or self._draw.random() < 0.2
        return make_call(self._routine, self._precision, self._draw, tight=tight, **fixed)

    def _scalar(self, name: str, chance_of_zero: float) -> complex:
        type_name = self._precision.of[name]
        if self._draw.random() < chance_of_zero:
            return 0
        if is_integer(type_name):
            return self._draw.choice((1, -1, 2))
        return self._draw.choice((*_SCALARS, 0.5j) if is_complex(type_name) else _SCALARS)
