"""CLBlast's functions: CBLAS's arguments, with a buffer and an offset for each operand, and a queue and an event.

Its C++ templates take the same arguments as its C functions.
"""

import ctypes
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from blastrace.interfaces import cblas, netlib, row_major
from blastrace.interfaces.c_types import c_scalar
from blastrace.interfaces.device import ArgumentKind, DeviceFunction, Place, Request, Runtime, scalar_in, with_refs
from blastrace.routines import ROUTINES, Call, Precision, Role, Routine, Terms
from blastrace.routines.types import TYPES, is_integer, real_of

FILE = "libclblast.so.1"
# The statuses that mean "not supported", and not "went wrong".
REFUSALS = {-1024: "has not implemented", -2044: "has no fp64 for", -1023: "refuses", -1017: "refuses"}
# A template's name ends here, at its result. What follows differs between versions.
END_OF_TEMPLATE = "EENS_10StatusCode"

_GUARD_ZONE = 256  # bytes
_STATUSES = {
    -1024: "NotImplemented",
    -1017: "InvalidDimension",
    -2049: "InvalidBatchCount",
    -2044: "NoDoublePrecision",
    -2045: "NoHalfPrecision",
    -2043: "InvalidVectorScalar",
    -2042: "InsufficientMemoryScalar",
    -36: "InvalidCommandQueue",
    -38: "InvalidMemObject",
    -11: "OpenCLBuildProgramFailure",
    **{-1022 + i: f"Invalid{name}" for i, name in enumerate(["MatrixA", "MatrixB", "MatrixC", "VectorX", "VectorY"])},
    **{-1016 + i: f"InvalidLeadDim{name}" for i, name in enumerate("ABC")},
    **{-1013 + i: f"InvalidIncrement{name}" for i, name in enumerate("XY")},
    **{-1011 + i: f"InsufficientMemory{name}" for i, name in enumerate("ABCXY")},
}
_MANGLED_TYPES = {"f16_r": "t", "f32_r": "f", "f64_r": "d", "f32_c": "St7complexIfE", "f64_c": "St7complexIdE"}
_BEYOND_NETLIB = ("haxpy", "hdot", "hgemm", "isamin", "idamin", "icamin", "izamin")
_BATCHED = ("axpy_batched", "gemm_batched", "gemm_strided_batched")


def symbol(call: Call) -> str:
    return _c_name(call.name)


def as_run(call: Call) -> Call:
    return call.on_terms(Terms(sums="f16") if call.precision.types[0] == "f16_r" and call.flops else None)


def takes_whole(call: Call) -> bool:
    """We make other batches as loops."""
    return call.routine.batching == "strided_batched" and call.routine.name in _BATCHED


def room_before(call: Call, interface: str, alignment: int) -> int:
    """The bytes of a buffer before its first operand. CLBlast picks its kernels by offsets, so a program's are kept.

    Other calls keep their guard zone, unless they return an index: version 1.5.3 adds the offset to that.
    """
    if interface.startswith("clblast"):
        return alignment
    return 0 if call.routine.result and is_integer(call.precision.of[call.routine.result]) else _GUARD_ZONE


def _c_name(logged: str) -> str:
    """Such as CLBlastScnrm2, CLBlastiSamax or CLBlastDgemmStridedBatched."""
    return "CLBlast" + re.sub(r"(?:^(i?)|_)(\w)", lambda match: (match[1] or "") + match[2].upper(), logged)


def _template_name(routine: Routine, precision: Precision) -> str:
    """Mangled, as far as END_OF_TEMPLATE."""
    data = precision.types[0]
    name = "dotu" if precision.name.endswith("dotu") else routine.name.removeprefix("i")
    name = "".join(map(str.capitalize, name.split("_")))
    # A routine that takes only real scalars is a template of their type, and her2k is one of both.
    scalar_types = [precision.of[scalar] for scalar in routine.scalars]
    types = dict.fromkeys(scalar_types if real_of(data) in scalar_types else [data])
    return f"_ZN7clblast{len(name)}{name}I{''.join(_MANGLED_TYPES[each] for each in types)}"


@cache
def parameters(routine: Routine) -> dict[str, ArgumentKind]:
    """Without the queue and the event."""
    for_each = routine.batching == "batched"
    by_role = {Role.FLAG: ArgumentKind.INT, Role.SCALAR: ArgumentKind.SCALARS if for_each else ArgumentKind.SCALAR}
    roles = list(cblas.parameters(routine).items())
    if routine.result:
        roles.insert(1, (routine.result, Role.OPERAND))  # it follows the length
    passed: dict[str, ArgumentKind] = {}
    for name, role in roles:
        if role is Role.OPERAND:
            passed |= {
                name: ArgumentKind.ADDRESS,
                f"{name}_offset": ArgumentKind.OFFSETS if for_each else ArgumentKind.LONG,
            }
        else:
            passed[name] = by_role.get(role, ArgumentKind.LONG)
    return passed


def arguments(call: Call, places: Mapping[str, tuple[int, int]], queue: int) -> list[Any]:
    """For ctypes. `places` has the cl_mem and the offset of each operand, a result too."""
    values = {"layout": "C", **call.args}
    for name, (memory, offset) in places.items():
        values |= {name: memory, f"{name}_offset": offset}
    passed: list[Any] = []
    for name, how in parameters(call.routine).items():
        if how is ArgumentKind.INT:
            passed.append(cblas.ENUMS[name][values[name]])
        elif how is ArgumentKind.SCALAR:
            passed.append(c_scalar(call.precision.of[name], values[name]))
        else:
            passed.append(ctypes.c_size_t(values[name]))
    return [*passed, ctypes.byref(ctypes.c_void_p(queue)), None]


@dataclass(frozen=True, eq=False)
class ClblastFunction(DeviceFunction):
    runtime = Runtime.OPENCL

    @cached_property
    def arguments(self) -> Mapping[str, ArgumentKind]:
        return parameters(self.routine) | {"queue": ArgumentKind.ADDRESS, "event": ArgumentKind.ADDRESS}

    def refusal(self, status: int) -> str:
        return f"CLBlast returned {_STATUSES.get(status, 'an error')} ({status})"

    def requests(self, values: Mapping[str, Any]) -> list[Request]:
        """A batch whose members have different scalars is a call for each."""
        routine, sizes = self.routine, {name: TYPES[self.precision.of[name]].size for name in self.routine.scalars}
        if routine.batching != "batched":
            return [self._request(values)]
        count = len(values["*alpha"]) // sizes["alpha"]
        offsets = {name: memoryview(values[f"*{name}_offset"]).cast("Q") for name in routine.operands}
        differ = any(values["*" + name] != values["*" + name][:size] * count for name, size in sizes.items())
        batches = [range(member, member + 1) for member in range(count)] if differ else [range(count)]
        requests = []
        for members in batches:
            own = {
                name: values["*" + name][members.start * size :][:size] or bytes(size) for name, size in sizes.items()
            }
            own |= {f"{name}_offset": each[members.start : members.stop] for name, each in offsets.items()}
            requests.append(self._request({**values, **own, **({"batch_count": 1} if differ else {})}))
        return requests

    def _request(self, values: Mapping[str, Any]) -> Request:
        routine, precision = self.routine, self.precision
        args: dict[str, Any] = {name: values.get(name) for name in routine.params}
        args |= {name: _flag(name, values[name]) for name in routine.named(Role.FLAG)}
        args |= {name: scalar_in(values[name], precision.of[name]) for name in routine.scalars}
        returns_index = routine.result is not None and precision.of[routine.result] == "i64_r"
        stored_as = {routine.result: "i32_r"} if routine.result and returns_index else {}
        for name in filter(values.__contains__, routine.operands):
            size, offset = TYPES[stored_as.get(name, precision.of[name])].size, values[f"{name}_offset"]
            at = [Place(values[name], each * size) for each in offset] if routine.batching == "batched" else None
            args[name] = Place(values[name], offset * size) if at is None else at
        layout, conjugated = _flag("layout", values.get("layout", cblas.ENUMS["layout"]["C"])), tuple[str, ...]()
        if layout == "R":
            conjugated, args = row_major.conjugated(routine, precision, args), row_major.column_major(routine, args)
        args |= {name: args[source] for name, source in netlib.aliases(routine).items()}
        places = {name: args[name] for name in routine.operands}
        call = Call(routine, precision, {name: None if name in places else args[name] for name in routine.params})
        starts = {name: at if isinstance(at, Place) else next(iter(at), Place(0, 0)) for name, at in places.items()}
        starts |= {name: Place(2**64 + number, 0) for number, name in enumerate(conjugated, 1)}  # logged as copies
        call = as_run(with_refs(call, starts))
        return Request(
            call,
            "clblast_row_major" if layout == "R" else "clblast",
            places,
            stored_as=stored_as,
            conjugated=conjugated,
            index_shift=int(returns_index),
            unmodelled=None if layout in cblas.ENUMS["layout"] else f"its layout is {layout}",
        )


def _flag(name: str, number: int) -> str:
    return next((letter for letter, each in cblas.ENUMS[name].items() if each == number), str(number))


@cache
def functions() -> list[ClblastFunction]:
    return [
        ClblastFunction(name, routine, precision)
        for routine, precision in _offered()
        for name in (_c_name(precision.name), _template_name(routine, precision), *_with_buffer(routine, precision))
    ]


def _with_buffer(routine: Routine, precision: Precision) -> list[str]:
    """A form that takes room to work in, as a last argument."""
    return [_c_name(precision.name) + "WithTempBuffer"] if routine is ROUTINES["gemm"] else []


def _offered() -> Iterator[tuple[Routine, Precision]]:
    for routine in ROUTINES.values():
        for precision in {each.name: each for each in routine.precisions[::-1]}.values():
            has_real_variant = routine.real_variant and precision.of[routine.real_variant] != precision.types[0]
            is_standard = precision.netlib and not has_real_variant and "dsdot" not in routine.name
            if is_standard or precision.name in _BEYOND_NETLIB or routine.name in _BATCHED:
                yield routine, precision
