"""Under `blastrace run`, hands the calls on our API to its server, which logs them among those of NumPy and others."""

import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from blastrace.formats import call_to_json
from blastrace.layers.diagnostics import warn
from blastrace.layers.link import ask
from blastrace.layers.session import Session
from blastrace.layers.settings import read_settings
from blastrace.routines import Call, Mode
from blastrace.routines.errors import Error, NumericsError

if TYPE_CHECKING:
    from blastrace.layers.wrapper import Invocation
    from blastrace.operands import Snapshot


class Relay(Session):
    """A session without files."""

    def __init__(self) -> None:
        super().__init__(read_settings({}))
        self.notes = self.logs_calls = True
        self._wants_notes = self._server_gone = False

    @contextmanager
    def watch(self, invocation: "Invocation", call: Call, site: str | None) -> Iterator[None]:
        wants = self._ask("wants", name=call.name)
        self._wants_notes = wants.get("notes", False)
        before = invocation.snapshot(outputs=False) if wants.get("operands") else None
        structlog = sys.modules.get("structlog.contextvars")
        self._ask(
            "begin",
            before,
            call=call_to_json(call),
            thread=threading.current_thread().name,
            site=site,
            library=dict(invocation.library),
            context=structlog.get_contextvars() if structlog else {},
        )
        start = time.perf_counter()
        try:
            yield
        except Error as error:
            self._ask("end", outcome=str(error), host_seconds=time.perf_counter() - start)
            raise
        if wants.get("end"):
            times = {"host_seconds": time.perf_counter() - start, "device_seconds": invocation.device_seconds()}
            self._ask("end", None if before is None else invocation.snapshot(outputs=True), outcome="ok", **times)

    def log_handle(self, name: str, value: int | str | None, mode: Mode) -> None:
        self._ask("log_handle", name=name, value=value, mode=mode)

    def note(self, kind: str, details: Mapping[str, object]) -> None:
        if self._wants_notes:
            self._ask("note", kind=kind, details={key: str(value) for key, value in details.items()})

    def _ask(self, request: str, operands: "Snapshot | None" = None, /, **fields: object) -> dict[str, Any]:
        if self._server_gone:
            return {}
        try:
            answer = ask(request, operands, **fields)
        except (EOFError, OSError):
            self._server_gone = True
            warn("`blastrace run` has ended; the program goes on, and is not logged")
            return {}
        if "error" in answer:
            raise NumericsError(answer["error"])
        return answer
