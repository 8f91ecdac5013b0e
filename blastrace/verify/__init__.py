"""Judges a call's result against an fp64 reference, and looks for NaNs in its operands."""

from blastrace.verify.verdict import Mismatch, Verdict, assess, doubtful, judge

__all__ = ["Mismatch", "Verdict", "assess", "doubtful", "judge"]
