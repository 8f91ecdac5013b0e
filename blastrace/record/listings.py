"""Reads the recorder's calls. A call's key is its entry point and its words, and is equal for calls that repeat."""

import ctypes
import struct
import sys

from blastrace.formats.capture.native import CallHead
from blastrace.interfaces.passed import PassedShape, passed_shape_of
from blastrace.record import schema
from blastrace.record.schema import PassedCall
from blastrace.routines import Call

_KEY_START = CallHead.entry.offset
_WORDS_START = ctypes.sizeof(CallHead) - _KEY_START
_KEY_SIZE = ctypes.sizeof(PassedCall) - _KEY_START
_BEFORE_KEY = schema.Listing.call.offset + _KEY_START - schema.Listing.device_nanoseconds.offset

BRIEF_LISTING = struct.Struct(f"<2Q{_BEFORE_KEY}x{_KEY_SIZE}s")  # event, nanoseconds, key
assert BRIEF_LISTING.size == ctypes.sizeof(schema.Listing)


def key_of(call: PassedCall) -> bytes:
    return bytes(call)[_KEY_START:]


def shape_for(key: bytes) -> PassedShape:
    return passed_shape_of(schema.ENTRIES[int.from_bytes(key[:_WORDS_START], sys.byteorder)], key[_WORDS_START:])


def brief_call_of(key: bytes) -> Call:
    return shape_for(key).brief_call(key[_WORDS_START:])


def call_of(key: bytes) -> Call:
    return shape_for(key).call_with(key[_WORDS_START:])
