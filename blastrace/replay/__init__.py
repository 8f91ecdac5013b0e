"""Runs recorded calls again, on our kernels or on another BLAS, and judges them."""

from blastrace.replay.checker import Checker

__all__ = ["Checker"]
