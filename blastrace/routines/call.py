"""The call: the one value that is logged, read, run, judged and compared."""

from collections.abc import Hashable, Mapping
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, NamedTuple

from blastrace.routines import fusing
from blastrace.routines.layout import Layout
from blastrace.routines.parameters import Role
from blastrace.routines.precision import Precision
from blastrace.routines.routine import Routine
from blastrace.routines.terms import Terms
from blastrace.routines.types import TYPES, is_complex


class Ref(NamedTuple):
    """Where an operand lies: a buffer's number, and an offset in the operand's own elements."""

    buffer: int
    offset: int = 0

    def __str__(self) -> str:
        return f"b{self.buffer}+{self.offset}" if self.offset else f"b{self.buffer}"


class Mode(NamedTuple):
    """The circumstances of a call, such as its handle's state. Only its terms can change the right result."""

    atomics: bool = False
    ilp64: bool = False
    device_pointers: bool = False
    inner: bool = False  # whether LAPACK made it, to carry out another call
    terms: Terms | None = None  # None where the log does not say, or the library has no such choices


class Call(NamedTuple):
    """A routine, its types and its arguments. It may be invalid, since calls are logged before they are checked.

    `args` has every parameter, by lower-case name. Flags are upper-case letters, and scalars are numbers already
    cast to their type. An operand is a Ref. A `_batched` operand is a tuple of Refs, or a single Ref for members
    that follow one another. Anything that a log does not hold is None. A result is there only in a call to be run.
    """

    routine: Routine
    precision: Precision
    args: Mapping[str, Any]
    mode: Mode = Mode()

    @property
    def name(self) -> str:
        return self.precision.name

    @property
    def batch_count(self) -> int:
        count = self.args.get("batch_count")
        return 1 if count is None else max(int(count), 0)

    @property
    def empty(self) -> bool:
        """Whether it touches nothing but its result. A zero k is not empty: C is still scaled."""
        return any(self.args[name] <= 0 for name in self.routine.emptying_params)

    @property
    def does_nothing(self) -> bool:
        return self.batch_count == 0 or (self.empty and not self.routine.result)

    @property
    def afterwards(self) -> "Call":
        """With the layouts that its operands have once it has run."""
        return self._replace(routine=self.routine.afterwards)

    @property
    def flops(self) -> float:
        """Of the whole batch, a complex operation counted as four. Zero where a size is unknown."""
        sizes = [self.args[name] for name in self.routine.named(Role.SIZE)]
        if None in sizes or min(sizes, default=0) < 0:
            return 0.0
        weight = 4 if is_complex(self.precision.compute) else 1
        return float(weight * self.batch_count * self.routine.flops(SimpleNamespace(**self.args)))

    @property
    def traffic(self) -> int:
        """The fewest bytes that it reads and writes. Like all that follows, this needs its integers known."""
        afterwards = self.afterwards
        return self.batch_count * sum(
            self.element_size(name)
            * (self.layout(name).stored * self.reads(name) + afterwards.layout(name).stored * operand.writes)
            for name, operand in self.routine.operands.items()
        )

    def changed(self, **args: Any) -> "Call":
        return self._replace(args={**self.args, **args})

    def on_terms(self, terms: Terms | None) -> "Call":
        """Fused steps add operands, and so give it another routine."""
        call = self._replace(mode=self.mode._replace(terms=terms))
        routine = fusing.on_terms(self.routine, self.precision.types, terms)
        if routine is self.routine:
            return call
        args = {name: value for name, value in self.args.items() if name in (*routine.params, *routine.operands)}
        return call._replace(routine=routine, precision=routine.precision(self.precision.types), args=args)  # type: ignore[arg-type]

    @property
    def unmodelled(self) -> str | None:
        """A fused step that its routine leaves out, so that its true result is unknown."""
        return fusing.unmodelled(self.routine, self.precision.types, self.mode.terms)

    def element_size(self, name: str) -> int:
        # Types that only logs know, such as fp4, count as a byte wide.
        known = TYPES.get(self.precision.of[name])
        return known.size if known else 1

    def reads(self, name: str) -> bool:
        operand = self.routine.operands[name]
        return operand.reads and (operand.factor is None or self.args[operand.factor] != 0)

    def layout(self, name: str) -> Layout:
        """Of one member of the batch."""
        return _layout(self.routine, name, *map(self.args.get, self.routine.shape_params))

    def stride(self, name: str) -> int:
        """The elements from one member to the next, unless the operand is a tuple of Refs."""
        if self.routine.batching == "single":
            return 0
        stride = self.args.get(f"stride_{name}")
        return self.extent(name) if stride is None else int(stride)

    def extent(self, name: str) -> int:
        """The fewest elements that one member's array can have."""
        _, *others = self.routine.operands[name].areas
        return max([self.layout(name).extent, *(area.layout(self.args).extent for area in others)])

    def span(self, name: str) -> range:
        """The elements that the whole batch may touch, counted from the operand's Ref."""
        extent = self.extent(name)
        if extent == 0 or self.batch_count == 0:
            return range(0)
        last = self.stride(name) * (self.batch_count - 1)
        return range(min(last, 0), max(last, 0) + extent)

    def member(self, name: str, index: int) -> Ref:
        """Where the operand of one problem in the batch lies."""
        ref = self.args[name]
        if isinstance(ref, Ref):
            return Ref(ref.buffer, ref.offset + index * self.stride(name))
        return Ref(*ref[index])

    @property
    def shape(self) -> str:
        """Equal for calls that differ only in their scalars, the places of their operands and the handle's mode."""
        return ",".join([self.name, *[str(self.args[name]) for name in self.routine.shape_params]])

    @property
    def shape_and_scalars(self) -> Hashable:
        """Equal for calls that repeat one another, wherever their operands lie."""
        scalars = [repr(self.args[name]) for name in self.routine.scalars]  # repr, since NaN != NaN
        return self.shape, self.mode.terms, *scalars


@lru_cache(maxsize=1024, typed=True)  # running and judging one call asks for a layout some fifty times
def _layout(routine: Routine, name: str, *shape: Any) -> Layout:
    args, operand = dict(zip(routine.shape_params, shape, strict=True)), routine.operands[name]
    is_empty = any(args[size] <= 0 for size in routine.emptying_params) and not operand.returned
    return operand.layout(args)._replace(rows=0, cols=0) if is_empty else operand.layout(args)


def refs_of(place: Ref | tuple[Ref, ...] | None) -> tuple[Ref, ...]:
    """The Refs that an operand argument names."""
    if place is None:
        return ()
    return (place,) if isinstance(place, Ref) else place
