"""The sizes at which libraries change course: each small one, then long and skinny shapes."""

import itertools
import random
from collections.abc import Iterator, Sequence

from blastrace.routines import Call, Role, Routine

Sizes = dict[str, int]

TINY = range(1, 9)  # these often have a kernel each
SMALL = (*range(1, 34), 47, 63, 64, 65)  # every remainder of a tile of 32
_LONGEST_SHORT = 72
_BLOCK = 64  # most block sizes are multiples of it


def dimensions(routine: Routine) -> list[str]:
    """Its sizes, but for the widths of a band."""
    widths = {name for operand in routine.operands.values() for name in operand.diagonals}
    return [name for name in routine.named(Role.SIZE) if name not in widths]


def tiny(names: Sequence[str], turn: int) -> Iterator[Sizes]:
    """Every pair of the first two sizes. As many turns as there are tiny sizes give every triple."""
    for pair in itertools.product(TINY, repeat=2):
        third = TINY[(sum(pair) + turn) % len(TINY)]
        yield dict(zip(names, (*pair, third), strict=False))


def small(names: Sequence[str], draw: random.Random) -> Iterator[Sizes]:
    """Every small size once in each dimension, paired at random."""
    for sizes in zip(*(draw.sample(SMALL, len(SMALL)) for _ in names), strict=True):
        yield dict(zip(names, sizes, strict=True))


def long_choices(names: Sequence[str]) -> list[tuple[str, ...]]:
    """Each way to pick the dimensions that are long."""
    return [chosen for count in range(len(names)) for chosen in itertools.combinations(names, count + 1)]


def stretched(call: Call, long: Sequence[str], elements: int, draw: random.Random) -> Sizes:
    """The call's sizes, with the `long` ones such that its largest operand has nearly that many elements."""
    sizes = {name: call.args[name] for name in call.routine.named(Role.SIZE)}
    sizes |= {name: _short(draw) for name in dimensions(call.routine)}
    sizes |= {name: round(elements * draw.uniform(0.7, 1)) for name in long}
    while _largest_operand(call.changed(**sizes)) > elements and min(sizes[name] for name in long) > _LONGEST_SHORT:
        sizes |= {name: round(sizes[name] * 0.8) for name in long}
    return sizes | {name: _near_a_block_edge(sizes[name], draw) for name in long if draw.random() < 0.4}


def _short(draw: random.Random) -> int:
    return draw.choice(TINY) if draw.random() < 0.4 else draw.randint(TINY.stop, _LONGEST_SHORT)


def _near_a_block_edge(size: int, draw: random.Random) -> int:
    """A multiple of a power of two that is a quarter to a half of the size, or one beside it."""
    block = max(2 ** (size.bit_length() - 2), _BLOCK)
    return max(size // block, 1) * block + draw.choice((-1, 0, 1))


def _largest_operand(call: Call) -> int:
    return max(call.layout(name).stored for name in call.routine.operands)
