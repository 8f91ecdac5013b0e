"""Warnings and reports on standard error. They bypass the application's structlog configuration."""

import sys
import warnings
from typing import Any


def report(label: str, text: str) -> None:
    import structlog  # slow to import, and seldom needed

    logger = structlog.BoundLogger(structlog.PrintLogger(sys.stderr), processors=[_render], context={})
    logger.msg(text, label=label)


def warn(text: str) -> None:
    report("warning", text)


def show_python_warnings() -> None:
    """For our own processes, whose users have no use for a warning's source line."""
    vars(warnings)["showwarning"] = lambda message, *_, **__: warn(str(message))


def _render(_logger: Any, _method: str, event: Any) -> str:
    return f"blastrace: {event['label']}: {event['event']}"
