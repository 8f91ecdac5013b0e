"""Python functions that Fortran can call in place of BLAS routines."""

import _ctypes
import ctypes
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from blastrace.backends.linkage import address_of
from blastrace.interfaces import fortran, netlib
from blastrace.interfaces.c_types import C_TYPES, c_scalar
from blastrace.operands import Array, Memory, gather
from blastrace.routines import Call, Precision, Ref, Role, Routine
from blastrace.routines.dtypes import DTYPES
from blastrace.routines.types import Number, is_complex, real_of

Serve = Callable[[Call, Memory], None]  # the memory is the caller's own, with a buffer for each operand

_Address = ctypes.c_void_p
_Handler = ctypes.CFUNCTYPE(None, _Address, _Address, ctypes.POINTER(ctypes.POINTER(_Address)), _Address)
_FFI_STRUCT, _FFI_ROOM = 13, 256  # a type's code; bytes enough for a call's description, or for a closure


class _FfiType(ctypes.Structure):
    _fields_ = (("size", _Address), ("alignment", ctypes.c_short), ("code", ctypes.c_short), ("parts", _Address))


class Callback:
    """`address` can be called as the routine, by gfortran's conventions, for as long as this object lives."""

    def __init__(self, routine: Routine, precision: Precision, bits: int, serve: Serve) -> None:
        self._routine, self._precision, self._serve = routine, precision, serve
        self._integer = ctypes.c_int32 if bits == 32 else ctypes.c_int64
        self._parameters = fortran.parameters(routine)
        result = precision.of[routine.result] if routine.result else ""
        if is_complex(result):
            self.address = self._returning_complex(result)
        else:
            returned = C_TYPES.get(result, self._integer) if result else None
            self._held: Any = ctypes.CFUNCTYPE(returned, *[_Address] * len(self._parameters))(self._called)
            self.address = address_of(self._held)

    def _called(self, *addresses: int) -> Number | None:
        routine = self._routine
        passed = dict(zip(self._parameters, addresses, strict=True))
        numbers = {name: number for number, name in enumerate(routine.operands)}
        args = {name: self._value_at(name, address) for name, address in passed.items() if name not in numbers}
        places = {name: Ref(number) for name, number in numbers.items()}
        call = Call(routine, self._precision, netlib.with_outputs(routine, args) | places)
        passed |= {output: passed[overwritten] for output, overwritten in routine.in_place.items()}
        memory = {number: _bytes_of(call, name, passed.get(name)) for name, number in numbers.items()}
        self._serve(call, memory)
        return gather(call, routine.result, memory).item() if routine.result else None

    def _value_at(self, name: str, address: int) -> Any:
        match self._parameters[name]:
            case Role.FLAG:
                letter = ctypes.string_at(address, 1).decode().upper()
                return "T" if letter == "C" and not is_complex(self._precision.compute) else letter
            case Role.SCALAR:
                dtype = DTYPES[self._precision.of[name]]
                return np.frombuffer(ctypes.string_at(address, dtype.itemsize), dtype).item()
        return self._integer.from_address(address).value

    def _returning_complex(self, type_name: str) -> int:
        """A callback of ctypes cannot, but one of libffi, on which ctypes is built, can."""

        def handle(_description: int, result: int, arguments: Sequence[Any], _data: int) -> None:
            value = c_scalar(type_name, self._called(*(each[0] for each in arguments[:count])) or 0j)
            ctypes.memmove(result, ctypes.byref(value), ctypes.sizeof(value))

        ffi, count = ctypes.CDLL(getattr(_ctypes, "__file__", None)), len(self._parameters)
        part = address_of(ffi["ffi_type_float" if real_of(type_name) == "f32_r" else "ffi_type_double"])
        parts, types = (_Address * 3)(part, part), (_Address * count)(*[address_of(ffi.ffi_type_pointer)] * count)
        pair = _FfiType(code=_FFI_STRUCT, parts=ctypes.addressof(parts))
        description, handler, code = ctypes.create_string_buffer(_FFI_ROOM), _Handler(handle), _Address()
        # The usual convention has the first number that is accepted.
        next(abi for abi in (1, 2) if ffi.ffi_prep_cif(description, abi, count, ctypes.byref(pair), types) == 0)
        ffi.ffi_closure_alloc.restype = _Address
        closure = _Address(ffi.ffi_closure_alloc(_FFI_ROOM, ctypes.byref(code)))
        ffi.ffi_prep_closure_loc(closure, description, handler, None, code)
        self._held = parts, types, pair, description, handler
        return code.value or 0


def _bytes_of(call: Call, name: str, address: int | None) -> Array:
    """A result has no address, and gets memory of ours."""
    size = max(call.extent(name), 1) * call.element_size(name)
    return np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(address)) if address else np.zeros(size, np.uint8)
