"""The events layer: a line of JSON for each call, written when the call has ended on the device."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import structlog

from blastrace.formats import call_to_json
from blastrace.formats.entries import Operands
from blastrace.layers.observer import End, Ending, Need, Origin
from blastrace.layers.sinks import TextSink
from blastrace.routines import Call


class EventLog:
    def __init__(self, sink: TextSink) -> None:
        self._sink = sink
        self._render = structlog.processors.JSONRenderer(default=repr, skipkeys=True)
        self._waiter = ThreadPoolExecutor(1, "blastrace-events")
        self._latest: Future[None] | None = None
        self._last_line = ""

    def need(self, name: str) -> Need:
        return Need.ENDING

    def begin(self, call: Call, origin: Origin, before: Operands | None) -> End:
        return partial(self._end, call, origin)

    def flush(self) -> None:
        if self._latest:
            self._latest.result()

    def log_duration(self, seconds: float) -> None:
        """It joins the last event, since readers of events count on a line for each call."""
        self.flush()
        if self._last_line:
            self._sink.amend(
                self._last_line, self._last_line.removesuffix("}\n") + f', "program_seconds": {seconds:.6g}}}\n'
            )

    def _end(self, call: Call, origin: Origin, ending: Ending) -> None:
        event = {
            **(structlog.contextvars.get_contextvars() if origin.context is None else origin.context),
            "event": "blas_call",
            **call_to_json(call),
            "device_seconds": ending.device_seconds,
            "host_seconds": ending.host_seconds,
            **({} if origin.process is None else {"process": origin.process}),
            "thread": origin.thread,
            "site": origin.site,
            **({"via_package": True} if origin.via_package else {}),
            "outcome": ending.outcome or "it never returned",
        }
        exiting = not threading.main_thread().is_alive()  # an executor then takes no more work
        if not exiting and (ending.wait or (self._latest and not self._latest.done())):
            self._latest = self._waiter.submit(self._write, event, ending._replace(outputs=None))
        else:
            self._write(event, ending)

    def _write(self, event: dict[str, Any], ending: Ending) -> None:
        if ending.wait:
            event["device_seconds"] = ending.wait()
        self._last_line = f"{self._render(None, 'info', event)!s}\n"
        self._sink.write(self._last_line)
