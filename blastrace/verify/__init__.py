"""Judges a call's result against an fp64 reference, and looks for NaNs in its operands."""

from blastrace.verify.verdict import Mismatch, doubtful, judge

__all__ = ["Mismatch", "doubtful", "judge"]
