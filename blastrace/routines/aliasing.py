"""Turns the addresses of one call's operands into buffers and offsets."""

from collections.abc import Mapping

from blastrace.routines.call import Call, Ref
from blastrace.routines.defaults import completed


def aliased(call: Call, addresses: Mapping[str, int]) -> Call:
    """The call with its operands named afresh, from b0. Those whose memory overlaps share a buffer.

    The address of a `_batched` operand is that of its pointer array, so only equal ones are known to overlap.
    """
    sized, _ = completed(call)
    opaque = call.routine.batching == "batched"
    base_of: dict[str, int] = {}
    base = end = 0
    for name, address in sorted(addresses.items(), key=lambda item: item[1]):
        size = call.element_size(name)
        if not base_of or (address >= end and address != base) or (address - base) % size:
            base = address
        base_of[name] = base
        end = max(end, address + (0 if opaque else sized.span(name).stop * size))
    numbers: dict[int, int] = {}
    refs = {}
    for name in call.routine.operands:
        if name in base_of:
            number = numbers.setdefault(base_of[name], len(numbers))
            refs[name] = Ref(number, (addresses[name] - base_of[name]) // call.element_size(name))
    return call.changed(**refs)
