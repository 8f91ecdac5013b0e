"""Records an unmodified program: a library that is preloaded into it, and the server that writes its logs."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from blastrace.record.program import Result, run_program

__all__ = ["Result", "run_program"]


def __getattr__(name: str) -> Any:
    # Lazy, so that `client` stays light.
    if name in __all__:
        from blastrace.record import program

        return getattr(program, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
