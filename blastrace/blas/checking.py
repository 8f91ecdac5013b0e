"""Checks all of a call but its buffers and the values of its scalars, once for the calls that repeat it."""

import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from blastrace.blas.places import Place, check_room
from blastrace.blas.scalars import converter
from blastrace.kernels.runtime.engine import DeviceScalar, Recipe
from blastrace.routines import Call, Mode, Precision, Role, Routine, validate
from blastrace.routines.dtypes import DTYPES, type_name_of
from blastrace.routines.errors import ArgumentError, Error
from blastrace.routines.types import real_of

Places = Mapping[str, Place | list[Place] | None]


class CheckedCall:
    """Making one refuses a call that cannot even be logged. Any other refusal waits in `refusal`."""

    def __init__(self, routine: Routine, fixed: Mapping[str, Any], places: Places, mode: Mode) -> None:
        args: dict[str, Any] = {name: _plain(routine, name, fixed[name]) for name in routine.params if name in fixed}
        precision = _precision(routine, args, fixed, places)
        for name in routine.operands:
            place = places[name]
            args[name] = tuple(each.ref for each in place) if isinstance(place, list) else place and place.ref
        self.call = Call(routine, precision, args | dict.fromkeys(routine.scalars), mode)
        self.name = precision.name
        self.logged_operands = routine.named(Role.OPERAND)
        self.logged_args = {name: self.call.args[name] for name in routine.params}
        self.recipe: Recipe | None = None
        self.converters: list[tuple[str, Callable[[Any], Any]]] = []
        self.device_scalars: dict[str, DeviceScalar] = {}
        for name in routine.scalars:
            if isinstance(place := places[name], Place):
                self.device_scalars[name] = _device_scalar(self.call, name, place)
            else:
                self.converters.append((name, converter(precision.name, name, precision.of[name])))
        # These get a device buffer for the length of the call: host operands, and a result that is returned.
        self.staged = [name for name in routine.operands if all(each.offset is None for each in _members(places[name]))]
        self.refusal: Error | None = None
        try:
            validate(self.call)
            for name in routine.operands:
                _check_operand(self.call, name, places[name])
        except Error as error:
            self.refusal = error.with_traceback(None)


def _members(place: Place | list[Place] | None) -> list[Place]:
    return place if isinstance(place, list) else [place] if place else []


def _plain(routine: Routine, name: str, value: Any) -> Any:
    role = routine.roles[name]
    if role is Role.FLAG:
        return str(value).upper() if str(value).upper() in routine.parameters[name].letters else str(value)
    if role is Role.TYPE:
        return str(value).lower()
    try:
        return operator.index(value)
    except TypeError:
        raise ArgumentError(routine.name, name, value, "it must be an integer") from None


def _precision(routine: Routine, args: Mapping[str, Any], fixed: Mapping[str, Any], places: Places) -> Precision:
    """Narrows the precisions down argument by argument, so that an error names the first that does not fit."""
    fitting = list(routine.precisions)
    accepted: list[str] = []
    for name, label, given in _type_facts(routine, args, fixed, places):
        is_dtype = isinstance(given, np.dtype)
        wanted = type_name_of(given) if is_dtype else given
        offered = dict.fromkeys(routine.type_of(precision, name) for precision in fitting)
        if wanted not in offered:
            choices = " or ".join(str(DTYPES[offer]) if is_dtype else offer for offer in offered)
            context = f", given {', '.join(accepted)}" if accepted else ""
            raise ArgumentError(routine.name, label, str(given), f"it must be {choices}{context}")
        fitting = [precision for precision in fitting if routine.type_of(precision, name) == wanted]
        accepted.append(f"{label} = {given}")
    return fitting[0]


def _type_facts(
    routine: Routine, args: Mapping[str, Any], fixed: Mapping[str, Any], places: Places
) -> Iterator[tuple[str, str, Any]]:
    """What the arguments say of types: about which parameter, through what, and the dtype or the type's name."""
    for name in routine.type_params:
        yield name, name, args[name]
    for name in routine.operands:
        is_list = isinstance(places[name], list)
        if is_list != (routine.batching == "batched" and name != routine.result):
            given, wanted = ("list", "one array") if is_list else ("array", "a list of arrays")
            raise ArgumentError(routine.name, f"type({name})", given, f"it must be {wanted}")
        for dtype in dict.fromkeys(member.dtype for member in _members(places[name])):
            yield name, f"{name}.dtype", dtype
    if routine.real_variant and (variant := fixed[label := f"{routine.real_variant}_type"]):
        yield routine.real_variant, label, str(variant).lower()


def _device_scalar(call: Call, name: str, place: Place) -> DeviceScalar:
    wanted, given = call.precision.of[name], type_name_of(place.dtype)
    if place.size != 1:
        raise ArgumentError(call.name, f"{name}.size", place.size, "a scalar has one element")
    if given not in (wanted, real_of(wanted)):
        raise ArgumentError(call.name, f"{name}.dtype", str(place.dtype), f"it must be {DTYPES[wanted]}")
    _check_device_array(call, name, place)
    return DeviceScalar(*place.ref, given)


def _check_device_array(call: Call, name: str, place: Place) -> None:
    if not place.usable:
        raise ArgumentError(call.name, f"{name}.context", "another", "it must be the context of the handle's queue")
    if (place.offset or 0) % place.dtype.itemsize:
        raise ArgumentError(call.name, f"{name}.offset", place.offset, "it must be a whole number of elements")


def _check_operand(call: Call, name: str, place: Place | list[Place] | None) -> None:
    members, span = _members(place), call.span(name)
    if span.start < 0:
        raise ArgumentError(call.name, f"stride_{name}", call.stride(name), "later members would lie before the array")
    if len({member.offset is None for member in members}) > 1:
        raise ArgumentError(call.name, name, "mixed", "its members must be all NumPy or all pyopencl arrays")
    for index, member in enumerate(members[: call.batch_count]):
        label = f"{name}[{index}]" if isinstance(place, list) else name
        if member.offset is not None:
            _check_device_array(call, label, member)
        elif call.routine.operands[name].writes and not member.usable:
            raise ArgumentError(call.name, f"{label}.flags.writeable", False, "it is an output")
        check_room(call, name, label, member)
