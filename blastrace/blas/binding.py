"""Turns a function's arguments into an invocation. Every call comes through here, so it is written for speed."""

from collections.abc import Callable, Hashable, Sequence
from inspect import Signature
from operator import itemgetter
from typing import Any

import numpy as np
from pyopencl import SVMPointer

from blastrace.blas.checking import CheckedCall
from blastrace.blas.handle import Handle
from blastrace.blas.invocation import Invocation
from blastrace.blas.operands import DeviceArray
from blastrace.blas.places import Place
from blastrace.routines import Role, Routine
from blastrace.routines.errors import ArgumentError

_CHECKED_CALLS_KEPT = 4096
_BUFFER = itemgetter(1)


class Binder:
    """Splits a call into what is checked and planned once, and its buffers and scalars."""

    def __init__(self, routine: Routine, signature: Signature) -> None:
        self._routine, self._signature = routine, signature
        self._names = list(signature.parameters)
        self._positional = len(routine.params) + 1
        self._keyword_defaults = (None,) * (len(self._names) - self._positional)
        self._operands = _getter([self._names.index(name) for name in routine.operands])
        self._scalars = [(name, self._names.index(name)) for name in routine.scalars]
        varying = {*routine.named(Role.SCALAR), *routine.operands, "handle"}
        self._fixed_names = [name for name in self._names if name not in varying]
        self._fixed = _getter([self._names.index(name) for name in self._fixed_names])

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Invocation:
        if kwargs or len(args) != self._positional:
            args = self._in_order(args, kwargs)
        else:
            args += self._keyword_defaults
        handle = args[0]
        if not isinstance(handle, Handle) or handle._closed:
            rule = getattr(handle, "_closed", None) or "it must be a blastrace.Handle"
            raise ArgumentError(self._routine.name, "handle", handle, rule)
        operands, fixed = self._operands(args), self._fixed(args)
        buffers: dict[int, Any] = {}  # the number and the buffer at each address
        arrays: list[DeviceArray] = []
        places = []
        for operand in operands:
            places.append(self._place(operand, handle, buffers, arrays))
        scalars = {}
        for name, index in self._scalars:
            value = scalars[name] = args[index]
            places.append(self._place(value, handle, buffers, arrays) if isinstance(value, DeviceArray) else None)
        key = (self, handle._mode, fixed, *map(type, fixed), *places)  # the types, since 2.0 == 2
        try:
            checked = handle._checked_calls[key]
        except (KeyError, TypeError):
            checked = self._check(handle, key, fixed, places)
        for name, convert in checked.converters:
            scalars[name] = convert(scalars[name])
        return Invocation(handle, checked, operands, scalars, [*map(_BUFFER, buffers.values())], arrays)

    def _in_order(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        try:
            bound = self._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{self._routine.name}({', '.join(self._names)}): {error}") from None
        bound.apply_defaults()
        return tuple(bound.arguments.values())

    def _place(self, value: Any, handle: Handle, buffers: dict[int, Any], arrays: list[DeviceArray]) -> Any:
        """A Place as a plain tuple, a numbered set of them for a list, and for anything else its type."""
        if isinstance(value, DeviceArray):
            buffer: Any = value.base_data
            address = 0 if buffer is None else buffer.svm_ptr if isinstance(buffer, SVMPointer) else buffer.int_ptr
            number = buffers.setdefault(address, (len(buffers), buffer))[0]
            arrays.append(value)
            ours = value.context == handle._context
            return (number, value.offset, value.dtype, value.shape, value.strides, ours)
        if isinstance(value, np.ndarray):
            number = buffers.setdefault(-value.ctypes.data, (len(buffers), None))[0]
            return (number, None, value.dtype, value.shape, value.strides, value.flags.writeable)
        if isinstance(value, list | tuple) and all(isinstance(each, DeviceArray | np.ndarray) for each in value):
            return frozenset(enumerate(self._place(each, handle, buffers, arrays) for each in value))
        return type(value)

    def _check(self, handle: Handle, key: Hashable, fixed: Sequence[Any], places: Sequence[Any]) -> CheckedCall:
        names = (*self._routine.operands, *self._routine.scalars)
        named = {name: self._unpacked(name, place) for name, place in zip(names, places, strict=True)}
        checked = CheckedCall(self._routine, dict(zip(self._fixed_names, fixed, strict=True)), named, handle._mode)
        if len(handle._checked_calls) >= _CHECKED_CALLS_KEPT:
            handle._checked_calls.clear()
        if all(isinstance(value, Hashable) for value in fixed):
            handle._checked_calls[key] = checked
        return checked

    def _unpacked(self, name: str, place: Any) -> Place | list[Place] | None:
        if isinstance(place, frozenset):
            return [Place(*member) for _, member in sorted(place, key=itemgetter(0))]
        if isinstance(place, type) and (name, place) != (self._routine.result, type(None)):
            rule = "it must be a NumPy or pyopencl array, or for a _batched routine a list of them"
            raise ArgumentError(self._routine.name, f"type({name})", place.__name__, rule)
        return Place(*place) if isinstance(place, tuple) else None


def _getter(indexes: list[int]) -> Callable[[tuple[Any, ...]], tuple[Any, ...]]:
    """Picks these items as a tuple, however few they are."""
    if len(indexes) > 1:
        return itemgetter(*indexes)
    return itemgetter(slice(indexes[0], indexes[0] + 1) if indexes else slice(0))
