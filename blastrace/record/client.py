"""For code inside a recorded program, such as the pytest plugin. It imports neither NumPy nor pyopencl."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from blastrace.layers.link import ask, under_run
from blastrace.routines.errors import LogError

__all__ = ["under_run", "watching"]


@contextmanager
def watching(
    path: str | PathLike[str], capture: bool = False, operands: bool = True, outermost: bool = False
) -> Iterator[None]:
    """Leaves in `path` a native trace, or a capture, of the calls that this process makes within the block.

    It needs `under_run()`. The calls of every thread count, on any BLAS, whatever the run's own logs take.
    """
    watch = _ask("watch", path=str(Path(path).absolute()), capture=capture, operands=operands, outermost=outermost)[
        "watch"
    ]
    try:
        yield
    finally:
        _ask("unwatch", watch=watch)


def _ask(request: str, **fields: object) -> dict[str, Any]:
    try:
        answer = ask(request, **fields)
    except OSError:
        raise LogError("calls cannot be watched, because no `blastrace run` is serving this process") from None
    if "error" in answer:
        raise LogError(answer["error"])
    return answer
