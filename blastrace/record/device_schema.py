"""What the recorder and the server share about calls on a device: c/device.c has their life."""

import ctypes
from ctypes import Structure, c_bool, c_int32, c_uint8, c_uint32, c_uint64
from enum import IntEnum

from blastrace.formats.capture.native import CallHead
from blastrace.record.schema import Listing

SCALAR_BYTES = 16


class DeviceEvent(IntEnum):
    """In the ring, beside the events of calls on the host."""

    PIECE = 2  # of a DeviceHead and what follows it
    LAST_PIECE = 3
    RETURNED = 4  # a DeviceStep
    TIMED = 5  # another, once the device has done the work


class DeviceListing(Structure):
    _fields_ = (
        ("event", c_uint64),
        ("number", c_uint64),
        ("length", c_uint64),
        ("data", c_uint8 * (ctypes.sizeof(Listing) - 3 * ctypes.sizeof(c_uint64))),
    )


class DeviceHead(Structure):
    """There follow the words, the queries' answers, the floating-point registers, and what arguments point to."""

    _fields_ = (("head", CallHead), ("in_graph", c_uint32), ("has_scalars", c_uint32))


class Step(IntEnum):
    """Of a call whose operands may be wanted. The data of the areas that were last named follows all but the first."""

    PLAN = 0  # the reply names the areas of its operands, or with Decision.FETCH those that must be read before
    FETCHED = 1  # the same
    BEGIN = 2
    END = 3


class DeviceStep(Structure):
    _fields_ = (
        ("number", c_uint64),
        ("host_nanoseconds", c_uint64),
        ("device_nanoseconds", c_uint64),  # 0 if unknown
        ("status", c_int32),
        ("step", c_uint8),
        ("is_copied", c_bool),
        ("will_be_timed", c_bool),
    )


class AreaRow(Structure):
    _fields_ = (
        ("memory", c_uint64),
        ("address", c_uint64),
        ("size", c_uint64),
        ("is_read", c_bool * 2),
    )  # before, after
