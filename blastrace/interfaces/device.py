"""What the libraries that work in a device's memory share: how their functions are described, and what a call asks."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple

from blastrace.routines import Call, Precision, Routine
from blastrace.routines.aliasing import aliased
from blastrace.routines.types import Number, is_complex, real_of

ON_DEVICE, ON_HOST = 0, 1  # as a place's memory, where that is no OpenCL buffer
PART_FORMATS = {"f16_r": "e", "f32_r": "f", "f64_r": "d", "i32_r": "i"}


class Runtime(IntEnum):
    CUDA = 0
    OPENCL = 1


class ArgumentKind(IntEnum):
    """How an argument is passed."""

    INT = 0  # of 32 bits, as enums are
    LONG = 1
    ADDRESS = 2
    SCALAR = 3
    SCALAR_ADDRESS = 4  # in the device's memory, if the pointer mode says so
    SCALARS = 5  # the address of one for each member of the batch
    OFFSETS = 6  # likewise


class Query(NamedTuple):
    """A setting that the library tells, of a handle or a descriptor among the arguments."""

    name: str
    getter: str
    argument: str
    attribute: int | None = None  # its number, if the getter takes one
    format: str = "i"  # as `struct` has it


class Place(NamedTuple):
    memory: int  # a cl_mem, ON_DEVICE or ON_HOST
    address: int  # in bytes


class Area(NamedTuple):
    place: Place
    size: int


class Request(NamedTuple):
    """A column-major call, and where its data lies. Scalars that lie on the device are None until they are fetched."""

    call: Call
    interface: str
    places: Mapping[str, Place | Sequence[Place]]  # for a `_batched` operand, of each member
    to_fetch: Mapping[str, Area] = {}  # the values that must be read from the device before `places` is complete
    stored_as: Mapping[str, str] = {}  # the operands whose type in memory is not the call's
    conjugated: tuple[str, ...] = ()
    index_shift: int = 0  # what to add to the result
    unmodelled: str | None = None  # why the call does not say all that was asked


@dataclass(frozen=True, eq=False)
class DeviceFunction:
    symbol: str
    routine: Routine
    precision: Precision  # the first, if there are arguments that pick one

    runtime: ClassVar[Runtime]
    queries: ClassVar[tuple[Query, ...]] = ()

    @property
    def arguments(self) -> Mapping[str, ArgumentKind]:
        """In order."""
        raise NotImplementedError

    @property
    def logged_names(self) -> tuple[str, ...]:
        return (self.precision.name,)

    def requests(self, values: Mapping[str, Any]) -> list[Request]:
        """`values` has the arguments, the queries' answers, the library's facts, and as `*name` what one points to."""
        raise NotImplementedError

    def refusal(self, status: int) -> str:
        raise NotImplementedError


def scalar_in(data: bytes, type_name: str) -> Number:
    if type_name == "bf16_r":
        return scalar_in(bytes(2) + data, "f32_r")
    part = PART_FORMATS.get(real_of(type_name), "b")
    if is_complex(type_name):
        return complex(*struct.unpack_from(2 * part, data))
    value: Number = struct.unpack_from(part, data)[0]
    return value


def with_refs(call: Call, places: Mapping[str, Place]) -> Call:
    """The call with its operands named, so that those which overlap share a buffer."""
    named = [name for name in places if name in call.routine.parameters]
    return aliased(call, {name: (places[name].memory << 66) + places[name].address for name in named})
