"""The events layer: a line of JSON for each call, written when the call has ended on the device."""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import structlog

from blastrace.formats import call_to_json
from blastrace.layers.sinks import TextSink
from blastrace.routines import Call


class EventLog:
    def __init__(self, sink: TextSink) -> None:
        self._sink = sink
        self._render = structlog.processors.JSONRenderer(default=repr, skipkeys=True)
        self._waiter = ThreadPoolExecutor(1, "blastrace-events")
        self._latest: Future[None] | None = None

    def write(self, call: Call, facts: Mapping[str, Any], wait: Callable[[], float | None] | None = None) -> None:
        """`facts` are host_seconds, thread, site and outcome. `wait` gives the device time, once there is one."""
        context = structlog.contextvars.get_contextvars()
        event = {**context, "event": "blas_call", **call_to_json(call), "device_seconds": None, **facts}

        def finish() -> None:
            if wait:
                event["device_seconds"] = wait()
            self._sink.write(f"{self._render(None, 'info', event)!s}\n")

        exiting = not threading.main_thread().is_alive()  # an executor then takes no more work
        if not exiting and (wait or (self._latest and not self._latest.done())):
            self._latest = self._waiter.submit(finish)
        else:
            finish()

    def flush(self) -> None:
        if self._latest:
            self._latest.result()
