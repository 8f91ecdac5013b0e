"""Finds a routine in a CPU library, and calls it by the conventions that the library turns out to follow."""

import ctypes
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from blastrace.backends.linkage import address_of
from blastrace.interfaces import cblas, fortran, probes
from blastrace.interfaces.c_types import C_TYPES
from blastrace.interfaces.entry_points import stems_of
from blastrace.routines import Precision, Role, Routine
from blastrace.routines.dtypes import DTYPES
from blastrace.routines.types import is_complex


class BoundRoutine(NamedTuple):
    """`run` takes Netlib's arguments, each by address unless it is in `by_value`, and returns any result."""

    run: Callable[..., Any]
    bits: int  # of its integers
    by_value: frozenset[str] = frozenset()
    is_cblas: bool = False  # its flags are then enums, and its indices count from 0
    is_row_major: bool = False


class Functions:
    """Conventions are probed when a call first needs them, so a library that crashes at that fails only that call."""

    def __init__(self, shared_object: ctypes.CDLL) -> None:
        self._shared_object = shared_object
        self._bound: dict[tuple[Precision, str], BoundRoutine] = {}

    def symbol(self, name: str, interface: str = "") -> str | None:
        """How the library spells a routine, in this interface if it can. CBLAS is often built on Fortran's."""
        stems = stems_of(name)  # under any other name, a library may have something private with other arguments
        spellings = (spelling.format(stem) for stem in stems for spelling in fortran.SPELLINGS)
        c_stems = (stem + end for stem in stems for end in ("_sub", ""))
        c_spellings = (spelling.format(stem) for stem in c_stems for spelling in cblas.SPELLINGS)
        ordered = (*c_spellings, *spellings) if interface.startswith("cblas") else (*spellings, *c_spellings)
        return next((each for each in ordered if hasattr(self._shared_object, each)), None)

    def bound(self, routine: Routine, precision: Precision, interface: str = "") -> BoundRoutine:
        """The library must have it, in some interface."""
        key = precision, interface
        if key not in self._bound:
            symbol = str(self.symbol(precision.name, interface))
            if "cblas_" in symbol:
                by_rows = interface == "cblas_row_major" and routine.has_matrix
                self._bound[key] = self._cblas(routine, precision, symbol, by_rows)
            else:
                self._bound[key] = self._fortran(routine, precision, symbol)
        return self._bound[key]

    def as_gfortran(self, routine: Routine, precision: Precision, bits: int) -> int | None:
        """Its address, if a library that gfortran built with such integers can call it as it is."""
        symbol = self.symbol(precision.name)
        if symbol is None or "cblas_" in symbol or self._bits(fortran.SPELLINGS, symbol) != bits:
            return None
        function, result = self._shared_object[symbol], precision.of.get(routine.result or "", "")
        if is_complex(result) and probes.has_quirk(probes.RESULT_FIRST, function):
            return None
        return None if result == "f32_r" and self._returns_doubles else address_of(function)

    def _fortran(self, routine: Routine, precision: Precision, symbol: str) -> BoundRoutine:
        bits = self._bits(fortran.SPELLINGS, symbol)
        lengths = [1 for _ in routine.named(Role.FLAG)]
        types = [
            ctypes.c_void_p for _ in (*fortran.parameters(routine), *fortran.trailing(routine, precision), *lengths)
        ]
        result = precision.of[routine.result] if routine.result and not routine.lapack else ""
        if is_complex(result) and probes.has_quirk(probes.RESULT_FIRST, self._shared_object[symbol]):
            function = self._typed(symbol, None, [ctypes.c_void_p, *types])
            return BoundRoutine(_through_cell(result, lambda cell, *args: function(cell, *args)), bits)
        returned = ctypes.c_double if result == "f32_r" and self._returns_doubles else _returned_type(result, bits)
        function = self._typed(symbol, returned, types)
        return BoundRoutine((lambda *args: function(*args, *lengths)) if lengths else function, bits)

    def _cblas(self, routine: Routine, precision: Precision, symbol: str, by_rows: bool) -> BoundRoutine:
        bits = self._bits(cblas.SPELLINGS, symbol)
        types = {name: _cblas_type(routine, precision, name) for name in cblas.parameters(routine)}
        by_value = frozenset(name for name, each in types.items() if each is not ctypes.c_void_p)
        result = precision.of[routine.result] if routine.result else ""
        if "_sub" in symbol:
            function = self._typed(symbol, None, [*types.values(), ctypes.c_void_p])
            return BoundRoutine(_through_cell(result, lambda cell, *args: function(*args, cell)), bits, by_value, True)
        function = self._typed(symbol, _returned_type(result, bits), list(types.values()))
        layout = [cblas.ENUMS["layout"]["R" if by_rows else "C"]] if routine.has_matrix else []
        return BoundRoutine(lambda *args: function(*layout, *args), bits, by_value, True, by_rows)

    def _typed(self, symbol: str, returned: Any, types: list[Any]) -> Any:
        return ctypes.CFUNCTYPE(returned, *types)((symbol, self._shared_object))

    def _bits(self, spellings: dict[str, bool], symbol: str) -> int:
        says_so = any(wide and fnmatchcase(symbol, spelling.format("*")) for spelling, wide in spellings.items())
        return 64 if says_so or self._is_wide else 32

    @cached_property
    def _is_wide(self) -> bool:
        return self._has_quirk(probes.WIDE)

    @cached_property
    def _returns_doubles(self) -> bool:
        return self._has_quirk(probes.DOUBLE_RESULTS)

    def _has_quirk(self, probe: probes.Probe) -> bool:
        symbol = self.symbol(probe.routine)
        return symbol is not None and "cblas_" not in symbol and probes.has_quirk(probe, self._shared_object[symbol])


def _returned_type(type_name: str, bits: int) -> Any:
    index = ctypes.c_int32 if bits == 32 else ctypes.c_int64
    return C_TYPES.get(type_name, index) if type_name else None


def _cblas_type(routine: Routine, precision: Precision, name: str) -> Any:
    if name not in precision.of:
        return ctypes.c_int64  # its low half serves a library that reads only 32 bits
    return C_TYPES[precision.of[name]] if cblas.takes_value(routine, precision, name) else ctypes.c_void_p


def _through_cell(type_name: str, function: Callable[..., None]) -> Callable[..., Any]:
    """Makes a function return what it writes at the address that it is given first."""
    cell = np.empty(1, DTYPES[type_name])
    address = cell.ctypes.data

    def returning(*args: Any) -> Any:
        cell[0] = np.nan
        function(address, *args)
        return cell[0]

    return returning
