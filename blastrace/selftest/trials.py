"""Puts the calls for one routine and precision in order, and chooses how a library on the CPU gets each."""

import itertools
import random
from collections.abc import Iterator
from typing import NamedTuple

from blastrace.backends import INTERFACES
from blastrace.backends.case import Case
from blastrace.backends.guard_pages import EDGES
from blastrace.routines import Call, Precision, Role, Routine
from blastrace.routines.types import is_complex
from blastrace.selftest.calls import Chooser, dealt
from blastrace.selftest.lapack_calls import lapack_calls
from blastrace.selftest.sizes import SMALL, TINY, dimensions
from blastrace.verify.sweep import flag_choices, sweep

# One; work that divides unevenly; the library's own count. Many more threads than cores would spin for seconds.
_THREADS = (1, 3, None)
_CACHE_LINE = 64
_BLOCKED = (129, 160, 201, 257)  # sizes at which LAPACK works in blocks, and with threads


class Trial(NamedTuple):
    case: Case
    threads: int | None = None


def trials(routine: Routine, precision: Precision, *, on_cpu: bool, quick: bool = False) -> Iterator[Trial]:
    """The short sweep, and then ever larger calls. They are the same every time."""
    if routine.lapack:
        yield from _lapack_trials(routine, precision, quick)
        return
    # A library on the CPU runs batches and _ex calls as the plain routine, which has its own trials.
    if quick or routine.batching != "single" or (on_cpu and routine.type_params):
        yield from (Trial(Case(call)) for call in sweep(routine, precision))
        return
    draw = random.Random(precision.name)
    interfaces = dealt(INTERFACES, draw)
    for call, threads in _calls(routine, precision, on_cpu):
        if not on_cpu:
            yield Trial(Case(call))
        elif is_placed(call):  # only a trace line can repeat it, and that holds no interface
            yield Trial(Case(call, guards=EDGES))
        else:
            alignments = _odd_alignments(call, draw) if draw.random() < 0.5 else {}
            yield Trial(Case(call, interface=next(interfaces), alignments=alignments, guards=EDGES), threads)


def _lapack_trials(routine: Routine, precision: Precision, quick: bool) -> Iterator[Trial]:
    count = max(len(flag_choices(routine, precision)), 4 if quick else 10)
    for sizes in [SMALL] if quick else [TINY, SMALL]:
        calls = itertools.islice(lapack_calls(routine, precision, sizes), count)
        yield from (Trial(Case(call, guards=() if quick else EDGES)) for call in calls)
    for threads, call in zip(() if quick else _THREADS, lapack_calls(routine, precision, _BLOCKED), strict=False):
        yield Trial(Case(call), threads)


def is_placed(call: Call) -> bool:
    """Whether it says where its operands lie."""
    return any(call.args.get(name) for name in call.routine.operands)


def _calls(routine: Routine, precision: Precision, on_cpu: bool) -> Iterator[tuple[Call, int | None]]:
    """Each with a count of threads."""
    yield from zip(sweep(routine, precision), itertools.repeat(None))
    if dimensions(routine):
        chooser = Chooser(routine, precision, on_cpu)
        yield from zip(itertools.chain(chooser.tiny(), chooser.small()), itertools.repeat(None))
        for calls in (chooser.middling(), chooser.large()):
            yield from zip(calls, itertools.cycle(_THREADS))


def _odd_alignments(call: Call, draw: random.Random) -> dict[str, int]:
    """Any that C allows: a complex number is aligned only as its parts are."""
    alignments = {}
    for name in call.routine.named(Role.OPERAND):
        part = call.element_size(name) // (2 if is_complex(call.precision.of[name]) else 1)
        alignments[name] = draw.randrange(0, _CACHE_LINE, part)
    return alignments
