"""Writes .btrace files. Each record goes to the operating system at once, so a crash loses none that is whole."""

import os
from collections.abc import Mapping
from typing import Any

import msgpack
import xxhash

from blastrace.formats.capture.framing import HEAD, HEAD_CHECKSUM, MAGIC, PREAMBLE, VERSION, Kind, checksum
from blastrace.formats.json_call import call_to_json
from blastrace.routines import Call


class CaptureWriter:
    """Operands are NumPy arrays of their stored elements. `start` comes first."""

    def __init__(self, fd: int, machine: Mapping[str, str], limit: float = float("inf")) -> None:
        self._fd, self._machine, self._room = fd, machine, limit
        self._position = 0
        self._library: Mapping[str, str] = {}
        self._stored: dict[int, int] = {}  # the position of the data with each 128-bit hash
        self.over_limit = False

    def start(self) -> None:
        self._write(PREAMBLE.pack(MAGIC, VERSION))
        self._append_fields(Kind.MACHINE, dict(self._machine))

    def write_call(
        self, number: int, call: Call, before: Mapping[str, Any] | None, site: str | None, library: Mapping[str, str]
    ) -> None:
        if library != self._library:
            self._library = library
            self._append_fields(Kind.MACHINE, {**self._machine, **library})
        fields = {"number": number, "call": call_to_json(call), "site": site, "operands": self._store(before or {})}
        self._append_fields(Kind.CALL, fields)

    def write_return(self, number: int, after: Mapping[str, Any] | None, outcome: str, seconds: float | None) -> None:
        fields = {"number": number, "outcome": outcome, "seconds": seconds, "operands": self._store(after or {})}
        self._append_fields(Kind.RETURN, fields)

    def _store(self, operands: Mapping[str, Any]) -> dict[str, int]:
        """All of the operands or, past the limit, none."""
        if self.over_limit:
            return {}
        payloads = {name: elements.ravel().view("u1") for name, elements in operands.items()}
        hashes = {name: xxhash.xxh3_128_intdigest(payload) for name, payload in payloads.items()}
        new = {digest: payloads[name] for name, digest in hashes.items() if digest not in self._stored}
        self._room -= sum(map(len, new.values()))
        if self._room < 0:
            self.over_limit = True
            return {}
        for digest, payload in new.items():
            self._stored[digest] = self._position
            self._append(Kind.DATA, payload, digest % 2**64)
        return {name: self._stored[digest] for name, digest in hashes.items()}

    def _append_fields(self, kind: Kind, fields: Mapping[str, Any]) -> None:
        # An invalid call may hold an integer past 64 bits, and a path may hold bytes that are not text.
        payload = msgpack.packb(fields, default=str, unicode_errors="backslashreplace")
        self._append(kind, payload, checksum(payload))

    def _append(self, kind: Kind, payload: Any, payload_checksum: int) -> None:
        head = HEAD.pack(kind, len(payload), payload_checksum)
        self._write(head + HEAD_CHECKSUM.pack(xxhash.xxh32_intdigest(head)), payload)

    def _write(self, head: bytes, payload: Any = b"") -> None:
        done = os.writev(self._fd, (head, payload))
        for part in (head, payload):
            while done < len(part):
                done += os.write(self._fd, memoryview(part)[done:])
            done -= len(part)
        self._position += len(head) + len(payload)
