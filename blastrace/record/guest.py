"""Serves a thread of a program that uses blastrace itself: see layers/relay.py and client.py."""

import json
import socket
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Any

import numpy as np
import structlog

from blastrace.formats import call_from_json
from blastrace.layers.diagnostics import warn
from blastrace.layers.session import Session
from blastrace.layers.settings import read_settings
from blastrace.operands import Snapshot
from blastrace.record.logs import Ongoing, Origin
from blastrace.record.shape import shape_of
from blastrace.routines import Call, Mode
from blastrace.routines.dtypes import DTYPES
from blastrace.routines.errors import Error, LogError

if TYPE_CHECKING:
    from blastrace.record.server import Server


class Guest:
    def __init__(self, server: "Server", connection: socket.socket) -> None:
        self._server, self._logs, self._socket = server, server.logs, connection
        self._process = 0
        self._operands: dict[str, bytes] | None = None  # of the current request
        self._ongoing: Ongoing | None = None

    def serve(self) -> None:
        """Until the peer is gone, which raises EOFError or ConnectionError."""
        requests = [self.wants, self.begin, self.end, self.log_handle, self.note, self.watch, self.unwatch]
        methods: dict[str, Any] = {method.__name__: method for method in requests}
        with Connection(self._socket.dup().detach()) as connection:
            while True:
                request, self._process, names, fields = json.loads(connection.recv_bytes())
                self._operands = None if names is None else {name: connection.recv_bytes() for name in names}
                try:
                    with self._server.turn():
                        answer = methods[request](**fields) or {}
                except Error as error:
                    answer = {"error": str(error)}
                connection.send_bytes(json.dumps(answer).encode())

    def wants(self, name: str) -> dict[str, bool]:
        logs = self._logs
        return {
            "operands": logs.want_operands(self._process, name),
            "end": any(session.events or session.inspector for session in logs.sessions(self._process, name)),
            "notes": logs.session.notes and logs.wants(name),
        }

    def begin(self, call: Any, thread: str, site: str | None, library: dict[str, str], context: dict[str, Any]) -> None:
        self._ongoing = None
        try:
            made = call_from_json(call)
        except LogError as error:
            warn(f"an invalid call at {site} is not logged: {error}")
            return
        if self._server.tally:
            self._server.tally.add_call(made)
        structlog.contextvars.clear_contextvars()
        structlog.contextvars.bind_contextvars(**context)
        self._ongoing = self._logs.begin(made, Origin(self._process, thread, site, library), self._snapshot(made), {})

    def end(self, outcome: str, **times: float | None) -> None:
        if ongoing := self._ongoing:
            self._logs.end(ongoing, self._snapshot(ongoing.call), outcome, **times)

    def log_handle(self, name: str, value: int | str | None, mode: list[bool]) -> None:
        self._logs.session.log_handle(name, value, Mode(*mode))

    def note(self, kind: str, details: dict[str, str]) -> None:
        self._logs.session.note(kind, details)

    def watch(self, path: str, capture: bool) -> dict[str, int]:
        layer = "capture" if capture else "trace"
        session = Session(read_settings({}, layers=layer, **{f"{layer}_path": path.replace("%", "%%")}))
        self._logs.watchers[session] = self._process
        self._server.set_routes()
        return {"watch": id(session)}

    def unwatch(self, watch: int) -> None:
        for session, process in list(self._logs.watchers.items()):
            if (id(session), process) == (watch, self._process):  # a fork that leaves the block ends nothing
                del self._logs.watchers[session]
                session.close()
        shape_of.cache_clear()  # shapes hold loggers, and those their session
        self._server.set_routes()

    def _snapshot(self, call: Call) -> Snapshot | None:
        if self._operands is None:
            return None
        return {
            name: np.ndarray((call.batch_count, call.layout(name).stored), DTYPES[call.precision.of[name]], data)
            for name, data in self._operands.items()
        }
