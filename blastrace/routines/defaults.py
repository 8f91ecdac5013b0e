"""Stand-ins for the arguments that a log does not hold."""

from typing import Any

from blastrace.routines.call import Call, Ref, refs_of
from blastrace.routines.parameters import Role
from blastrace.routines.sizes import size_of
from blastrace.routines.types import cast


def completed(call: Call) -> tuple[Call, dict[str, Any]]:
    """The call with every value but its operands known, and the values that had to be assumed."""
    assumed: dict[str, Any] = {}
    # Leading dimensions follow from sizes, and strides from both.
    for roles in (
        (Role.FLAG, Role.SIZE, Role.INDEX, Role.INCREMENT, Role.BATCH_COUNT, Role.SCALAR, Role.OPTION),
        (Role.LEADING,),
        (Role.STRIDE,),
    ):
        missing = {name: _stand_in(call, name) for name in call.routine.named(*roles) if call.args[name] is None}
        call = call.changed(**missing) if missing else call
        assumed |= missing
    return call, assumed


def without_unused(call: Call) -> Call:
    """With 0 for the arguments that its flags leave unused, since programs pass anything for those."""
    unused = [name for name, parameter in call.routine.parameters.items() if not size_of(parameter.used, call.args)]
    return call.changed(**{name: 0.0 if name in call.routine.scalars else 0 for name in unused})


def placed(call: Call) -> Call:
    """The call with a buffer of its own for each operand, a result too, whose place is unknown."""
    operands = call.routine.operands
    first_free = 1 + max((ref.buffer for name in operands for ref in refs_of(call.args.get(name))), default=-1)
    unplaced = [name for name in operands if call.args.get(name) is None]
    return call.changed(**{name: Ref(first_free + number) for number, name in enumerate(unplaced)})


def tightened(call: Call) -> Call:
    """Keeps the program's increments and leading dimensions, but for those that leave mostly gaps to be copied."""
    steps = {}
    for name, operand in call.routine.operands.items():
        layout = call.layout(name)
        if operand.step and layout.extent > 4 * layout.stored + 4096:
            steps[operand.step] = 1 if operand.storage == "vector" else operand.least_leading(call.args)
    return call.changed(**steps)


def _stand_in(call: Call, name: str) -> Any:
    parameter = call.routine.parameters[name]
    match parameter.role:
        case Role.SCALAR:
            return cast(call.precision.of[name], float(parameter.stand_in))
        case Role.LEADING:
            return max(call.routine.operands[parameter.owner].least_leading(call.args), 1)
        case Role.STRIDE:
            return call.layout(parameter.owner).extent
    return parameter.stand_in
