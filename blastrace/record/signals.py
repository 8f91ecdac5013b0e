"""Passes the signals that `run` gets on to the program, unless the program got them too.

A signal for a whole process group, as from a terminal or a job's time limit, looks just like one for us alone. So a
witness waits in the group, and is asked whether the signal reached it as well.
"""

import os
import signal
import subprocess
import threading
from contextlib import suppress
from types import TracebackType
from typing import Self

PASSED_ON = {
    *(signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGALRM, signal.SIGWINCH),
    *(signal.SIGUSR1, signal.SIGUSR2, *range(signal.SIGRTMIN, signal.SIGRTMAX + 1)),
}
# It inherits our blocked signals. Some senders go through a group one process at a time, so it waits a little.
# If we are killed, it is also the one who can still say so in the logs: it gets their descriptors, each with a line.
_WITNESS = """
import os, signal, sys
while asked := os.read(0, 1):
    os.write(1, b"y" if signal.sigtimedwait(asked, 0.03) else b"n")
for log, line in zip(sys.argv[1::2], sys.argv[2::2]):
    os.write(int(log), bytes.fromhex(line))
"""


class Signals:
    """Enter it before any thread starts, so that all have these signals blocked."""

    def __init__(self) -> None:
        self.came_after_the_end = False
        self._stopping = False
        self._listener: threading.Thread | None = None

    def __enter__(self) -> Self:
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, PASSED_ON)
        return self

    def unblock(self) -> None:
        """Back to the mask that we were given, which is also the one for the program."""
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)

    def pass_on_to(self, program: "subprocess.Popen[bytes]", last_words: dict[int, str]) -> None:
        """`last_words` are written, each to its descriptor, if we die."""
        # Under this name, a `pkill` that is meant for us or for Python does not find it.
        command = ["/proc/self/exe", "-ISc", _WITNESS]
        command += [word for log, line in last_words.items() for word in (str(log), line.encode().hex())]
        self._witness = subprocess.Popen(
            command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, pass_fds=last_words
        )
        self._listener = threading.Thread(target=self._listen, args=[program])
        self._listener.start()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._listener and self._listener.ident:
            self._stopping = True
            signal.pthread_kill(self._listener.ident, signal.SIGWINCH)
            self._listener.join()
            with self._witness:
                self._witness.kill()
        self.unblock()

    def _listen(self, program: "subprocess.Popen[bytes]") -> None:
        while (received := signal.sigwaitinfo(PASSED_ON)) and not self._stopping:
            number = received.si_signo
            if program.returncode is not None:
                self.came_after_the_end |= number != signal.SIGWINCH
                continue
            with suppress(ProcessLookupError):
                got_it_too = self._reached_witness(number) and os.getpgid(program.pid) == os.getpgrp()
                if not got_it_too and received.si_pid != program.pid:
                    os.kill(program.pid, number)

    def _reached_witness(self, number: int) -> bool:
        assert self._witness.stdin
        assert self._witness.stdout
        with suppress(BrokenPipeError):
            self._witness.stdin.write(bytes([number]))
        return self._witness.stdout.read(1) == b"y"
