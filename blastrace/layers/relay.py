"""Under `blastrace run`, hands the calls on our API to its server, which logs them among those of NumPy and others."""

import sys
from collections.abc import Mapping
from functools import partial
from typing import Any

from blastrace.formats import call_to_json
from blastrace.formats.entries import Operands
from blastrace.layers.diagnostics import warn
from blastrace.layers.link import ask
from blastrace.layers.observer import End, Ending, Need, Origin
from blastrace.layers.session import Session
from blastrace.layers.settings import read_settings
from blastrace.routines import Call, Mode
from blastrace.routines.errors import NumericsError


class Relay(Session):
    """A session whose files are the server's."""

    def __init__(self) -> None:
        super().__init__(read_settings({}))
        self._server_gone = False
        self._wants_notes: dict[str, bool] = {}

    def need(self, name: str) -> Need:
        answer = self._ask("need", name=name)
        self._wants_notes[name] = answer.get("notes", False)
        return Need(answer.get("need", Need.NOTHING))

    def begin(self, call: Call, origin: Origin, before: Operands | None) -> End | None:
        structlog = sys.modules.get("structlog.contextvars")
        origin = origin._replace(library=dict(origin.library), context=structlog.get_contextvars() if structlog else {})
        number = self._ask("begin", before, call=call_to_json(call), origin=origin._asdict()).get("awaited")
        return None if number is None else partial(self._end, number)

    def _end(self, number: int, ending: Ending) -> None:
        times = [ending.host_seconds, ending.wait() if ending.wait else ending.device_seconds]
        self._ask("end", ending.outputs, number=number, outcome=ending.outcome, times=times)

    def log_handle(self, name: str, value: int | str | None, mode: Mode) -> None:
        self._ask("log_handle", name=name, value=value, mode=mode)

    def wants_notes(self, name: str) -> bool:
        return self._wants_notes[name]

    def note(self, kind: str, details: Mapping[str, object]) -> None:
        self._ask("note", kind=kind, details={key: str(value) for key, value in details.items()})

    def _ask(self, request: str, operands: Operands | None = None, /, **fields: object) -> dict[str, Any]:
        if self._server_gone:
            return {}
        try:
            answer = ask(request, operands, **fields)
        except OSError:
            self._server_gone = True
            warn("`blastrace run` has ended; the program goes on, and is not logged")
            return {}
        if "error" in answer:
            raise NumericsError(answer["error"])
        return answer
