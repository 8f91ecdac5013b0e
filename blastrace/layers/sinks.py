"""Opens the files that layers write, so that processes don't destroy each other's."""

import fcntl
import os
import stat
from contextlib import suppress
from itertools import count
from pathlib import Path

from blastrace.formats import Unseen, unseen_comment
from blastrace.layers.diagnostics import warn
from blastrace.layers.settings import Destination
from blastrace.routines.errors import SettingError

_STANDARD_ERROR = 2
_TAIL = 2**16  # bytes, in which a line is sure to end


class TextSink:
    """Whole lines, each handed to the operating system at once. Every live writer holds a shared lock."""

    def __init__(self, destination: Destination | None) -> None:
        self._name = destination.path if destination else "standard error"
        self._failed = False
        self._replaced = 0
        self.fd = _open(destination, destination.path, 0o666) if destination else _STANDARD_ERROR
        # A path such as /dev/stdout may lead to a regular file, which is the shell's to replace.
        self.is_own_file = destination is not None and _is_regular(self.fd) and not _is_stream(destination.path)

    def start(self) -> None:
        """Replaces what an earlier run left. It is a step of its own, so that a bad setting elsewhere loses nothing."""
        if self.is_own_file:
            if _lock_alone(self.fd):
                os.ftruncate(self.fd, 0)
            self._lock_shared()

    def write(self, lines: str) -> None:
        self.write_bytes(lines.encode(errors="backslashreplace"))

    def write_bytes(self, data: bytes) -> None:
        if self._failed:
            return
        try:
            while (written := os.write(self.fd, data)) < len(data):
                data = data[written:]
        except OSError as error:
            self._failed = True
            with suppress(OSError):
                warn(f"logging to {self._name} has stopped: {error.strerror}")
                if self.is_own_file:
                    self._end_with(Unseen("incomplete", f"logging stopped early: {error.strerror}"))

    def _end_with(self, unseen: Unseen) -> None:
        """The disk is full, so the last lines make way."""
        last_line = f"{unseen_comment(unseen)}\n".encode()
        start, tail = self._tail()
        os.ftruncate(self.fd, start + tail[: -len(last_line)].rfind(b"\n") + 1)
        os.write(self.fd, last_line)

    def _tail(self) -> tuple[int, bytes]:
        """With its position."""
        with Path(f"/proc/self/fd/{self.fd}").open("rb") as file:
            return file.seek(max(os.fstat(self.fd).st_size - _TAIL, 0)), file.read()

    def amend(self, last_line: str, better: str) -> None:
        """Only if the file ends in that line, and no one else is writing it."""
        if not self.is_own_file or self._failed:
            return
        with suppress(OSError):
            start, tail = self._tail()
            if _lock_alone(self.fd) and tail.endswith(old := last_line.encode()):
                os.ftruncate(self.fd, start + len(tail) - len(old))
                self.write(better)
        self._lock_shared()

    def rewrite(self, lines: str) -> bool:
        """Makes these the file's only lines, if it holds nothing but what `rewrite` put there before."""
        if not self.is_own_file:
            return False
        alone = _lock_alone(self.fd) and os.fstat(self.fd).st_size == self._replaced
        if alone:
            os.ftruncate(self.fd, 0)
            self.write(lines)
            self._replaced = os.fstat(self.fd).st_size
        self._lock_shared()
        return alone

    def close(self) -> None:
        self._failed = True  # another thread may still hold this sink, and the descriptor will be reused
        if self.fd != _STANDARD_ERROR:
            os.close(self.fd)

    def _lock_shared(self) -> None:
        with suppress(OSError):  # some network file systems have no locks
            fcntl.flock(self.fd, fcntl.LOCK_SH)


def open_capture(destination: Destination) -> tuple[int, Path]:
    """An empty file of our own. An earlier capture is moved aside; if a live process has the name, we take another."""
    path = destination.path
    while True:
        fd = _open(destination, path, 0o600)
        if not _is_regular(fd):
            return fd, path
        if not _lock_alone(fd):
            path = _free_name(destination.path, f"-{os.getpid()}")
            warn(f"another process is writing {destination.path}, so this capture goes to {path}")
        elif path.exists() and os.path.samestat(os.fstat(fd), path.stat()):
            if os.fstat(fd).st_size == 0:
                return fd, path
            path.rename(_free_name(path, ".old"))
        os.close(fd)


def warn_of_stop(capture: Path, error: OSError) -> None:
    warn(f"the capture {capture} has stopped, and holds the calls so far: {error.strerror}")


def warn_of_limit(capture: Path, limit: int) -> None:
    reached = f"BLASTRACE_CAPTURE_LIMIT, {limit:,} bytes"
    warn(f"the capture {capture} has reached {reached}; later calls are listed without their operands")


def _free_name(path: Path, mark: str) -> Path:
    names = (path.with_stem(f"{path.stem}{mark}{f'-{number}' if number > 1 else ''}") for number in count(1))
    return next(name for name in names if not name.exists())


def _open(destination: Destination, path: Path, permissions: int) -> int:
    try:
        return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, permissions)
    except OSError as error:
        raise SettingError(f"{destination.source}: cannot write {path}: {error.strerror}") from None


def _is_stream(path: Path) -> bool:
    return path.parent in (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))


def _is_regular(fd: int) -> bool:
    return stat.S_ISREG(os.fstat(fd).st_mode)


def _lock_alone(fd: int) -> bool:
    """Whether no other writer is alive, as far as the file system can tell."""
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    return True
