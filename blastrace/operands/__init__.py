"""A call's data: its elements, the memory that they lie in, and made-up values for them."""

from blastrace.operands.elements import Array, Memory, Snapshot, gather, scatter, snapshot

__all__ = ["Array", "Memory", "Snapshot", "gather", "scatter", "snapshot"]
