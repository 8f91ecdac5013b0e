"""Turns the addresses of one call's operands into buffers and offsets."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any

from blastrace.routines.call import Call, Ref
from blastrace.routines.defaults import completed
from blastrace.routines.routine import Routine


def aliased(call: Call, addresses: Mapping[str, int]) -> Call:
    """The call with its operands named afresh, from b0. Those whose memory overlaps share a buffer.

    The address of a `_batched` operand is that of its pointer array, so only equal ones are known to overlap.
    """
    return call.changed(**_refs(call, _lengths(call), addresses))


def aliaser(call: Call, names: Sequence[str]) -> Callable[[Sequence[int | None]], dict[str, Ref]]:
    """The work of `aliased` for many calls of one shape: from the addresses of these operands to their Refs."""
    lengths = _lengths(call)
    pairs = [(i, j, -lengths[names[j]], lengths[names[i]]) for i, j in combinations(range(len(names)), 2)]
    known: dict[tuple[int | None, ...], dict[str, Ref]] = {}

    def refs_at(addresses: Sequence[Any]) -> dict[str, Ref]:
        if None in addresses:
            return _refs(call, lengths, {name: at for name, at in zip(names, addresses, strict=True) if at})
        # Only the distances between operands that touch make a difference.
        key = tuple([gap if low <= (gap := addresses[j] - addresses[i]) <= high else None for i, j, low, high in pairs])
        refs = known.get(key)
        if refs is None:
            refs = _refs(call, lengths, dict(zip(names, addresses, strict=True)))
            if len(known) < 4:
                known[key] = refs
        return refs

    return refs_at


def _lengths(call: Call) -> dict[str, int]:
    """In bytes."""
    sized, _ = completed(call)
    return {
        name: sized.span(name).stop * call.element_size(name) if has_known_length(call.routine, name) else 0
        for name in call.routine.operands
    }


def has_known_length(routine: Routine, name: str) -> bool:
    """A caller who knows how many eigenvalues will be found may give room for no more."""
    operand = routine.operands[name]
    is_scratch = not operand.reads and operand.after is not None
    return routine.batching != "batched" and not operand.counted_by and not is_scratch


def _refs(call: Call, lengths: Mapping[str, int], addresses: Mapping[str, int]) -> dict[str, Ref]:
    base_of: dict[str, int] = {}
    base = end = 0
    for name, address in sorted(addresses.items(), key=lambda item: item[1]):
        size = call.element_size(name)
        if not base_of or (address >= end and address != base) or (address - base) % size:
            base = address
        base_of[name] = base
        end = max(end, address + lengths[name])
    numbers: dict[int, int] = {}
    refs = {}
    for name in call.routine.operands:
        if name in base_of:
            number = numbers.setdefault(base_of[name], len(numbers))
            refs[name] = Ref(number, (addresses[name] - base_of[name]) // call.element_size(name))
    return refs
