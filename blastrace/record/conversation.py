"""Serves a thread of the program whose calls come over the socket, because their operands are needed."""

import socket
import struct
import time
from typing import TYPE_CHECKING

from blastrace.operands import Snapshot
from blastrace.record import transfer
from blastrace.record.logs import Ongoing
from blastrace.record.shape import Shape, shape_of
from blastrace.record.wire import NANOSECONDS, RECORD, Action, command
from blastrace.routines.errors import Error

if TYPE_CHECKING:
    from blastrace.record.device import Device
    from blastrace.record.server import Server


class Conversation:
    def __init__(self, server: "Server", connection: socket.socket) -> None:
        self._server, self._connection = server, connection
        self._record = b""  # of the current call

    def serve(self) -> None:
        """Until the peer is gone, which raises EOFError or ConnectionError."""
        while True:
            self._record = self._read(RECORD.size)
            try:
                last_words = self._call()
            except Error as error:
                self._server.failure = self._server.failure or error
                last_words = command(Action.ABORT)
            self._connection.sendall(last_words)

    def _call(self) -> bytes:
        server, device = self._server, self._server.device
        _, packed, _, process, thread, site, *values = RECORD.unpack(self._record)
        shape = shape_of(packed)
        call = shape.call_with(values[:4], values[4:])
        with server.turn() as logs:
            origin = server.reader.origin(process, thread, site)
            needs_operands = bool(device) or logs.want_operands(process, call.name)
            if not needs_operands:
                server.set_routes()
            if server.tally:
                server.tally.add_records(self._record)
        origin = origin._replace(library=device.library) if device else origin
        before = None
        try:
            before = self._fetch(shape, transfer.inputs(call)) if needs_operands and not shape.refusal else None
        finally:  # a call that dies of a wild pointer is logged too
            with server.turn() as logs:
                ongoing = logs.begin(call, origin, before, shape.loggers)
        if shape.refusal:
            self._end(ongoing, None, str(shape.refusal))
            return command(Action.REFUSE, shape.position(shape.refusal.argument)) if device else command(Action.FORWARD)
        if device:
            return self._run_here(device, shape, ongoing, before) + command(Action.DONE)
        self._run_there(shape, ongoing, fetch=before is not None)
        return command(Action.DONE)

    def _run_there(self, shape: Shape, ongoing: Ongoing, fetch: bool) -> None:
        self._connection.sendall(command(Action.RUN))
        (nanoseconds,) = NANOSECONDS.unpack(self._read(NANOSECONDS.size))
        after = self._fetch(shape, shape.call.routine.outputs) if fetch else None
        self._end(ongoing, after, "ok", host_seconds=nanoseconds / 1e9)

    def _run_here(self, device: "Device", shape: Shape, ongoing: Ongoing, before: Snapshot | None) -> bytes:
        session, call, start = self._server.logs.session, ongoing.call, time.perf_counter()
        try:
            if before is None:
                raise Error(f"{call.name}: its operands do not fit in this machine's memory")
            after, seconds = device.run(call, before, session.note if session.notes and session.wants(call) else None)
        except Error as error:
            self._end(ongoing, None, str(error))
            raise
        self._end(ongoing, after, "ok", host_seconds=time.perf_counter() - start, device_seconds=seconds)
        return transfer.results(shape, after)

    def _end(self, ongoing: Ongoing, after: Snapshot | None, outcome: str, **times: float | None) -> None:
        with self._server.turn() as logs:
            if self._server.tally:
                self._server.tally.add_time(self._record, times.get("host_seconds") or 0.0)
            logs.end(ongoing, after, outcome, **times)

    def _fetch(self, shape: Shape, names: tuple[str, ...]) -> Snapshot | None:
        try:
            return transfer.fetch(self._connection, shape, names)
        except (MemoryError, ValueError, struct.error):  # sizes that no memory holds; nothing has been asked for yet
            return None

    def _read(self, size: int) -> bytes:
        transfer.read_into(self._connection, memoryview(data := bytearray(size)))
        return bytes(data)
