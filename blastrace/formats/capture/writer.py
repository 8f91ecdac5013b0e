"""Writes .btrace files. Each record goes to the operating system at once, so a crash loses none that is whole."""

import os
from collections.abc import Mapping
from typing import Any, Protocol

import msgpack

from blastrace.formats.capture.framing import MAGIC, PREAMBLE, VERSION, Kind, checksum, head_of
from blastrace.formats.entries import Novelty, Operands, Unseen
from blastrace.formats.json_call import call_to_json
from blastrace.routines import Call


class Records(Protocol):
    """Where a capture's records go."""

    room: float  # the bytes of operands that may still be stored; negative once some did not fit

    def append(self, kind: Kind, payload: Any, payload_checksum: int) -> int:
        """Gives the record's position."""


class FileRecords:
    """A file that only we write to."""

    def __init__(self, fd: int, room: float = float("inf")) -> None:
        self._fd, self.room = fd, room
        self._position = 0

    def append(self, kind: Kind, payload: Any, payload_checksum: int) -> int:
        if not self._position:
            self._write(PREAMBLE.pack(MAGIC, VERSION), b"")
        position = self._position
        self._write(head_of(kind, len(payload), payload_checksum), payload)
        return position

    def _write(self, head: bytes, payload: Any) -> None:
        done = os.writev(self._fd, (head, payload))
        for part in (head, payload):
            while done < len(part):
                done += os.write(self._fd, memoryview(part)[done:])
            done -= len(part)
        self._position += len(head) + len(payload)


class CaptureWriter:
    """`start` comes first."""

    def __init__(self, records: Records, machine: Mapping[str, str]) -> None:
        self._records, self._machine = records, machine
        self._library: Mapping[str, str] = {}
        self._stored: dict[tuple[int, int], int] = {}  # the position of the data with each checksum and length

    @property
    def over_limit(self) -> bool:
        return self._records.room < 0

    def start(self) -> None:
        self.write_fields(Kind.MACHINE, dict(self._machine))

    def write_call(
        self,
        number: int,
        call: Call,
        before: Operands | None,
        site: str | None,
        library: Mapping[str, str],
        novelty: Novelty = Novelty.KNOWN,
        interface: str = "",
        alignments: Mapping[str, int] | None = None,
        via_package: bool = False,
    ) -> None:
        if library != self._library:
            self._library = library
            self.write_fields(Kind.MACHINE, {**self._machine, **library})
        fields = {"number": number, "call": call_to_json(call), "site": site, "operands": self._store(before or {})}
        known = {"novelty": int(novelty), "interface": interface, "alignments": dict(alignments or {})}
        known["via_package"] = via_package
        self.write_fields(Kind.CALL, fields | {key: value for key, value in known.items() if value})

    def write_return(self, number: int, after: Operands | None, outcome: str, seconds: float | None) -> None:
        fields = {"number": number, "outcome": outcome, "seconds": seconds, "operands": self._store(after or {})}
        self.write_fields(Kind.RETURN, fields)

    def write_unseen(self, unseen: Unseen) -> None:
        self.write_fields(Kind.UNSEEN, {"kind": unseen.kind, "text": unseen.text})

    def write_fields(self, kind: Kind, fields: Mapping[str, Any]) -> None:
        # An invalid call may hold an integer past 64 bits, and a path may hold bytes that are not text.
        payload = msgpack.packb(fields, default=str, unicode_errors="backslashreplace")
        self._records.append(kind, payload, checksum(payload))

    def _store(self, operands: Operands) -> dict[str, int]:
        """All of the operands or, past the limit, none."""
        if self.over_limit:
            return {}
        payloads = {name: elements.ravel().view("u1") for name, elements in operands.items()}
        keys = {name: (checksum(payload), len(payload)) for name, payload in payloads.items()}
        new = {key: payloads[name] for name, key in keys.items() if key not in self._stored}
        self._records.room -= sum(map(len, new.values()))
        if self.over_limit:
            return {}
        for key, payload in new.items():
            self._stored[key] = self._records.append(Kind.DATA, payload, key[0])
        return {name: self._stored[key] for name, key in keys.items()}
