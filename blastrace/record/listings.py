"""Reads the recorder's calls. A call's key is its entry point, whether it is inner, and its words."""

import ctypes
import re
import struct
from collections.abc import Iterator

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

_OF_DEVICE = re.compile(b"[^%s]" % bytes(schema.Event))


def split_by_device(block: bytes) -> Iterator[tuple[bytes, bool]]:
    """Runs of the host's listings, and single ones of a device's."""
    size, start = BRIEF_LISTING.size, 0
    for found in _OF_DEVICE.finditer(block[::size]):
        if found.start() > start:
            yield block[start * size : found.start() * size], False
        yield block[found.start() * size : found.end() * size], True
        start = found.end()
    if start * size < len(block):
        yield block[start * size :], False


def key_of(call: PassedCall) -> bytes:
    return bytes(call)[_KEY_START:]


def shape_for(key: bytes) -> PassedShape:
    entry, inner = _KEY_HEAD.unpack_from(key)
    return passed_shape_of(schema.ENTRIES[entry], key[_WORDS_START:], bool(inner))


def brief_call_of(key: bytes) -> Call:
    return shape_for(key).brief_call(key[_WORDS_START:])


def call_of(key: bytes) -> Call:
    return shape_for(key).call_with(key[_WORDS_START:])
