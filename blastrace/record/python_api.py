"""Serves a program that uses blastrace itself: see layers/relay.py and client.py."""

import io
import itertools
import json
from dataclasses import replace
from typing import Any

from blastrace.formats import Record, call_from_json
from blastrace.formats.entries import Operands
from blastrace.layers.diagnostics import warn
from blastrace.layers.observer import End, Ending, Need, Origin, begin_all
from blastrace.layers.session import Session
from blastrace.layers.settings import NO_OPERANDS, read_settings
from blastrace.record.channel import Channel
from blastrace.record.findings import Findings
from blastrace.record.logs import Logs, Watch
from blastrace.record.schema import Decision, Reply
from blastrace.record.tally import Batches
from blastrace.routines import Call, Mode
from blastrace.routines.errors import Error, LogError


class PythonApi:
    """Each request is a method."""

    def __init__(self, channel: Channel, logs: Logs, findings: Findings, counted: Batches) -> None:
        self._channel, self._logs, self._findings, self._counted = channel, logs, findings, counted
        self._process = 0
        self._data: dict[str, bytes] | None = None  # the operands of the current request
        self._awaited: dict[int, tuple[Call, End]] = {}
        self._tokens = itertools.count(1)
        requests = (self.need, self.begin, self.end, self.log_handle, self.note, self.watch, self.unwatch)
        self._methods: dict[str, Any] = {method.__name__: method for method in requests}

    def answer(self, message: memoryview) -> bytes:
        stream = io.BytesIO(message)
        request, self._process, sizes, fields = json.loads(stream.readline())
        self._data = None if sizes is None else {name: stream.read(size) for name, size in sizes.items()}
        try:
            answer = json.dumps(self._methods[request](**fields) or {}).encode()
        except Error as error:
            answer = json.dumps({"error": str(error)}).encode()
        return bytes(Reply(Decision.RUN, len(answer))) + answer

    def need(self, name: str) -> dict[str, Any]:
        needs = [observer.need(name) for observer in self._logs.everyone(self._process, name)]
        counted = Need.CALL if self._logs.settings.wants(name) else Need.NOTHING
        return {"need": max([counted, *needs]), "notes": self._logs.text.wants_notes(name)}

    def begin(self, call: Any, origin: dict[str, Any]) -> dict[str, int] | None:
        try:
            made = call_from_json(call)
        except LogError as error:
            warn(f"an invalid call at {origin['site']} is not logged: {error}")
            return None
        is_logged, token = self._logs.settings.wants(made.name), next(self._tokens)
        origin |= {"process": self._process, "number": self._channel.next_number() if is_logged else -token}
        if is_logged and self._logs.summarizes:
            self._counted.add(Record(made))
        observed = [(observer, made) for observer in self._logs.everyone(self._process, made.name)]
        if end := begin_all(observed, Origin(**origin), self._operands(made)):
            self._awaited[token] = made, end
        return {"awaited": token} if end else None

    def end(self, number: int, outcome: str | None, times: list[float | None]) -> None:
        call, end = self._awaited.pop(number)
        host_seconds, device_seconds = times
        end(Ending(outcome, host_seconds, device_seconds, self._operands(call.afterwards)))

    def log_handle(self, name: str, value: int | str | None, mode: list[Any]) -> None:
        self._logs.text.log_handle(name, value, Mode(*mode))

    def note(self, kind: str, details: dict[str, str]) -> None:
        self._logs.text.note(kind, details)

    def watch(self, path: str, capture: bool, operands: bool, outermost: bool) -> dict[str, int]:
        layer, token = "capture" if capture else "trace", next(self._tokens)
        settings = read_settings({}, layers=layer, **{f"{layer}_path": path.replace("%", "%%")})
        settings = replace(settings, outermost=outermost)
        session = Session(settings if operands else replace(settings, capture_limit=NO_OPERANDS))
        self._logs.watches[token] = Watch(session, self._process, capture and operands, self._findings.mark())
        self._logs.set_routes()
        return {"watch": token}

    def unwatch(self, watch: int) -> None:
        ending = self._logs.watches.get(watch)
        if ending and ending.process == self._process:  # a fork that leaves the block ends nothing
            del self._logs.watches[watch]
            for unseen in self._findings.unseen(since=ending.mark):
                ending.session.log_unseen(unseen)
            ending.session.close()
            self._logs.set_routes()

    def close(self) -> None:
        for _, end in self._awaited.values():
            end(Ending(outcome=None))

    def _operands(self, call: Call) -> Operands | None:
        if self._data is None:
            return None
        import numpy as np  # a run that only lists calls does without

        from blastrace.routines.dtypes import DTYPES

        return {
            name: np.ndarray((call.batch_count, call.layout(name).stored), DTYPES[call.precision.of[name]], data)
            for name, data in self._data.items()
        }
