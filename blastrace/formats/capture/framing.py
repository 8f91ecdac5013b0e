"""A capture's preamble, and the heads and checksums around its records, whatever those hold."""

import io
import struct
from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import IO, Any

import xxhash

from blastrace.routines.errors import LogError

MAGIC = b"\x89BTRACE\n"
VERSION = 2
PREAMBLE = struct.Struct("<8sI")
HEAD = struct.Struct("<IQQ")  # kind, the payload's length, the payload's checksum
HEAD_CHECKSUM = struct.Struct("<I")
HEAD_SIZE = HEAD.size + HEAD_CHECKSUM.size
_LARGEST_DATA, _LARGEST_OTHER = 2**40, 2**26
_CHUNK = 2**22


class Kind(IntEnum):
    MACHINE = 1
    DATA = 2
    CALL = 3
    RETURN = 4
    UNSEEN = 5
    # The recorder's.
    START = 6
    SITE = 7
    PASSED = 8
    INPUTS = 9
    OUTPUTS = 10
    FINISH = 11
    DURATION = 12


_DATA, _BRACKETS, _NO_KIND = int(Kind.DATA), {Kind.START, Kind.FINISH}, bytes(4)


def is_capture(stream: io.BufferedReader) -> bool:
    """By its first bytes, however few are left of it."""
    head = stream.peek()[: len(MAGIC)]
    return bool(head) and MAGIC.startswith(head)


checksum = xxhash.xxh64_intdigest
# By version: what hashes a payload, and a head. Only the low bits of each hash are kept.
_HASHES: dict[int, tuple[Callable[[Any], Any], Callable[[bytes], int]]] = {
    1: (xxhash.xxh3_128, xxhash.xxh32_intdigest),
    2: (xxhash.xxh64, checksum),
}


def head_of(kind: Kind, length: int, payload_checksum: int) -> bytes:
    fields = HEAD.pack(kind, length, payload_checksum)
    return fields + HEAD_CHECKSUM.pack(checksum(fields) % 2**32)


class Frames:
    """The records of a seekable stream. Once they have been read, `cut` says whether the file ends inside one."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self._stream, self._name = stream, name
        self.cut: str | None = None
        self.version = VERSION
        if len(preamble := stream.read(PREAMBLE.size)) < PREAMBLE.size:
            self._end_inside(0)
        elif (version := PREAMBLE.unpack(preamble)[1]) in range(1, VERSION + 1):
            self.version = version
        else:
            raise LogError(f"{name} has format version {version}, but this blastrace reads up to version {VERSION}")
        self._hasher, self._head_hash = _HASHES[self.version]
        self.unfinished = False  # whether the recorder started the file and did not finish it

    def __iter__(self) -> Iterator[tuple[int, int, bytes]]:
        """The position, kind and payload of each record but DATA, which is only checked. Passes may be nested."""
        stream, position = self._stream, PREAMBLE.size
        stream.seek(position)
        while head := stream.read(HEAD_SIZE):
            if len(head) < HEAD_SIZE:
                return self._end_inside(position)
            if self.unfinished and head.startswith(_NO_KIND) and not self._ends_finished():
                return None  # room that the recorder had taken and not yet used
            kind, length, wanted = self._head(position, head)
            payload = stream.read(min(length, _CHUNK) if kind == _DATA else length)
            digest, done = self._hasher(payload), len(payload)
            while done < length and (chunk := stream.read(min(length - done, _CHUNK))):
                digest.update(chunk)
                done += len(chunk)
            if done < length:
                return self._end_inside(position)
            if digest.intdigest() % 2**64 != wanted:
                raise self.damaged(position, "its checksum is wrong")
            if kind in _BRACKETS:
                self.unfinished = kind == Kind.START
            if kind != _DATA:
                yield position, kind, payload
                stream.seek(position + HEAD_SIZE + length)  # the caller may have read elsewhere
            position += HEAD_SIZE + length
        return None

    def data(self, position: int, size: int, limit: int) -> bytearray:
        """The payload of a DATA record, which must end before the position `limit`."""
        if not 0 < position < limit:
            raise self.damaged(limit, "an operand's data does not come earlier")
        self._stream.seek(position)
        kind, length, wanted = self._head(position, self._stream.read(HEAD_SIZE))
        if (kind, length) != (Kind.DATA, size):
            raise self.damaged(position, f"a call needs {size:,} bytes of data here, but finds {length:,}")
        if position + length > limit:
            raise self.damaged(position, "it claims more bytes than lie before the call that uses it")
        payload = bytearray(size)
        self._stream.readinto(payload)  # type: ignore[attr-defined]
        if self._hasher(payload).intdigest() % 2**64 != wanted:
            raise self.damaged(position, "its checksum is wrong")
        return payload

    def damaged(self, position: int, reason: str) -> LogError:
        return LogError(f"{self._name} is damaged in the record at byte {position}: {reason}")

    def _head(self, position: int, head: bytes) -> tuple[int, int, int]:
        fields = head[: HEAD.size]
        if head[HEAD.size :] != HEAD_CHECKSUM.pack(self._head_hash(fields) % 2**32):
            raise self.damaged(position, "the checksum of its head is wrong")
        kind, length, payload_checksum = HEAD.unpack(fields)
        limit = _LARGEST_DATA if kind == _DATA else _LARGEST_OTHER
        if length > limit:
            raise self.damaged(position, f"it claims {length:,} bytes, and the limit is {limit:,}")
        return kind, length, payload_checksum

    def _ends_finished(self) -> bool:
        self._stream.seek(-HEAD_SIZE, io.SEEK_END)
        return self._stream.read(HEAD_SIZE) == head_of(Kind.FINISH, 0, checksum(b""))

    def _end_inside(self, position: int) -> None:
        self.cut = f"{self._name} is cut off inside the record at byte {position}; the records before it are whole"
