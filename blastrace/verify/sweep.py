"""Calls that try a routine's flags, edges and tile boundaries, made from its description."""

import itertools
import random
from collections.abc import Iterator, Mapping
from typing import Any

from blastrace.routines import Call, Precision, Ref, Role, Routine
from blastrace.routines.types import cast, is_integer
from blastrace.routines.validate import allowed_letters

_SIZES = (1, 2, 3, 5, 7, 8, 15, 16, 17, 31, 33, 63, 64, 65, 100, 127, 129)
_LARGE = {1: (70001, 65536), 2: (523, 512), 3: (277, 256)}  # by the depth of a routine's loops: awkward, then round
_SCALARS = (0.75 - 1.5j, -1.25 + 0.5j, -1, 1, 1, 0)
_FEWEST_CALLS = {"single": 8, "batched": 2, "strided_batched": 3}


def make_call(
    routine: Routine, precision: Precision, draw: random.Random, *, tight: bool = False, **fixed: Any
) -> Call:
    """A valid call whose arguments, but for `fixed`, are drawn. If `tight`, it has no padding and unit increments."""
    args: dict[str, Any] = dict.fromkeys(routine.params) | dict(zip(routine.type_params, precision.types, strict=False))
    call = Call(routine, precision, args)
    # Leading dimensions follow from sizes, and strides from both.
    late = {Role.LEADING: 1, Role.STRIDE: 2}
    for name in sorted(routine.params, key=lambda name: late.get(routine.roles[name], 0)):
        args[name] = fixed[name] if name in fixed else _drawn(call, name, draw, tight)
        if name in routine.scalars:
            args[name] = cast(precision.of[name], args[name])
    return call


def _drawn(call: Call, name: str, draw: random.Random, tight: bool) -> Any:
    match call.routine.roles[name]:
        case Role.FLAG:
            return draw.choice(allowed_letters(call, name))
        case Role.SIZE:
            is_band_width = any(name in operand.diagonals for operand in call.routine.operands.values())
            return draw.choice((0, 1, 2, 5, 40) if is_band_width else _SIZES)
        case Role.SCALAR:
            return draw.choice((2, -3, 1, 0) if is_integer(call.precision.of[name]) else _SCALARS)
        case Role.INCREMENT:
            # Libraries and Netlib's own versions disagree on a lone vector with a negative increment.
            lone = len(call.routine.named(Role.INCREMENT)) == 1 and call.routine.elementwise
            return 1 if tight else draw.choice((1, 1, 2, 3) if lone else (1, 1, 2, -1, -3))
        case Role.LEADING:
            least = max(call.routine.operands[call.routine.owner_of(name)].least_leading(call.args), 1)
            return least + (0 if tight else draw.choice((0, 1, 5)))
        case Role.STRIDE:
            return call.layout(call.routine.owner_of(name)).extent + (0 if tight else draw.choice((0, 3)))
        case Role.BATCH_COUNT:
            # Data is seeded by the sizes, so a routine that has none meets varied data only in a long batch.
            return draw.choice((2, 3) if call.routine.named(Role.SIZE) else (60, 61))
        case Role.OPTION:
            return 0
    return call.args[name]


def flag_choices(routine: Routine, precision: Precision) -> list[dict[str, Any]]:
    """Every combination of its flags."""
    blank, flags = Call(routine, precision, {}), routine.named(Role.FLAG)
    combinations = itertools.product(*(allowed_letters(blank, flag) for flag in flags))
    return [dict(zip(flags, letters, strict=True)) for letters in combinations]


def sweep(routine: Routine, precision: Precision, seed: int = 0) -> Iterator[Call]:
    """Unbatched routines get every combination of flags, and large, empty and in-place calls too."""
    draw = random.Random(f"{precision.name} {precision.types} {seed}")
    choices = flag_choices(routine, precision)
    busy: dict[str, Any] = dict(zip(routine.scalars, (2 - 1j, -1.5 + 0.5j), strict=False))
    count = max(_FEWEST_CALLS[routine.batching], len(choices) if routine.batching == "single" else 0)
    draw.shuffle(choices)
    for letters in itertools.islice(itertools.cycle(choices), count):
        yield make_call(routine, precision, draw, **letters, **busy)
    yield _scattered(make_call(routine, precision, draw), draw)
    if routine.batching != "single":
        return
    sizes = routine.named(Role.SIZE)
    depth = 1 if routine.elementwise else 3 if routine.compute_bound else 2
    for size, tight in zip(_LARGE[depth], (False, True), strict=True):
        yield make_call(routine, precision, draw, tight=tight, **dict.fromkeys(sizes[:depth], size), **busy)
    for name, value in [*itertools.product(sizes, [0]), *itertools.product(routine.scalars, (0, 1))]:
        yield make_call(routine, precision, draw, tight=False, **busy | {name: value})
    for output, operand in routine.operands.items():
        for name in operand.may_be:
            yield _in_place(
                make_call(routine, precision, draw, tight=True, **_untransposed(routine, name), **busy), output, name
            )


def _untransposed(routine: Routine, name: str) -> Mapping[str, str]:
    flag = routine.operands[name].transposed_by
    return {flag: "N"} if flag else {}


def _in_place(call: Call, output: str, name: str) -> Call:
    return call.changed(**{output: Ref(0), name: Ref(0)})


def _scattered(call: Call, draw: random.Random) -> Call:
    """With operands at odd offsets, and the members of a `_batched` operand in buffers of their own."""
    numbers = itertools.count()
    members = call.batch_count if call.routine.batching == "batched" else 0
    places: dict[str, Any] = {}
    for name in call.routine.named(Role.OPERAND):
        refs = tuple(Ref(next(numbers), draw.choice((1, 3, 7))) for _ in range(members or 1))
        places[name] = refs if members else refs[0]
    return call.changed(**places)
