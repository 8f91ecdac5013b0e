"""Writes a reduced failure as a capture, a script and a report."""

import re
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from blastrace.backends import info
from blastrace.backends.case import Case
from blastrace.backends.recorded import library_in
from blastrace.backends.registry import RECORDED
from blastrace.formats import Unseen, call_to_json, trace_line
from blastrace.formats.capture.writer import CaptureWriter, FileRecords
from blastrace.interfaces.probes import VARIABLES
from blastrace.layers.machine import this_machine
from blastrace.operands import Array
from blastrace.replay.context import circumstances, summary_of
from blastrace.replay.reducing.search import Reduction
from blastrace.routines.defaults import placed

CAPTURE, SCRIPT, REPORT, OPERANDS = "reproducer.btrace", "reproduce.py", "report.md", "operands.npz"
_INLINE_ELEMENTS = 64

_SCRIPT = '''\
"""Shows a BLAS failure. Each operand lists its stored elements, column by column."""

import sys
{imports}
from blastrace.replay import Checker

nan, inf = float("nan"), float("inf")
{loading}
with Checker({setup}) as blas:
{calls}
sys.exit(blas.failed)
'''


def write_reproducer(folder: Path, reduction: Reduction, backend: str, unseen: Iterable[Unseen]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    _write_capture(folder / CAPTURE, reduction)
    script = _script(folder, reduction, backend)
    (folder / SCRIPT).write_text(script, "utf-8")
    (folder / REPORT).write_text(_report(reduction, backend, script, unseen), "utf-8")


def explanation(reduction: Reduction) -> str:
    last = reduction.records[-1]
    if reduction.recorded is not None:
        return (
            f"No call fails here, but the recorded output of call {last.number}, {last.name}, is wrong. It is cut out "
            "unshrunk, since only the machine that recorded it can tell whether a smaller call fails."
        )
    earlier = ", ".join(str(record.number) for record in reduction.records[:-1])
    calls = "; then ".join(summary_of(case.call) for case in reduction.cases)
    return f"Call {last.number}, {last.name}, fails{f' after call {earlier}' if earlier else ''}. Reduced to: {calls}."


def _write_capture(path: Path, reduction: Reduction) -> None:
    """Only an output that was really recorded goes in, so that a shrunk call passes on a library that is right."""
    here = {**this_machine(), **reduction.worker.library}
    machine = here if reduction.recorded is None else reduction.records[-1].machine
    with path.open("wb") as file:
        writer = CaptureWriter(FileRecords(file.fileno()), machine)
        writer.start()
        for record, case in zip(reduction.records, reduction.cases, strict=True):
            writer.write_call(record.number, placed(case.call), case.inputs, record.site, {})
            writer.write_return(record.number, reduction.recorded, "ok", None)


def _script(folder: Path, reduction: Reduction, backend: str) -> str:
    large: dict[str, Any] = {}

    def literal(data: Array) -> str:
        if data.size <= _INLINE_ELEMENTS:
            return f"[{', '.join(map(_number, data.ravel().tolist()))}]"
        large[key := f"operand{len(large)}"] = data.astype(np.float32) if data.itemsize == 2 else data
        return f"data[{key!r}]"

    calls = []
    for case in reduction.cases:
        arguments = _arguments(case) | {name: literal(data) for name, data in (case.inputs or {}).items()}
        if reduction.recorded is not None:
            arguments["recorded"] = "{" + ", ".join(f"{k!r}: {literal(v)}" for k, v in reduction.recorded.items()) + "}"
        lines = "".join(f"        {name}={text},\n" for name, text in arguments.items() if text)
        calls.append(f"    blas.check(\n        {case.call.name!r},\n{lines}    )")
    if large:
        np.savez_compressed(folder / OPERANDS, **large)
    setup = [repr(backend)]
    if backend == RECORDED:
        setup.append(f"machine={library_in(reduction.records[-1].machine)!r}")
    if (repeat := reduction.cases[-1].repeat) > 1:
        setup.append(f"repeat={repeat}")
    return _SCRIPT.format(
        imports="from pathlib import Path\n\nimport numpy as np\n" if large else "",
        loading=f"data = np.load(Path(__file__).with_name({OPERANDS!r}))\n" if large else "",
        setup=", ".join(setup),
        calls="\n".join(calls),
    )


def _arguments(case: Case) -> dict[str, str]:
    call, routine = case.call, case.call.routine
    texts = {name: "" if name in routine.operands else _number(call.args[name]) for name in routine.params}
    names = call_to_json(call)["args"]
    places = {name: names[name] for name in routine.params if name in routine.operands and names[name]}
    return texts | {"places": repr(places) if places else ""}


def _number(value: Any) -> str:
    if isinstance(value, complex):
        return f"complex({value.real!r}, {value.imag!r})" if value.imag != 0 else repr(value.real)
    return repr(value)


def _report(reduction: Reduction, backend: str, script: str, unseen: Iterable[Unseen]) -> str:
    last, repeat, library = reduction.records[-1], reduction.cases[-1].repeat, reduction.worker.library
    variables = [name for name in VARIABLES if name in library and backend != RECORDED]
    prefix = "".join(f"{name}={shlex.quote(library[name])} " for name in variables)
    command = ["blastrace", "replay", CAPTURE, "--verify", "--backend", backend]
    command += ["--repeat", str(repeat)] if repeat > 1 else []
    calls = [trace_line(placed(case.call), "native") for case in reduction.cases]
    sections = [
        f"# {last.name} fails",
        explanation(reduction),
        _fenced("\n".join([*calls, "", reduction.reason])),
        "## To reproduce",
        _fenced(prefix + shlex.join(command), "sh"),
        f"Or run `{SCRIPT}`{', with the same variables' if variables else ''}:",
        _fenced(script, "python"),
        "## The recorded run, and this one",
        _fenced("\n".join([*circumstances(last, library), *map(str, unseen)])),
        "## blastrace info",
        _fenced(info.report()),
    ]
    return "\n\n".join(sections) + "\n"


def _fenced(text: str, language: str = "") -> str:
    """With a fence that nothing in the text can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
