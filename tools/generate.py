"""Writes the files that derive from the code: the pages of routines and of commands, and the type stubs."""

from collections.abc import Iterator
from pathlib import Path

import command_reference

from blastrace.blas.signature import signature_of
from blastrace.routines import ROUTINES, Routine
from blastrace.routines.catalog.lapack import LAPACK
from blastrace.routines.operand import Operand

ROOT = Path(__file__).parents[1]

STUB_HEAD = """\
# Generated from the routine descriptions by `make generate`.
# ruff: noqa: E501
# fmt: off
from collections.abc import Sequence
from typing import Any

from blastrace.blas.handle import Handle
from blastrace.blas.operands import Operand, Scalar

"""

PAGE_HEAD = """\
# Routines

<!-- Generated from the routine descriptions by `make generate`. -->

Each routine is a function of `blastrace.blas`; [Python interface](api.md) has the rules that they share. Unless it says
otherwise, each has two batched forms, such as `gemm_batched` and `gemm_strided_batched_ex`:

- `_batched` takes a list of arrays for each operand.
- `_strided_batched` takes `stride_x` after the increment or leading dimension of each operand `x`, or after `x` itself
  if it has neither.
- In both, `batch_count` comes last, but for the types, `algo`, `solution_index` and `flags` that end the list.

Matrix shapes are as stored. A precision is given by its name in logs, or for `_ex` routines by its type arguments.
"""

LAPACK_HEAD = """\
## LAPACK

These are [recorded and judged](lapack.md), but are no functions of `blastrace.blas`.

| Names | Arguments, as logged | Does |
|---|---|---|"""


def stub() -> str:
    return STUB_HEAD + "".join(f"def {name}{signature_of(routine)}: ...\n" for name, routine in ROUTINES.items())


def page() -> str:
    lines = [PAGE_HEAD]
    for family in dict.fromkeys(routine.family for routine in ROUTINES.values()):
        lines.append(f"## {family}\n")
        for routine in ROUTINES.values():
            if routine.family == family and routine.batching == "single":
                lines += _section(routine)
    return "\n".join([*lines, LAPACK_HEAD, *map(_lapack_row, LAPACK), ""])


def _lapack_row(routine: Routine) -> str:
    names = ", ".join(precision.name for precision in routine.precisions)
    summary = routine.summary.replace("|", "\\|")
    return f"| {names} | `{', '.join(routine.params)}` | {summary}. |"


def _section(routine: Routine) -> Iterator[str]:
    parameters = signature_of(routine).parameters.values()
    words = [each.name if each.default is each.empty else f"{each.name}={each.default}" for each in parameters]
    yield f"### {routine.name}\n\n`{routine.name}({', '.join(words)})`\n\n{routine.summary}.\n"
    for name, operand in routine.operands.items():
        use = "updated" if operand.reads and operand.writes else "written" if operand.writes else "read"
        unread = f"; not read if {operand.factor} is 0" if operand.factor else ""
        yield f"- `{name}`: {_shape(operand)}, {use}{unread}"
    yield f"\nPrecisions: {', '.join(_precisions(routine))}."
    if not routine.batchable:
        yield "It has no batched forms."
    elif extra := [typing.name for typing in routine.typings if typing.batched_only]:
        yield f"The batched forms also take half precision, with fp32 scalars: {', '.join(extra)}."
    yield ""


def _precisions(routine: Routine) -> list[str]:
    names = ("/".join(p.types) if routine.type_params else f"{p.name} ({p.types[0]})" for p in routine.precisions)
    return list(dict.fromkeys(names))


def _shape(operand: Operand) -> str:
    if operand.storage == "cells":
        return "one number" if operand.rows == 1 else f"{operand.rows} numbers"
    if operand.storage == "vector":
        return f"vector of {operand.rows}" + (", empty unless its increment is positive" * operand.forward_only)
    kinds = [kind for kind in (operand.structure, operand.storage) if kind not in ("general", "dense")]
    return " ".join([f"{operand.rows} by {operand.cols}", *kinds, "matrix"])


FILES = {
    ROOT / "blastrace/blas/__init__.pyi": stub,
    ROOT / "docs/routines.md": page,
    ROOT / "docs/commands.md": command_reference.page,
}

if __name__ == "__main__":
    for path, text in FILES.items():
        path.write_text(text())
