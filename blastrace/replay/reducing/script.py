"""Writes reproduce.py, which runs the reduced calls through `Checker`."""

from typing import Any, NamedTuple

import numpy as np

from blastrace.backends.case import Case
from blastrace.backends.recorded import library_in
from blastrace.backends.registry import RECORDED
from blastrace.formats import call_to_json
from blastrace.operands import Array
from blastrace.replay.reducing.reduction import Reduction

OPERANDS = "operands.npz"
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


class Script(NamedTuple):
    source: str
    operands: dict[str, Any]  # those that are too large for it


def python_script(reduction: Reduction) -> Script:
    large: dict[str, Any] = {}

    def literal(data: Array) -> str:
        if data.size <= _INLINE_ELEMENTS:
            return f"[{', '.join(map(_number, data.ravel().tolist()))}]"
        large[key := f"operand{len(large)}"] = data.astype(np.float32) if data.itemsize <= 2 else data
        return f"data[{key!r}]"

    calls = []
    for case in reduction.cases:
        arguments = _arguments(case) | {name: literal(data) for name, data in (case.inputs or {}).items()}
        if reduction.outputs and not reduction.is_seen_here:
            arguments["recorded"] = "{" + ", ".join(f"{k!r}: {literal(v)}" for k, v in reduction.outputs.items()) + "}"
        if reduction.can_be_called_from_c:
            arguments |= _placement(case)
        if reduction.is_flaky:
            arguments["processes"] = str(reduction.processes)
        lines = "".join(f"        {name}={text},\n" for name, text in arguments.items() if text)
        calls.append(f"    blas.check(\n        {case.call.name!r},\n{lines}    )")
    source = _SCRIPT.format(
        imports="from pathlib import Path\n\nimport numpy as np\n" if large else "",
        loading=f"data = np.load(Path(__file__).with_name({OPERANDS!r}))\n" if large else "",
        setup=", ".join(_setup(reduction)),
        calls="\n".join(calls),
    )
    return Script(source, large)


def _setup(reduction: Reduction) -> list[str]:
    setup = [repr(reduction.backend)]
    if reduction.backend == RECORDED:
        setup.append(f"machine={library_in(reduction.records[-1].machine)!r}")
    if (repeat := reduction.cases[-1].repeat) > 1:
        setup.append(f"repeat={repeat}")
    if reduction.fault.kind == "hang":
        setup.append(f"timeout={reduction.time_limit:.3g}")
    return setup


def _arguments(case: Case) -> dict[str, str]:
    call, routine = case.call, case.call.routine
    texts = {name: "" if name in routine.operands else _number(call.args[name]) for name in routine.params}
    names = call_to_json(call)["args"]
    places = {name: names[name] for name in routine.params if name in routine.operands and names[name]}
    terms = call.mode.terms and call.mode.terms.stated()
    return texts | {"places": repr(places) if places else "", "terms": repr(terms) if terms else ""}


def _placement(case: Case) -> dict[str, str]:
    settings = {"interface": case.interface, "alignments": dict(case.alignments), "guards": case.guards}
    return {name: repr(value) for name, value in settings.items() if value}


def _number(value: Any) -> str:
    if isinstance(value, complex):
        return f"complex({value.real!r}, {value.imag!r})" if value.imag != 0 else repr(value.real)
    return repr(value)
