"""From a capture to a folder that shows its first failure."""

from collections.abc import Callable
from pathlib import Path

from blastrace.backends.dispatch import DEFAULT, Dispatcher
from blastrace.backends.registry import RECORDED, Setup, is_path
from blastrace.formats import Record, Unseen
from blastrace.replay.calls import open_calls
from blastrace.replay.obstacles import obstacle, refusal
from blastrace.replay.reducing import folder
from blastrace.replay.reducing.search import reduced
from blastrace.routines.errors import LogError, SettingError

BUDGET_SECONDS = 120.0


def reduce_capture(
    capture: str | Path,
    output: Path,
    *,
    backend: str | None = None,
    device: str | None = None,
    repeat: int = 5,
    timeout: float | None = None,
    budget: float = BUDGET_SECONDS,
    tell: Callable[[str], None] = lambda text: None,
) -> str:
    """Gives what to print. `tell` gets notes on the way. Raises LogError if nothing fails, here or as recorded."""
    files = [output / name for name in (folder.CAPTURE, folder.SCRIPT, folder.REPORT)]
    if Path(capture).resolve() == files[0].resolve():
        raise SettingError(f"-o {output} would overwrite the capture; choose another folder")
    if backend and is_path(backend) and Path(backend).is_file():
        backend = str(Path(backend).absolute())  # the script runs from anywhere
    unseen: dict[Unseen, None] = {}
    with (
        open_calls(capture, tell, on_unseen=lambda each: unseen.setdefault(each._replace(line=0))) as calls,
        Dispatcher(Setup(backend or DEFAULT, device), timeout, tell) as dispatcher,
    ):
        runnable = [each for each in calls if isinstance(each, Record) and not (refusal(each) or obstacle(each.call))]
        reduction = reduced(runnable, dispatcher, repeat, lambda: None)
    if reduction is None:
        tried = f"{len(runnable)} calls of {capture}"
        raise LogError(f"nothing to reduce: none of the {tried} fails on {dispatcher.name}, or as recorded")
    name = RECORDED if backend == RECORDED else reduction.worker.setup.name
    folder.write_reproducer(output, reduction, name, unseen)
    wrote = f"Wrote {', '.join(map(str, files))}"
    return "\n".join([*map(str, unseen), folder.explanation(reduction), reduction.reason, wrote])
