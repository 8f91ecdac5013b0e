"""Chooses the calls that try one of LAPACK's routines."""

import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from blastrace.routines import Call, Precision, Role, Routine, validate
from blastrace.routines.defaults import completed, without_unused
from blastrace.routines.errors import Error
from blastrace.selftest.calls import dealt
from blastrace.verify.sweep import flag_choices


def lapack_calls(routine: Routine, precision: Precision, sizes: Sequence[int]) -> Iterator[Call]:
    """Valid calls without end, which go round the combinations of flags. They are the same every time."""
    draw = random.Random(f"{precision.name} {sizes}")
    for flags in dealt(flag_choices(routine, precision), draw):
        for _ in range(20):  # some sizes do not go together, and some flags never do
            with suppress(Error):
                yield _padded(call_with(routine, precision, **_numbers(sizes, draw), **flags), draw.choice((0, 3)))
                break


def call_with(routine: Routine, precision: Precision, **given: Any) -> Call:
    """Of those given, the arguments that it takes, and stand-ins for the rest. Raises if that is not valid."""
    args = {name: None if name in routine.operands else given.get(name) for name in routine.params}
    call = without_unused(completed(Call(routine, precision, args))[0])
    validate(call)
    return call


def _padded(call: Call, rows: int) -> Call:
    return call.changed(**{name: call.args[name] + rows for name in call.routine.named(Role.LEADING)})


def _numbers(sizes: Sequence[int], draw: random.Random) -> dict[str, float]:
    m, n, k = draw.choices(sizes, k=3)
    il, iu = sorted(draw.choices(range(1, n + 1), k=2))
    choices: dict[str, Sequence[float]] = {
        "nrhs": (1, 2, 9),
        "kl": (0, 1, 4, 33),
        "ku": (0, 1, 3, 70),
        "itype": (1, 2, 3),
        "rcond": (-1.0, 2.0**-10, 0.25),
    }
    drawn = {name: draw.choice(values) for name, values in choices.items()}
    return {"m": m, "n": n, "k": k, "nzc": n, "il": il, "iu": iu, "vl": -0.5, "vu": 1.0, **drawn}
