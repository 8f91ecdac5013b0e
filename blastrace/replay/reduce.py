"""From a capture, or one finding, to a folder that shows its fault."""

import signal
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from blastrace.backends.case import Case
from blastrace.backends.dispatch import DEFAULT, Dispatcher
from blastrace.backends.limits import time_limit
from blastrace.backends.recorded import library_in
from blastrace.backends.registry import RECORDED, Setup, is_path
from blastrace.formats import Record, Unseen
from blastrace.replay.calls import open_calls
from blastrace.replay.obstacles import obstacle, refusal
from blastrace.replay.reducing.fault import recorded_fault
from blastrace.replay.reducing.folder import CAPTURE, write_reproducer
from blastrace.replay.reducing.keeper import Keeper, OutOfTime
from blastrace.replay.reducing.reduction import RecordedFault, Reduction, Stage
from blastrace.replay.reducing.search import search
from blastrace.replay.reducing.shrink import is_large
from blastrace.routines.errors import LogError, SettingError


class Options(NamedTuple):
    output: Path
    max_seconds: float
    backend: str | None = None
    device: str | None = None
    repeat: int = 5
    timeout: float | None = None


class Listener(NamedTuple):
    tell: Callable[[str], None]  # notes on the way
    show: Callable[[float, int, Reduction], None]  # as a Keeper does
    conclude: Callable[[str], None]  # what was found and written, even after an interruption


def reduce_capture(capture: str, options: Options, listener: Listener) -> None:
    """Raises LogError if nothing fails, here or as recorded."""
    if Path(capture).resolve() == (options.output / CAPTURE).resolve():
        raise SettingError(f"-o {options.output} would overwrite the capture; choose another folder")
    if options.backend and is_path(options.backend) and Path(options.backend).is_file():
        options = options._replace(backend=str(Path(options.backend).absolute()))  # the script runs from anywhere
    unseen: dict[Unseen, None] = {}
    with (
        open_calls(capture, listener.tell, on_unseen=lambda each: unseen.setdefault(each._replace(line=0))) as calls,
        Dispatcher(Setup(options.backend or DEFAULT, options.device), options.timeout, listener.tell) as dispatcher,
    ):
        records = [each for each in calls if isinstance(each, Record) and _can_run(each)]
        faults = (RecordedFault(each, fault) for each in records if (fault := recorded_fault(each)))
        if not _reduce(records, next(faults, None), unseen, dispatcher, options, listener):
            tried = f"{len(records)} calls of {capture}"
            raise LogError(f"nothing to reduce: none of the {tried} fails on {dispatcher.name}, or as recorded")


def reduce_finding(recorded: RecordedFault, unseen: Collection[Unseen], options: Options, listener: Listener) -> None:
    """On the library that it was found in."""
    if not _can_run(recorded.record):
        listener.conclude(f"No reproducer can be made of this call: {obstacle(recorded.record.call, verify=False)}")
        return
    with Dispatcher(Setup(RECORDED), options.timeout, listener.tell) as dispatcher:
        _reduce([recorded.record], recorded, unseen, dispatcher, options._replace(backend=RECORDED), listener)


def _can_run(record: Record) -> bool:
    return not (refusal(record) or obstacle(record.call, verify=record.outcome is not None))


def _reduce(
    records: Sequence[Record],
    recorded: RecordedFault | None,
    unseen: Collection[Unseen],
    dispatcher: Dispatcher,
    options: Options,
    listener: Listener,
) -> bool:
    """Whether there was a fault. Whatever ends the search, the best so far is written."""

    def named(reduction: Reduction) -> Reduction:
        return reduction._replace(backend=RECORDED) if options.backend == RECORDED else reduction

    keeper = Keeper(
        lambda best: write_reproducer(options.output, named(best), unseen), options.max_seconds, listener.show
    )
    if recorded:
        keeper.keep(_as_recorded(recorded, dispatcher.name, options.timeout))
    stage: Stage = "interrupted"
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        search(records, recorded, dispatcher, options.repeat, keeper)
        stage = "done"
    except OutOfTime:
        stage = "out of time"
    except SettingError as error:
        if not recorded:
            raise
        listener.tell(str(error))
        stage = "not run"
    finally:
        signal.signal(signal.SIGTERM, usual)
        dispatcher.stop()
        if reduction := keeper.finished(stage):
            files, note = write_reproducer(options.output, named(reduction), unseen)
            lines = [*map(str, unseen), reduction.explanation(), reduction.fault.reason, note]
            listener.conclude("\n".join([*lines, f"Wrote {', '.join(map(str, files))}"]))
    return reduction is not None


def _as_recorded(recorded: RecordedFault, backend: str, timeout: float | None) -> Reduction:
    record, fault = recorded
    inputs = None if fault.ends_process and is_large(record.call) else record.inputs()
    case = Case(record.call, inputs, interface=record.interface, alignments=record.alignments)
    library, outputs = library_in(record.machine), None if fault.ends_process else record.outputs()
    limit, on_cpu = timeout or time_limit(record.call), "device" not in library
    return Reduction([record], [case], fault, outputs, library, backend, limit, on_cpu, is_seen_here=False)
