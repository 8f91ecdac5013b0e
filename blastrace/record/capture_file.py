"""The server's side of a capture that the program writes itself: see c/capture.c."""

import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from blastrace.formats import Unseen
from blastrace.formats.capture.framing import HEAD_SIZE, MAGIC, PREAMBLE, VERSION, Kind, checksum, head_of
from blastrace.formats.capture.writer import CaptureWriter
from blastrace.formats.entries import Operands
from blastrace.layers.capturing import capture_call
from blastrace.layers.machine import this_machine
from blastrace.layers.observer import End, Ending, Need, Origin
from blastrace.layers.settings import Destination
from blastrace.layers.sinks import open_capture, warn_of_limit, warn_of_stop
from blastrace.record.channel import Channel
from blastrace.routines import Call

_LEAST_AHEAD, _MOST_AHEAD = 2**18, 2**25  # bytes of room beyond the end
_RESERVE = 2**12  # for the last records, should the disk fill
_NO_KIND = bytes(4)


class CaptureFile:
    """It is also the observer that adds the calls on our own API."""

    def __init__(self, channel: Channel, directory: Path, destination: Destination, limit: int) -> None:
        self._channel, self._control, self._limit = channel, channel.control, limit
        self._destination, self.path = open_capture(destination)
        self._copied: int | None = None  # how far the destination has been written, if the program cannot map it
        self._fd = self._open_for_mapping(directory / "capture")
        self._size = 0
        self._stop_reason: str | None = None
        self._warned_of_limit = limit < 0  # then no operands were wanted
        self._control.capture_limit = self._control.capture_room = min(limit, 2**62)
        self._control.capture_end = PREAMBLE.size
        self.writer = CaptureWriter(self, this_machine())
        self._write(PREAMBLE.pack(MAGIC, VERSION), 0)
        self.writer.start()
        self.writer.write_fields(Kind.START, {})

    def _open_for_mapping(self, link: Path) -> int:
        """A pipe, or a file system without mappings, gets a copy of a temporary file."""
        path = Path(f"/proc/self/fd/{self._destination}").resolve()
        if path.is_file():
            with suppress(OSError), path.open("r+b") as file:
                file.truncate(PREAMBLE.size)
                mmap.mmap(file.fileno(), 0).close()
                link.symlink_to(path)
                return os.dup(file.fileno())
            os.ftruncate(self._destination, 0)
        self._copied = 0
        return os.open(link, os.O_RDWR | os.O_CREAT, 0o600)

    # As the writer's records.

    @property
    def room(self) -> float:
        return int(self._control.capture_room)

    @room.setter
    def room(self, room: float) -> None:
        self._control.capture_room = int(room)

    def append(self, kind: Kind, payload: Any, payload_checksum: int) -> int:
        with self._locked():
            position = self._control.capture_end
            end = position + HEAD_SIZE + len(payload)
            if not self._stop_reason or kind in (Kind.UNSEEN, Kind.FINISH):
                self._grow(end + len(_NO_KIND))
                head = head_of(kind, len(payload), payload_checksum)
                # A reader stops at a kind of 0, so the head is written last.
                if (
                    self._write(_NO_KIND, end)
                    and self._write(payload, position + HEAD_SIZE)
                    and self._write(head, position)
                ):
                    self._control.capture_end = end
            return int(position)

    # As an observer.

    def need(self, name: str) -> Need:
        return Need.ENDING if self.writer.over_limit or self._stop_reason else Need.OPERANDS

    def begin(self, call: Call, origin: Origin, before: Operands | None) -> End:
        number = origin.number or 0
        capture_call(self.writer, call, origin, before)

        def end(ending: Ending) -> None:
            if ending.outcome is not None:
                self.writer.write_return(number, ending.outputs, ending.outcome, ending.seconds)

        return end

    def tend(self) -> None:
        """Keeps room ahead of the program."""
        self._grow(self._control.capture_wanted)
        self._copy()
        if self.writer.over_limit and not self._warned_of_limit:
            self._warned_of_limit = True
            warn_of_limit(self.path, self._limit)

    def finish(self, unseen: list[Unseen]) -> None:
        self._control.capture_stopped = True
        self.tend()
        if self._stop_reason:
            unseen = [Unseen("incomplete", f"the capture stopped early: {self._stop_reason}"), *unseen]
        for each in unseen:
            self.writer.write_unseen(each)
        self.append(Kind.FINISH, b"", checksum(b""))
        os.ftruncate(self._fd, self._control.capture_end)
        self._copy()

    def close(self) -> None:
        os.close(self._fd)
        os.close(self._destination)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        while not self._channel.recorder.blastrace_lock_capture():
            self._grow(self._control.capture_wanted)
        try:
            yield
        finally:
            self._channel.recorder.blastrace_unlock_capture()

    def _grow(self, needed: int) -> None:
        end = self._control.capture_end
        ahead = min(max(end, _LEAST_AHEAD), _MOST_AHEAD)
        if self._stop_reason or self._size - _RESERVE >= max(needed, end + ahead // 2):
            return
        try:
            self._allocate(max(needed, end) + ahead)
        except OSError:
            try:
                self._allocate(needed)
            except OSError as error:
                self._stop(error)

    def _allocate(self, allowed: int) -> None:
        if allowed + _RESERVE > self._size:
            os.posix_fallocate(self._fd, self._size, allowed + _RESERVE - self._size)
            self._size, self._control.capture_allowed = allowed + _RESERVE, allowed

    def _write(self, data: Any, position: int) -> bool:
        try:
            done = 0
            while done < len(data):
                done += os.pwrite(self._fd, memoryview(data)[done:], position + done)
        except OSError as error:
            self._stop(error)
        return done == len(data)

    def _copy(self) -> None:
        try:
            while self._copied is not None and self._copied < self._control.capture_end:
                data = os.pread(self._fd, min(self._control.capture_end - self._copied, 2**20), self._copied)
                self._copied += os.write(self._destination, data)
        except OSError as error:
            self._copied = None
            self._stop(error)

    def _stop(self, error: OSError) -> None:
        self._control.capture_stopped = True
        if not self._stop_reason:
            self._stop_reason = error.strerror
            warn_of_stop(self.path, error)
