"""Finds NaNs, infinities and subnormals among the elements that a call reads or writes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from blastrace.operands.elements import Array, Snapshot, in_use, stored_element_name
from blastrace.routines import Call, Role
from blastrace.routines.types import TYPES, is_integer
from blastrace.verify.verdict import leaves_output_alone


class Oddity(NamedTuple):
    elements: int
    first: str  # the name of the first such element


class Scan(NamedTuple):
    """What one operand or scalar holds, by kind: "NaN", "infinity" or "subnormal"."""

    name: str
    found: dict[str, Oddity]

    @property
    def nonfinite(self) -> bool:
        return "NaN" in self.found or "infinity" in self.found


def scan_inputs(call: Call, before: Snapshot, *, subnormals: bool = False) -> Iterator[Scan]:
    if call.empty or leaves_output_alone(call):
        return
    for name in () if call.routine.lapack else call.routine.scalars:  # LAPACK's are limits, which may be infinite
        found = _kinds(np.array([call.args[name]]), call.precision.of[name], subnormals)
        yield Scan(name, {kind: Oddity(1, name) for kind in found})
    for name in call.routine.operands:
        if call.reads(name):
            yield _scan(call, name, in_use(call, name, before[name]), subnormals)


def scan_outputs(call: Call, after: Snapshot, *, subnormals: bool = False) -> Iterator[Scan]:
    if leaves_output_alone(call):
        return
    afterwards = call.afterwards
    for name in call.routine.outputs:
        was_filled = call.reads(name) and call.layout(name).stored >= afterwards.layout(name).stored
        if was_filled or not _stopped_early(call, after):
            yield _scan(afterwards, name, in_use(afterwards, name, after[name], written=True), subnormals)


def _stopped_early(call: Call, after: Snapshot) -> bool:
    """LAPACK then leaves in its outputs whatever was there."""
    if not (call.routine.lapack and call.routine.result):
        return False
    return bool(after[call.routine.result].any()) or any(call.args[size] == 0 for size in call.routine.named(Role.SIZE))


def _scan(call: Call, name: str, elements: Array, subnormals: bool) -> Scan:
    kinds = _kinds(elements, call.precision.of[name], subnormals)
    return Scan(
        name,
        {
            kind: Oddity(int(mask.sum()), stored_element_name(call, name, int(mask.argmax())))
            for kind, mask in kinds.items()
        },
    )


def _kinds(elements: Array, type_name: str, subnormals: bool) -> dict[str, Array]:
    if is_integer(type_name):
        return {}
    masks = {} if np.isfinite(elements).all() else {"NaN": np.isnan(elements), "infinity": np.isinf(elements)}
    if subnormals:
        parts = (elements.real, elements.imag) if np.iscomplexobj(elements) else (elements,)
        with np.errstate(invalid="ignore"):
            tiny = [(part != 0) & (abs(part) < TYPES[type_name].smallest_normal) for part in parts]
        masks["subnormal"] = tiny[0] | tiny[-1]
    return {kind: mask for kind, mask in masks.items() if mask.any()}
