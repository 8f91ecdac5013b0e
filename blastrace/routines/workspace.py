"""The scratch arrays that a LAPACK routine takes after its parameters, and before `info`."""

from collections.abc import Callable
from typing import Any, NamedTuple

from blastrace.routines.types import is_complex, real_of


class Workspace(NamedTuple):
    """By Netlib's names. `lwork` is the length of `work`, and a length of -1 makes the call a query for it."""

    names: str = ""
    if_complex: str = ""  # where complex routines take others
    is_real: bool = False  # whether `work` is, also in a complex routine
    also_asks: str = ""  # a parameter that makes the call a query too
    more_real: Callable[[Any], int] = lambda v: 0  # what `rwork` needs beyond a few vectors, where no query tells

    def passed(self, type_name: str) -> list[str]:
        return ((is_complex(type_name) and self.if_complex) or self.names).split()

    def lengths(self, type_name: str) -> list[str]:
        return [name for name in self.passed(type_name) if name.startswith("l")]

    def type_of(self, array: str, type_name: str) -> str:
        """`type_name` is the routine's. Integers and logicals get the widest type that any library uses."""
        if array in ("iwork", "bwork"):
            return "i64_r"
        return real_of(type_name) if array == "rwork" or self.is_real else type_name
