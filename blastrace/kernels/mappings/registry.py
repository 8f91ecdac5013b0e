"""Turns a call into plans, through the function registered for its routine."""

import inspect
from collections.abc import Callable
from functools import cache
from importlib import import_module
from itertools import pairwise
from typing import Any

from blastrace.kernels.runtime.device import Device
from blastrace.kernels.runtime.plan import Plan, Scalar, View
from blastrace.routines import Call, Ref, Routine
from blastrace.routines.errors import UnsupportedError
from blastrace.routines.types import is_complex

Mapper = Callable[..., None]
_MAPPERS: dict[str, tuple[Mapper, list[str]]] = {}  # each with the names of the arguments that it takes


def maps(*routines: str) -> Callable[[Mapper], Mapper]:
    """Registers how these routines, and their batched forms, run.

    The function takes a plan, then by name whichever of the call's arguments it needs: operands as Views, scalars
    as Scalars, the rest as they are. One with a default may be missing from the routine. An empty call reaches it
    only if the routine has a result.
    """

    def register(function: Mapper) -> Mapper:
        _MAPPERS.update(dict.fromkeys(routines, (function, list(inspect.signature(function).parameters)[1:])))
        return function

    return register


def is_mapped(routine: Routine) -> bool:
    """Whether there are kernels for the routine."""
    _load_mappers()
    return routine.base in _MAPPERS


@cache
def _load_mappers() -> None:
    for module in ("level1", "level2", "level3"):
        import_module(f"{__package__}.{module}")


def missing_kernels(device: Device, call: Call) -> str | None:
    """Why the device cannot run this routine in this precision, if so."""
    if not is_mapped(call.routine):
        return f"blastrace has no OpenCL kernels for {call.name}"
    if call.precision.compute.startswith("f64") and not device.has_fp64:
        return f"{call.name} needs fp64, which the device {device.name} lacks"
    return None


def plans_for(device: Device, call: Call) -> list[Plan]:
    """One plan for a valid call; or one for each problem of a `_batched` call whose members lie irregularly."""
    if reason := missing_kernels(device, call):
        raise UnsupportedError(reason)
    if call.does_nothing:
        return []
    strides = {name: _regular_stride(call, name) for name in call.routine.operands}
    if None in strides.values():
        return [_plan(device, call, dict.fromkeys(strides, 0), member, 1) for member in range(call.batch_count)]
    return [_plan(device, call, strides, 0, call.batch_count)]


def _regular_stride(call: Call, name: str) -> int | None:
    if isinstance(call.args[name], Ref):
        return call.stride(name)
    members = call.args[name][: call.batch_count]
    steps = {after.offset - before.offset for before, after in pairwise(members)}
    if len(steps) > 1 or len({member.buffer for member in members}) > 1:
        return None
    stride: int = steps.pop() if steps else 0
    shared_output = stride == 0 and len(members) > 1 and call.routine.operands[name].writes
    return None if shared_output else stride


def _plan(device: Device, call: Call, strides: dict[str, Any], first: int, count: int) -> Plan:
    function, wanted = _MAPPERS[call.routine.base]
    scalars = {name: Scalar(name, is_real=not is_complex(call.precision.of[name])) for name in call.routine.scalars}
    args = {**call.args, **scalars}
    for name, stride in strides.items():
        ref, layout = call.member(name, first), call.layout(name)
        args[name] = View(ref.buffer, call.precision.of[name], layout._replace(start=layout.start + ref.offset), stride)
    plan = Plan(device, call.precision.compute, count)
    function(plan, **{name: args[name] for name in wanted if name in args})
    return plan
