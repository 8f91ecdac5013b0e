"""Turns a function's arguments into an invocation. Every call comes through here, so it is written for speed."""

from collections.abc import Hashable, Sequence
from inspect import Signature
from operator import itemgetter
from typing import Any

import numpy as np

from blastrace.blas.handle import Handle
from blastrace.blas.invocation import Invocation
from blastrace.blas.operands import DeviceArray
from blastrace.blas.shape import Place, Shape
from blastrace.routines import Role, Routine
from blastrace.routines.errors import ArgumentError

_SHAPES_KEPT = 4096


class Binder:
    """Splits a call into its shape, which is checked and planned once, and its buffers and scalars."""

    def __init__(self, routine: Routine, signature: Signature) -> None:
        self._routine, self._signature = routine, signature
        self._names = list(signature.parameters)
        self._positional = len(routine.params) + 1
        self._keyword_defaults = (None,) * (len(self._names) - self._positional)
        self._operands = [self._names.index(name) for name in routine.operands]
        self._scalars = [(name, self._names.index(name)) for name in routine.scalars]
        varying = {*routine.named(Role.SCALAR), *routine.operands, "handle"}
        self._fixed_names = [name for name in self._names if name not in varying]
        indexes = [self._names.index(name) for name in self._fixed_names]
        self._fixed = itemgetter(*indexes) if len(indexes) > 1 else lambda args: tuple(args[i] for i in indexes)

    def bind(self, *args: Any, **kwargs: Any) -> Invocation:
        if kwargs or len(args) != self._positional:
            args = self._in_order(args, kwargs)
        else:
            args += self._keyword_defaults
        handle = args[0]
        if not isinstance(handle, Handle) or handle._closed:
            rule = getattr(handle, "_closed", None) or "it must be a blastrace.Handle"
            raise ArgumentError(self._routine.name, "handle", handle, rule)
        buffers: list[Any] = []
        arrays: list[DeviceArray] = []
        places = [self._place(index, args[index], handle, buffers, arrays) for index in self._operands]
        scalars = {}
        for name, index in self._scalars:
            value = scalars[name] = args[index]
            places.append(
                self._place(index, value, handle, buffers, arrays) if isinstance(value, DeviceArray) else None
            )
        fixed = self._fixed(args)
        key = (self, handle._mode, fixed, *map(type, fixed), *places)  # the types, since 2.0 == 2
        try:
            shape = handle._shapes[key]
        except (KeyError, TypeError):
            shape = self._new_shape(handle, key, fixed, places)
        for name, convert in shape.converters:
            scalars[name] = convert(scalars[name])
        return Invocation(handle._engine, shape, [args[index] for index in self._operands], scalars, buffers, arrays)

    def _in_order(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        try:
            bound = self._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{self._routine.name}({', '.join(self._names)}): {error}") from None
        bound.apply_defaults()
        return tuple(bound.arguments.values())

    def _place(self, index: int, value: Any, handle: Handle, buffers: list[Any], arrays: list[DeviceArray]) -> Any:
        """A Place as a plain tuple, or a tuple of them for a sequence. Its buffer joins `buffers` if it is new."""
        if isinstance(value, DeviceArray):
            buffer = value.base_data
            if buffer not in buffers:
                buffers.append(buffer)
            arrays.append(value)
            ours = value.context == handle._context
            return (buffers.index(buffer), value.offset, value.dtype, value.shape, value.strides, ours)
        if isinstance(value, np.ndarray):
            address = value.ctypes.data
            if address not in buffers:
                buffers.append(address)
            return (buffers.index(address), None, value.dtype, value.shape, value.strides, value.flags.writeable)
        name = self._names[index]
        if value is None and name == "result":
            return None
        if isinstance(value, list | tuple) and all(isinstance(each, DeviceArray | np.ndarray) for each in value):
            return frozenset(enumerate(self._place(index, each, handle, buffers, arrays) for each in value))
        rule = "it must be a NumPy or pyopencl array, or for a _batched routine a list of them"
        raise ArgumentError(self._routine.name, f"type({name})", type(value).__name__, rule)

    def _new_shape(self, handle: Handle, key: Hashable, fixed: Sequence[Any], places: Sequence[Any]) -> Shape:
        named = dict(zip((*self._routine.operands, *self._routine.scalars), map(_unpacked, places), strict=True))
        shape = Shape(self._routine, dict(zip(self._fixed_names, fixed, strict=True)), named, handle._mode)
        if len(handle._shapes) >= _SHAPES_KEPT:
            handle._shapes.clear()
        if all(isinstance(value, Hashable) for value in fixed):
            handle._shapes[key] = shape
        return shape


def _unpacked(place: Any) -> Place | list[Place] | None:
    if isinstance(place, frozenset):
        return [Place(*member) for _, member in sorted(place, key=itemgetter(0))]
    return place and Place(*place)
