"""Judges a call's result against an fp64 reference, and looks for NaNs in its operands."""

from blastrace.verify.elements import Array, Memory, Snapshot, gather, scatter, snapshot
from blastrace.verify.verdict import Mismatch, judge

__all__ = ["Array", "Memory", "Mismatch", "Snapshot", "gather", "judge", "scatter", "snapshot"]
