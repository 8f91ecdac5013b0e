"""Lays out memory for a call: its operands as the log aliased them, with poison in all that must not be used."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from blastrace.operands import Array, Memory, Snapshot, gather, scatter
from blastrace.routines import Call, Ref, refs_of
from blastrace.routines.defaults import placed
from blastrace.routines.types import real_of

GUARD = 256  # bytes around each run of operands; moves are multiples of it, so that alignment is kept
_SLACK = 2**17  # unused bytes beside the copy that a library works on, so that an overrun spares our own objects

# Signalling NaNs: whatever reads one gives NaN, and even adding zero to one in place changes its bits.
_POISON = {"f8_r": "7f7f", "bf8_r": "7d7d", "f16_r": "55fd", "bf16_r": "a5ff", "f64_r": "a5a5a5a5a5a5f5ff"}
_USUAL_POISON = "a5a5a5ff"


class _Stretch(NamedTuple):
    start: int  # in bytes
    stop: int
    name: str
    ref: Ref


class Bounds(NamedTuple):
    """The bytes of a buffer that a library may touch, and the operands that lie at their two ends."""

    start: int
    stop: int
    first: str
    last: str


def _stretches(call: Call) -> dict[int, list[_Stretch]]:
    """What the operands cover in each buffer, in order."""
    found = defaultdict(list)
    for name in call.routine.operands:
        place, size = call.args[name], call.element_size(name)
        span = call.span(name) if isinstance(place, Ref) else range(call.layout(name).extent)
        for ref in refs_of(place):
            found[ref.buffer].append(
                _Stretch((ref.offset + span.start) * size, (ref.offset + span.stop) * size, name, ref)
            )
    return {buffer: sorted(stretches) for buffer, stretches in found.items()}


def bounds_of(call: Call) -> dict[int, Bounds]:
    """For each buffer of a call whose operands have places."""
    bounds = {}
    for number, stretches in _stretches(call).items():
        stop, last = max((stretch.stop + _unused_corner(call, stretch.name), stretch.name) for stretch in stretches)
        bounds[number] = Bounds(stretches[0].start, stop, stretches[0].name, last)
    return bounds


def _unused_corner(call: Call, name: str) -> int:
    """The bytes that follow a band's last element in its array, all of whose columns are whole."""
    operand, layout = call.routine.operands[name], call.layout(name)
    if operand.storage != "band" or layout.empty or not operand.step:
        return 0
    whole = (layout.cols - 1) * int(call.args[operand.step]) + operand.least_leading(call.args)
    return (whole - call.extent(name)) * call.element_size(name)


def skews_for(call: Call, alignments: Mapping[str, int]) -> dict[int, int]:
    """How many bytes past a multiple of GUARD each buffer must start, for operands to have these addresses."""
    skews: dict[int, int] = {}
    for name, alignment in alignments.items():
        for ref in refs_of(call.args.get(name) if name in call.routine.operands else None)[:1]:
            skews.setdefault(ref.buffer, (alignment - ref.offset * call.element_size(name)) % GUARD)
    return skews


def compacted(call: Call) -> tuple[Call, list[int]]:
    """The call with buffers numbered from 0 and long gaps closed, and the bytes that each buffer then needs."""
    call = placed(call)
    moved: dict[tuple[str, Ref], Ref] = {}
    sizes = []
    for number, stretches in enumerate(_stretches(call).values()):
        shift, end = (stretches[0].start // GUARD - 1) * GUARD, stretches[0].start
        for start, stop, name, ref in stretches:
            shift += max((start - end) // GUARD - 1, 0) * GUARD
            end = max(end, stop)
            moved[name, ref] = Ref(number, ref.offset - shift // call.element_size(name))
        sizes.append(((end - shift) // GUARD + 2) * GUARD)
    places: dict[str, Any] = {}
    for name in call.routine.operands:
        place = call.args[name]
        places[name] = moved[name, place] if isinstance(place, Ref) else tuple(moved[name, ref] for ref in place)
    return call.changed(**places), sizes


def aligned_bytes(size: int, slack: int = 0, skew: int = 0) -> Array:
    """A library may sum in another order when alignment differs, so every copy of a buffer gets the same."""
    block = np.empty(size + GUARD + 2 * slack, np.uint8)[slack:]
    return block[(skew - block.ctypes.data) % GUARD :][:size]


def laid_out(call: Call, inputs: Snapshot, alignments: Mapping[str, int] | None = None) -> tuple[Call, Memory]:
    """Memory that holds the inputs, in their order, and the call that refers to it."""
    call, sizes = compacted(call)
    skews = skews_for(call, alignments or {})
    memory = {number: aligned_bytes(size, skew=skews.get(number, 0)) for number, size in enumerate(sizes)}
    fill(call, memory, inputs)
    return call, memory


def fill(call: Call, memory: Memory, inputs: Snapshot) -> None:
    for number, stretches in _stretches(call).items():
        poison = bytes.fromhex(_POISON.get(real_of(call.precision.of[stretches[0].name]), _USUAL_POISON))
        memory[number].view(np.uint64).fill(int.from_bytes((poison * 4)[:8], "little"))
    for name, elements in inputs.items():
        scatter(call, name, memory, elements)


def copy_of(memory: Memory) -> Memory:
    copies = {}
    for number, data in memory.items():
        copies[number] = aligned_bytes(data.size, _SLACK // len(memory), data.ctypes.data).reshape(data.shape)
        copies[number][:] = data
    return copies


def restore_outputs(call: Call, before: Memory, after: Memory) -> None:
    for routine in call.routine.writable_forms:
        form = call._replace(routine=routine)
        for name in routine.outputs:
            scatter(form, name, after, gather(form, name, before))


def stray_write(call: Call, before: Memory, after: Memory) -> str | None:
    """Where something outside the outputs changed. It spoils the outputs in `after`."""
    restore_outputs(call, before, after)
    for number, stretches in _stretches(call).items():
        old, new = before[number].view(np.uint64), after[number].view(np.uint64)
        if len(words := np.flatnonzero(old != new)):
            start = int(words[0]) * 8
            byte = start + int(np.argmax(before[number][start : start + 8] != after[number][start : start + 8]))
            near = max(stretches, key=lambda stretch: (stretch.start <= byte, -abs(byte - stretch.start)))
            offset = byte // call.element_size(near.name) - near.ref.offset
            return f"it wrote outside its output, at offset {offset} from the start of {near.name}"
    return None


def overlap(call: Call) -> str | None:
    """Why BLAS leaves the result undefined, if an output shares elements with something else."""
    call, sizes = compacted(call)
    for output in dict.fromkeys(_outputs_near_others(call)):
        marks = {number: np.zeros(size, np.uint8) for number, size in enumerate(sizes)}
        shape = gather(call, output, marks)
        scatter(call, output, marks, np.ones_like(shape))
        marked = sum(np.count_nonzero(data.view(shape.dtype)) for data in marks.values())
        if marked < shape.size and call.layout(output).row_stride:
            return f"the members of its output {output} overlap"
        for name in call.routine.operands:
            used = call.reads(name) or call.routine.operands[name].writes
            if name != output and used and not _in_place(call, output, name) and gather(call, name, marks).any():
                return f"its output {output} overlaps {name}, which leaves the result undefined"
    return None


def _outputs_near_others(call: Call) -> Iterator[str]:
    for stretches in _stretches(call).values():
        reach: dict[str, int] = {}
        for start, stop, name, _ in stretches:
            for other in [other for other, end in reach.items() if end > start and not _in_place(call, name, other)]:
                yield from (each for each in (name, other) if call.routine.operands[each].writes)
            reach[name] = max(stop, reach.get(name, stop))


def _in_place(call: Call, first: str, second: str) -> bool:
    """Whether two operands are the same elements, in a way that has one right result."""
    operands = call.routine.operands
    if first == second or any(
        call.args[first] != call.args[second] or measure(first) != measure(second)
        for measure in (call.layout, call.stride)
    ):
        return False
    elementwise = call.routine.elementwise and call.layout(first).row_stride != 0
    mixes = len(call.routine.outputs) > 1 and call.flops > 0
    return first in operands[second].may_be or second in operands[first].may_be or (elementwise and not mixes)
