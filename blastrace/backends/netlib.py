"""Brings a call and its memory into the form that other BLAS libraries know."""

from blastrace.interfaces import netlib
from blastrace.operands import Memory, gather, scatter
from blastrace.routines import Call


def problems(call: Call, memory: Memory, library: str) -> list[Call]:
    copy_to_outputs(call, memory)
    return list(netlib.problems(call, library))


def copy_to_outputs(call: Call, memory: Memory) -> None:
    """Where Netlib overwrites an input that our routine keeps, that input is first copied to the output."""
    for output, overwritten in call.routine.in_place.items():
        scatter(call, output, memory, gather(call, overwritten, memory).copy())
