"""Reads .btrace files. docs/capture.md gives the format byte by byte."""

import io
import struct
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import IO, Any

import msgpack
import xxhash

from blastrace.formats.entries import BadLine, Record
from blastrace.formats.json_call import call_from_json
from blastrace.routines import Call
from blastrace.routines.defaults import completed
from blastrace.routines.errors import LogError

MAGIC = b"\x89BTRACE\n"
VERSION = 1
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


@dataclass
class CapturedCall:
    """Its operands are given by the positions of their DATA records."""

    call: Call
    number: int  # in the recorded run, of which a capture may hold only a part
    site: str | None
    machine: Mapping[str, str]
    inputs: Mapping[str, int]
    outputs: Mapping[str, int] = field(default_factory=dict)
    outcome: str | None = None  # "ok", an error, or None if the call never returned
    seconds: float | None = None


def is_capture(stream: io.BufferedReader) -> bool:
    """By its first bytes, however few are left of it."""
    head = stream.peek()[: len(MAGIC)]
    return bool(head) and MAGIC.startswith(head)


def checksum(payload: bytes | bytearray) -> int:
    return xxhash.xxh3_128_intdigest(payload) % 2**64


class CaptureReader:
    """Iterates over the calls in constant memory. Afterwards, `cut` says whether the file ended inside a record."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self._stream, self._name = stream, name
        self.cut: str | None = None

    def __iter__(self) -> Iterator[CapturedCall]:
        machine: dict[str, str] = {}
        unfinished: OrderedDict[int, CapturedCall] = OrderedDict()  # threads return out of turn
        for position, kind, payload in self._records():
            try:
                fields = msgpack.unpackb(payload)
                if kind == Kind.MACHINE:
                    machine = {str(key): str(value) for key, value in fields.items()}
                elif kind == Kind.CALL:
                    number, site = int(fields["number"]), fields["site"] and str(fields["site"])
                    call, _ = completed(call_from_json(fields["call"]))
                    unfinished[number] = CapturedCall(call, number, site, machine, _positions(call, fields, position))
                elif kind == Kind.RETURN:
                    entry = unfinished[fields["number"]]
                    entry.outputs, entry.outcome = _positions(entry.call, fields, position), str(fields["outcome"])
                    entry.seconds = fields["seconds"] and float(fields["seconds"])
            except (ValueError, KeyError, TypeError, AttributeError, OverflowError, LogError) as error:
                raise self._damaged(position, f"its fields make no sense ({error!r:.200})") from None
            while unfinished and next(iter(unfinished.values())).outcome is not None:
                yield unfinished.popitem(last=False)[1]
        yield from unfinished.values()

    def data(self, position: int, size: int) -> bytearray:
        """The payload of a DATA record that the iteration has passed. The stream must be seekable."""
        resume = self._stream.tell()
        self._stream.seek(position)
        kind, length, wanted = self._head(position, self._stream.read(HEAD_SIZE))
        if (kind, length) != (Kind.DATA, size):
            raise self._damaged(position, f"a call needs {size:,} bytes of data here, but finds {length:,}")
        if position + length > resume:
            raise self._damaged(position, "it claims more bytes than lie before the call that uses it")
        payload = bytearray(size)
        self._stream.readinto(payload)  # type: ignore[attr-defined]
        self._stream.seek(resume)
        if checksum(payload) != wanted:
            raise self._damaged(position, "its checksum is wrong")
        return payload

    def _records(self) -> Iterator[tuple[int, int, bytes]]:
        """The position, kind and payload of each record but DATA, which is only checked."""
        position = self._preamble()
        while position and (head := self._stream.read(HEAD_SIZE)):
            if len(head) < HEAD_SIZE:
                return self._end_inside(position)
            kind, length, wanted = self._head(position, head)
            digest, chunks = xxhash.xxh3_128(), []
            for start in range(0, length, _CHUNK):
                chunk = self._stream.read(size := min(_CHUNK, length - start))
                if len(chunk) < size:
                    return self._end_inside(position)
                digest.update(chunk)
                if kind != Kind.DATA:
                    chunks.append(chunk)
            if digest.intdigest() % 2**64 != wanted:
                raise self._damaged(position, "its checksum is wrong")
            if kind != Kind.DATA:
                yield position, kind, b"".join(chunks)
            position += HEAD_SIZE + length
        return None

    def _preamble(self) -> int:
        """Where the records start, or 0 if the file ends before."""
        start = self._stream.read(PREAMBLE.size)
        if not MAGIC.startswith(start[: len(MAGIC)]):
            raise LogError(f"{self._name} is not a capture")
        if len(start) < PREAMBLE.size:
            self._end_inside(0)
            return 0
        if (version := PREAMBLE.unpack(start)[1]) != VERSION:
            raise LogError(f"{self._name} has format version {version}, but this blastrace reads version {VERSION}")
        return PREAMBLE.size

    def _head(self, position: int, head: bytes) -> tuple[int, int, int]:
        fields = head[: HEAD.size]
        if head[HEAD.size :] != HEAD_CHECKSUM.pack(xxhash.xxh32_intdigest(fields)):
            raise self._damaged(position, "the checksum of its head is wrong")
        kind, length, payload_checksum = HEAD.unpack(fields)
        limit = _LARGEST_DATA if kind == Kind.DATA else _LARGEST_OTHER
        if length > limit:
            raise self._damaged(position, f"it claims {length:,} bytes, and the limit is {limit:,}")
        return kind, length, payload_checksum

    def _end_inside(self, position: int) -> None:
        self.cut = f"{self._name} is cut off inside the record at byte {position}; the records before it are whole"

    def _damaged(self, position: int, reason: str) -> LogError:
        return LogError(f"{self._name} is damaged in the record at byte {position}: {reason}")


def _positions(call: Call, fields: Mapping[str, Any], limit: int) -> dict[str, int]:
    positions = {name: int(position) for name, position in fields["operands"].items()}
    if not all(name in call.routine.operands and 0 < position < limit for name, position in positions.items()):
        raise ValueError("an operand is unknown, or its data does not come earlier")
    return positions


def records(stream: IO[bytes], name: str) -> Iterator[Record | BadLine]:
    """The calls alone, for commands that take any log. A call's number stands in for a line's."""
    reader, number = CaptureReader(stream, name), 0
    for number, entry in enumerate(reader, 1):
        yield Record(entry.call, line=number, seconds=entry.seconds, source="capture", native=True)
    if reader.cut:
        yield BadLine(number + 1, reader.cut)
