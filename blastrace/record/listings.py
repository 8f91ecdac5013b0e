"""Reads the recorder's calls. A call's key is its entry point, whether it is inner, and its words."""

import ctypes
import struct

from blastrace.formats.capture.native import CallHead
from blastrace.interfaces.passed import PassedShape, passed_shape_of
from blastrace.record import schema
from blastrace.record.schema import PassedCall
from blastrace.routines import Call

_KEY_START = CallHead.entry.offset
_KEY_HEAD = struct.Struct("=2H")
_WORDS_START = _KEY_HEAD.size
_KEY_SIZE = ctypes.sizeof(PassedCall) - _KEY_START
_BEFORE_KEY = schema.Listing.call.offset + _KEY_START - schema.Listing.device_nanoseconds.offset

BRIEF_LISTING = struct.Struct(f"<2Q{_BEFORE_KEY}x{_KEY_SIZE}s")  # event, nanoseconds, key
assert BRIEF_LISTING.size == ctypes.sizeof(schema.Listing)
assert ctypes.sizeof(CallHead) == _KEY_START + _WORDS_START


def key_of(call: PassedCall) -> bytes:
    return bytes(call)[_KEY_START:]


def shape_for(key: bytes) -> PassedShape:
    entry, inner = _KEY_HEAD.unpack_from(key)
    return passed_shape_of(schema.ENTRIES[entry], key[_WORDS_START:], bool(inner))


def brief_call_of(key: bytes) -> Call:
    return shape_for(key).brief_call(key[_WORDS_START:])


def call_of(key: bytes) -> Call:
    return shape_for(key).call_with(key[_WORDS_START:])
