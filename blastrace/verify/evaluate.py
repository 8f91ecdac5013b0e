"""Applies a routine's formula to a snapshot of its operands."""

from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from blastrace.operands.elements import Array, Snapshot
from blastrace.routines import Call
from blastrace.routines.dtypes import DTYPES
from blastrace.routines.types import TYPES
from blastrace.verify.bounded import Bounded
from blastrace.verify.expressions import Block, Expression, Known
from blastrace.verify.reference import FORMULAS, Equation, Formula
from blastrace.verify.stored import Stored


class Evidence(NamedTuple):
    """A call with its data, and how to read that."""

    call: Call
    before: Snapshot
    after: Snapshot
    scalars: Mapping[str, Array] = {}  # in place of the call's: a value for each member of the batch
    reading: Callable[[Stored], Stored] = lambda operand: operand
    is_lenient: bool = False  # whether it is held only to the precision that its terms permit

    def scalar(self, name: str) -> Array:
        return np.array(self.scalars.get(name, self.call.args[name]), ndmin=1)

    def mapped(self, change: Callable[[Array], Array], of_outputs: Callable[[Array], Array]) -> "Evidence":
        return self._replace(
            scalars={name: change(self.scalar(name)) for name in self.call.routine.scalars},
            reading=lambda operand: operand.mapped(of_outputs if operand.is_output else change),
        )


class Claim(NamedTuple):
    """What the formula says of an output: that `expression` equals `observed`, or for an equation, zero."""

    name: str
    expression: Expression
    observed: Stored | None
    equation: Equation | None = None

    @property
    def shape(self) -> tuple[int, int, int]:
        return (self.observed or self.expression).shape

    @property
    def term_count(self) -> int:
        """Of its longest sum."""
        return max((product.term_count for product in self.expression.products()), default=0)


def claims(evidence: Evidence) -> dict[str, Claim]:
    call = evidence.call
    outputs = {name: Stored.of(call, name, evidence.after[name], is_output=True) for name in call.routine.outputs}
    new = SimpleNamespace(**{name: evidence.reading(output) for name, output in outputs.items()})
    v = SimpleNamespace(**call.args, new=new, roundoff=TYPES[call.precision.compute].roundoff, steps=call.routine.steps)
    for name in call.routine.scalars:
        setattr(v, name, Known.of(evidence.scalar(name)[:, None, None]))
    for name, operand in call.routine.operands.items():
        if call.reads(name):
            setattr(v, name, evidence.reading(Stored.of(call, name, evidence.before[name])))
        else:
            setattr(v, name, Known.of(0) if operand.writes else Stored.of(call, name, zeros_for(call, name)))
    formula = FORMULAS[call.routine.base]
    repeated = [name for name, output in outputs.items() if output.layout.row_stride == 0 and output.layout.rows > 1]
    return {
        name: Claim(name, said.got - said.wanted, None, said)
        if isinstance(said, Equation)
        else Claim(name, said, outputs[name])
        for name, said in (_in_sequence(call, formula, v, repeated) if repeated else formula(v)).items()
    }


def zeros_for(call: Call, name: str) -> Array:
    """They take no memory."""
    zero = np.zeros((), DTYPES[call.precision.of[name]])
    return np.broadcast_to(zero, (call.batch_count, call.layout(name).stored))


def _in_sequence(
    call: Call, formula: Formula, v: SimpleNamespace, repeated: list[str]
) -> dict[str, Expression | Equation]:
    """With an increment of 0, each step of a vector routine starts from what the one before it wrote."""
    operands = call.routine.operands
    vectors = {name: getattr(v, name).known() for name in operands if operands[name].storage == "vector"}
    steps: list[dict[str, Bounded]] = []
    for i in range(call.args["n"]):
        elements = {name: vector[:, i : i + 1] for name, vector in vectors.items()}
        carried = {name: Known(steps[-1][name]) for name in repeated if steps}
        step = formula(SimpleNamespace(**vars(v) | elements | carried))
        steps.append({name: said.block(Block()) for name, said in step.items() if isinstance(said, Expression)})
    joined: dict[str, Expression | Equation] = {}
    for name, last in steps[-1].items():
        parts = [last if name in repeated else step[name] for step in steps]
        value, magnitude = np.hstack([part.value for part in parts]), np.hstack([part.magnitude for part in parts])
        joined[name] = Known(Bounded(value, magnitude, last.length))
    return joined
