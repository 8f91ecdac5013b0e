"""What commands share in writing to a terminal: safe text, warnings and progress bars."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0)) if chr(code) not in "\n\t"}


def printable(text: str) -> str:
    """Text from a log, with the control characters that would command a terminal spelled out."""
    return text.translate(_CONTROLS)


def say(text: str = "") -> None:
    print(printable(text))


def warn(text: str, label: str = "warning") -> None:
    print(f"blastrace: {label}: {printable(text)}", file=sys.stderr)


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """A bar on standard error, if that is a terminal. Yields a function that takes the amount done so far."""
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bars:
        task = bars.add_task(description, total=total)
        yield lambda done: bars.update(task, completed=done)
