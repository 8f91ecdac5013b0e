"""Applies a routine's formula to a snapshot of its operands."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from blastrace.operands.elements import Array, Snapshot, coordinates, in_use
from blastrace.routines import Call
from blastrace.routines.types import TYPES, is_complex
from blastrace.verify.bounded import Band, Bounded
from blastrace.verify.reference import FORMULAS, Equation


class _Outputs:
    """The outputs being judged, expanded only if the formula asks."""

    def __init__(self, call: Call, after: Snapshot) -> None:
        self._call, self._after = call, after

    def __getattr__(self, name: str) -> Bounded:
        return _matrix(self._call, name, widened(self._call, name, self._after[name]))


def widened(call: Call, name: str, elements: Array) -> Array:
    return elements.astype(np.complex128 if is_complex(call.precision.of[name]) else np.float64)


def evaluate(
    call: Call, before: Snapshot, after: Snapshot, scalars: Mapping[str, Array], *, finite: bool = False
) -> dict[str, Bounded | Equation]:
    """What the formula says of each output. With `finite`, NaNs and infinities among the inputs count as zeros.

    `scalars` may give each member of the batch a value of its own, in place of the call's.
    """

    def cleaned(values: Any) -> Any:
        return np.where(np.isfinite(values), values, 0) if finite else values

    v = SimpleNamespace(**call.args, new=_Outputs(call, after), roundoff=TYPES[call.precision.compute].roundoff)
    for name in call.routine.scalars:
        setattr(v, name, Bounded.of(cleaned(scalars[name][:, None, None] if name in scalars else call.args[name])))
    for name in call.routine.operands:
        unread = np.broadcast_to(0, (call.batch_count, call.layout(name).stored))
        elements = widened(call, name, before[name] if call.reads(name) else unread)
        setattr(v, name, _matrix(call, name, cleaned(elements)))
    formula = FORMULAS[call.routine.base]
    repeated = [
        name for name in call.routine.outputs if call.layout(name).row_stride == 0 and call.layout(name).rows > 1
    ]
    return _in_sequence(call, formula, v, repeated) if repeated else formula(v)


def _in_sequence(call: Call, formula: Any, v: SimpleNamespace, repeated: list[str]) -> dict[str, Bounded | Equation]:
    """With an increment of 0, each step of a vector routine starts from what the one before it wrote."""
    vectors = {name: getattr(v, name) for name, operand in call.routine.operands.items() if operand.storage == "vector"}
    steps: list[dict[str, Bounded]] = []
    for i in range(call.args["n"]):
        carried = {name: steps[-1][name] for name in repeated if steps}
        steps.append(
            formula(SimpleNamespace(**vars(v) | {name: x[:, i : i + 1] for name, x in vectors.items()} | carried))
        )
    joined: dict[str, Bounded | Equation] = {}
    for name, last in steps[-1].items():
        parts = [last if name in repeated else step[name] for step in steps]
        value, magnitude = np.hstack([part.value for part in parts]), np.hstack([part.magnitude for part in parts])
        joined[name] = Bounded(value, magnitude, last.length)
    return joined


def _matrix(call: Call, name: str, elements: Array) -> Bounded:
    """The whole matrices that these stored elements stand for. A vector is one column."""
    layout, elements = call.layout(name), in_use(call, name, elements, filler=call.layout(name).unit_diagonal)
    if layout.empty or layout.full:
        width = 1 if call.routine.operands[name].storage == "vector" else layout.cols
        return Bounded.of(elements.reshape(call.batch_count, width, layout.rows).mT)
    rows, cols = coordinates(layout)
    if layout.structure in ("symmetric", "hermitian"):
        mirrored = elements[:, rows != cols]
        elements = np.hstack([elements, mirrored.conj() if layout.structure == "hermitian" else mirrored])
        rows, cols = np.append(rows, cols[rows != cols]), np.append(cols, rows[rows != cols])
    band = Band(elements, np.abs(elements), shape=(layout.rows, layout.cols), rows=rows, cols=cols)
    return band if call.routine.operands[name].storage == "band" else Bounded.of(band.dense())
