"""Turns the addresses of one call's operands into buffers and offsets."""

from collections.abc import Callable, Mapping
from functools import lru_cache

from blastrace.routines.call import Call, Ref
from blastrace.routines.defaults import completed

_ref = lru_cache(1024)(Ref)


def aliased(call: Call, addresses: Mapping[str, int]) -> Call:
    """The call with its operands named afresh, from b0. Those whose memory overlaps share a buffer.

    The address of a `_batched` operand is that of its pointer array, so only equal ones are known to overlap.
    """
    return call.changed(**aliaser(call)(addresses))


def aliaser(call: Call) -> Callable[[Mapping[str, int]], dict[str, Ref]]:
    """The work of `aliased` for any number of calls of this shape: from addresses to Refs."""
    sized, _ = completed(call)
    opaque = call.routine.batching == "batched"
    sizes = {name: call.element_size(name) for name in call.routine.operands}
    lengths = {name: 0 if opaque else sized.span(name).stop * size for name, size in sizes.items()}

    def refs_at(addresses: Mapping[str, int]) -> dict[str, Ref]:
        base_of: dict[str, int] = {}
        base = end = 0
        for name in sorted(addresses, key=addresses.__getitem__):
            address = addresses[name]
            if not base_of or (address >= end and address != base) or (address - base) % sizes[name]:
                base = address
            base_of[name] = base
            if address + lengths[name] > end:
                end = address + lengths[name]
        numbers: dict[int, int] = {}
        refs = {}
        for name, size in sizes.items():
            if name in base_of:
                base = base_of[name]
                refs[name] = _ref(numbers.setdefault(base, len(numbers)), (addresses[name] - base) // size)
        return refs

    return refs_at
