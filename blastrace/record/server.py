"""Reads the ring and answers on the sockets while a program runs. Each connection has a thread."""

import ctypes
import select
import socket
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from blastrace.formats import Record
from blastrace.interfaces.netlib import STANDARD
from blastrace.layers.link import SOCKET_NAME
from blastrace.layers.session import Session
from blastrace.layers.settings import Settings
from blastrace.record.logs import Logs
from blastrace.record.reader import Reader
from blastrace.record.ring import Ring
from blastrace.record.tally import Consumer, Tally
from blastrace.record.wire import Route
from blastrace.routines.errors import SettingError

if TYPE_CHECKING:
    from blastrace.record.device import Device


class Server:
    """Without layers in `settings`, the counted calls go to `summarize`."""

    def __init__(
        self, recorder: ctypes.CDLL, directory: Path, settings: Settings, device: "Device | None", summarize: Consumer
    ) -> None:
        self.device, self._summarize = device, summarize
        self.failure: Exception | None = None  # what stopped a process of the program, or a thread of ours
        self._lock = threading.Lock()
        self._threads: dict[socket.socket, threading.Thread] = {}
        self._tallied = 0
        self._served = False  # a connection, since the last `serve`
        with ExitStack() as resources:
            self.ring = resources.enter_context(closing(Ring(recorder, directory / "ring")))
            self._recorders = resources.enter_context(_listening(directory / "recorder"))
            self._guests = resources.enter_context(_listening(directory / SOCKET_NAME))
            self.logs = Logs(Session(settings))
            self._resources = resources.pop_all()
        self.tally = None if settings.layers and self.logs.one_by_one else Tally(self._deliver)
        self.reader = Reader(self.ring, self.logs, self.tally)
        self.set_routes()

    @property
    def calls(self) -> int:
        """How many were logged. It is known after `close`."""
        return self._tallied if self.tally else self.logs.calls

    def set_routes(self) -> None:
        logs = self.logs
        for number, (_, precision) in enumerate(STANDARD):
            route = Route.ASK if self.device else logs.route(precision.name)
            if self.tally and logs.wants(precision.name):  # a profile holds no times, but the summary does
                route = max(route, Route.LIST if logs.session.settings.layers else Route.TIME)
            self.ring.set_route(number, route)

    @contextmanager
    def turn(self) -> Iterator[Logs]:
        """Gives one thread the logs, brought up to date so that calls stay in order whichever way they come."""
        with self._lock:
            self._served = True
            self.reader.catch_up()
            yield self.logs

    def serve(self, seconds: float) -> bool:
        """Reads the ring, and waits this long for a connection if it stays empty. Whether the program is active."""
        with self._lock:
            active, self._served = self._served or bool(self.ring.waiting), False
            self.reader.catch_up()
        listeners = [self._recorders, self._guests]
        for listener in select.select(listeners, [], [], 0 if self.ring.waiting else seconds)[0]:
            connection, _ = listener.accept()
            thread = threading.Thread(target=self._converse, args=(connection, listener is self._guests))
            self._threads[connection] = thread
            thread.start()
        return active or bool(self.device and self.device.busy)

    def _converse(self, connection: socket.socket, is_guest: bool) -> None:
        try:
            # These import NumPy, which a run that only lists calls does without.
            from blastrace.record.conversation import Conversation
            from blastrace.record.guest import Guest

            with suppress(EOFError, ConnectionError):
                (Guest if is_guest else Conversation)(self, connection).serve()
        except Exception as error:
            self.failure = error
        finally:
            connection.close()
            del self._threads[connection]

    def close(self) -> None:
        with closing(self.logs):
            self._resources.close()
            for connection, thread in self._threads.copy().items():
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
                thread.join()
            self.reader.catch_up()
            if self.tally:
                self.tally.flush()

    def _deliver(self, records: Iterable[Record]) -> None:
        def wanted() -> Iterator[Record]:
            for record in records:
                if self.logs.wants(record.call.name):
                    self._tallied += record.count
                    yield record

        session = self.logs.session
        if session.settings.layers:
            for record in wanted():
                session.count(record.call, record.count)
        else:
            self._summarize(wanted())


@contextmanager
def _listening(path: Path) -> Iterator[socket.socket]:
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            listener.bind(str(path))
        except OSError as error:
            raise SettingError(f"no socket can be made in {path.parents[1]} ({error}); set TMPDIR") from None
        listener.listen(socket.SOMAXCONN)
        yield listener
