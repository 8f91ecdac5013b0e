"""Runs many small calls for one request to the worker: each as itself, once and in order.

Only the work around them is shared. Calls of one kind are laid out as a stack and screened together, and any that may
be wrong is then judged alone, on the memory that it left. That memory is the arena's, so it outlives a crash.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple, cast

import numpy as np

from blastrace.backends import StackBackend, StackJob, Traits, through
from blastrace.backends.arena import IDLE, Arena
from blastrace.backends.case import Case, Outcome, inputs_of, judged, needs_probes
from blastrace.backends.worker import BackendLost, Worker, outcome_after
from blastrace.operands import Array, Memory
from blastrace.operands.memory import compacted, copy_of, fill, restore_outputs, skews_for
from blastrace.operands.stack import Stack, joined, joined_snapshot, positions_by
from blastrace.routines import Call
from blastrace.routines.errors import DeviceError, ResourceError, UnsupportedError
from blastrace.routines.types import Number
from blastrace.verify import doubtful

_REFUSED = -1.0  # in place of the seconds, for a stack that the backend would not load
_MOST_ENQUEUED = 128
_PAGE = 4096


class _Placement(NamedTuple):
    """Where a stack lies in the arena. The seconds come first, and then each buffer, from a page of its own."""

    call: Call
    scalars: Mapping[str, Sequence[Number]]
    positions: list[int]  # of its calls in the window
    row_sizes: list[int]
    start: int
    skews: Mapping[int, int]  # the bytes by which a buffer starts after its page
    interface: str

    def offsets(self) -> Iterator[int]:
        """Of each buffer, and then of the end. A spare page lies before each, for a library that overruns."""
        offset = self.start
        for row_size in (8, *self.row_sizes):
            offset += _rounded_up(row_size * len(self.positions), _PAGE) + _PAGE
            yield offset

    def stack_in(self, block: Array) -> Stack:
        count = len(self.positions)
        memory = {
            number: block[offset + self.skews.get(number, 0) :][: count * size].reshape(count, size)
            for number, (offset, size) in enumerate(zip(self.offsets(), self.row_sizes, strict=False))
        }
        return Stack(self.call, self.scalars, memory, block[self.start : self.start + 8 * count].view(np.float64))


def run_window(worker: Worker, cases: Sequence[Case], kinds: Sequence[Hashable]) -> list[Outcome]:
    """What `worker.run` would give for each case in turn. Cases of equal kind must have inputs of the same names.

    They all get the interface and the alignments of the first. No case may ask for guard pages.
    """
    if len(cases) == 1 or worker.traits.stack_alignment is None or any(case.call.mode.terms for case in cases):
        return [worker.run(case) for case in cases]
    outcomes: list[Outcome] = []
    while (done := len(outcomes)) < len(cases):
        outcomes += _Window(worker, cases[done:], kinds[done:]).run()
    for first, *others in positions_by(kinds).values():
        if needs_probes(cases[first], outcomes[first]):
            probed = worker.twin.run(cases[first])
            for position in (each for each in (first, *others) if outcomes[each].status == "passed"):
                outcomes[position] = probed._replace(seconds=outcomes[position].seconds)
    return outcomes


class _Window:
    def __init__(self, worker: Worker, cases: Sequence[Case], kinds: Sequence[Hashable]) -> None:
        self._worker, self._cases = worker, cases
        self._outcomes: dict[int, Outcome] = {}
        self._overrun = False
        self._placements, self._size = _placed(cases, kinds, worker.traits)
        block = worker.arena.block(self._size)
        self._stacks = [placement.stack_in(block) for placement in self._placements]
        for placement, stack in zip(self._placements, self._stacks, strict=True):
            members = [cases[position] for position in placement.positions]
            given = [case.inputs for case in members if case.inputs]
            fill(stack.call, stack.memory, {**inputs_of(members[0], worker.traits), **(joined(given) if given else {})})
            stack.seconds.fill(np.nan)
        self._before = [copy_of(stack.memory) for stack in self._stacks] if cases[0].verify else None

    def run(self) -> list[Outcome]:
        """The outcomes of all the cases, or of those up to one that ended the worker."""
        worker, trouble = self._worker, None
        try:
            worker.ask(_run_in_order, worker.arena, self._size, self._placements, limit=self._time_limit)
        except (BackendLost, DeviceError) as error:
            trouble = error
        stopped_at = worker.arena.progress[0]
        for number in range(len(self._stacks)):
            self._collect(number)
        if self._overrun:
            self._confirm([position for position, each in self._outcomes.items() if each.status == "failed"])
        pending = [position for position in range(len(self._cases)) if position not in self._outcomes]
        if isinstance(trouble, BackendLost) and pending[:1] == [stopped_at]:
            last = outcome_after(trouble, self._cases[stopped_at])
            return [*(self._outcomes[position] for position in range(stopped_at)), last]
        self._outcomes |= {position: worker.run(self._cases[position]) for position in pending}
        if trouble and pending and all(self._outcomes[position].status != "failed" for position in pending):
            self._blame(trouble, stopped_at if stopped_at in pending else pending[-1])
        return [self._outcomes[position] for position in range(len(self._cases))]

    def _time_limit(self, progress: int) -> float:
        return self._worker.time_limit(self._cases[progress % len(self._cases)].call)

    def _collect(self, number: int) -> None:
        """The outcomes of a stack's calls, as far as they have run."""
        positions, stack = self._placements[number].positions, self._stacks[number]
        if stack.seconds[0] == _REFUSED:
            refusal = self._worker.run(self._cases[positions[0]])
            self._outcomes |= dict.fromkeys(positions if refusal.status == "skipped" else positions[:1], refusal)
            return
        ran = int(np.count_nonzero(~np.isnan(stack.seconds)))
        for position, seconds in zip(positions, stack.seconds[:ran].tolist(), strict=False):
            self._outcomes[position] = Outcome("passed", "", seconds)
        if self._before and ran:
            self._judge(stack.call, positions[:ran], _rows(self._before[number], ran), _rows(stack.memory, ran))

    def _judge(self, call: Call, positions: list[int], before: Memory, after: Memory) -> None:
        calls, routine = [self._cases[position].call for position in positions], call.routine
        inputs = joined_snapshot(call, before, tuple(routine.operands))
        suspects = doubtful(calls, inputs, joined_snapshot(call.afterwards, after, routine.outputs))
        restored = copy_of(after)
        restore_outputs(call, before, restored)
        for number, rows in restored.items():
            changed = rows.view(np.uint64) != before[number].view(np.uint64)
            suspects |= changed.any(axis=1)
            self._overrun |= bool(changed[:, [0, -1]].any())
        for row in np.flatnonzero(suspects).tolist():
            own = call.changed(**{name: calls[row].args[name] for name in routine.scalars})
            seconds = self._outcomes[positions[row]].seconds
            self._outcomes[positions[row]] = judged(own, _row(before, row), _row(after, row))._replace(seconds=seconds)

    def _confirm(self, failures: list[int]) -> None:
        """A write that ran through a guard zone may have spoiled another call, so the failures are run again alone."""
        alone = {position: self._worker.run(self._cases[position]) for position in sorted(failures)}
        if any(outcome.status == "failed" for outcome in alone.values()):
            self._outcomes |= alone

    def _blame(self, trouble: Exception, position: int) -> None:
        """A crash among enqueued calls is a finding even if none repeats it. Slowness or lack of room is not."""
        hung = isinstance(trouble, BackendLost) and trouble.status is None
        if not hung and not isinstance(trouble, ResourceError):
            reason = f"{trouble}, at this call or one enqueued before it; none of them does so when it runs alone"
            self._outcomes[position] = Outcome("failed", reason)


def _placed(cases: Sequence[Case], kinds: Sequence[Hashable], traits: Traits) -> tuple[list[_Placement], int]:
    """A stack for each kind, and the bytes that they all need."""
    placements, end = [], 0
    for positions in positions_by(kinds).values():
        first = cases[positions[0]]
        call, sizes = compacted(first.call)
        row_sizes = [_rounded_up(size, traits.stack_alignment or 1) for size in sizes]
        skews = skews_for(call, first.alignments) if traits.on_cpu else {}
        scalars = {name: [cases[position].call.args[name] for position in positions] for name in call.routine.scalars}
        placements.append(_Placement(call, scalars, positions, row_sizes, end, skews, first.interface))
        *_, end = placements[-1].offsets()
    return placements, end


def _run_in_order(backend: StackBackend, arena: Arena, size: int, placements: list[_Placement]) -> None:
    """The worker's side. Progress is the position of the call that runs; around that, the position plus their count."""
    block, progress = arena.block(size), arena.progress
    count = sum(len(placement.positions) for placement in placements)
    jobs: list[StackJob] = []
    order: list[tuple[int, int, StackJob]] = []
    for placement in placements:
        progress[0] = count + placement.positions[0]
        stack = placement.stack_in(block)
        try:
            jobs.append(cast(StackBackend, through(backend, placement.interface)).load_stack(stack))
        except UnsupportedError:
            stack.seconds.fill(_REFUSED)
        else:
            order += [(position, row, jobs[-1]) for row, position in enumerate(placement.positions)]
    for started, (position, row, job) in enumerate(sorted(order), 1):
        progress[0] = position
        job.start(row)
        if started % _MOST_ENQUEUED == 0:
            job.wait()
    for number, job in enumerate(jobs):
        progress[0] = count + number
        job.fetch()
    progress[0] = IDLE


def _rounded_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


def _rows(memory: Memory, count: int) -> Memory:
    return {number: rows[:count] for number, rows in memory.items()}


def _row(memory: Memory, row: int) -> Memory:
    return {number: rows[row] for number, rows in memory.items()}
