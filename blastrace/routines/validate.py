"""The rules that a call must keep, derived from its description."""

from types import SimpleNamespace

from blastrace.routines.call import Call, Ref
from blastrace.routines.errors import ArgumentError, UnsupportedError
from blastrace.routines.parameters import Role
from blastrace.routines.sizes import size_of
from blastrace.routines.types import is_complex

INTEGER_LIMIT = 2**63


def validate(call: Call, *, netlib: bool = False) -> None:
    """Raises for the first bad argument, in Netlib's order. Operands may be unknown, but integers and flags may not.

    With `netlib`, no routine takes a leading dimension of 0.
    """
    if call.precision not in call.routine.precisions:
        types = ", ".join(map("=".join, zip(call.routine.type_params, call.precision.types, strict=True)))
        raise UnsupportedError(f"{call.name}: no precision has the types {types}")
    for name, role in call.routine.roles.items():
        if rule := _broken_rule(call, name, role, netlib):
            raise ArgumentError(call.name, name, call.args[name], rule)
    if call.routine.rule and (broken := call.routine.rule(SimpleNamespace(**call.args))):
        raise ArgumentError(call.name, broken[0], call.args[broken[0]], broken[1])
    if not call.empty:
        for name, operand in call.routine.operands.items():
            if operand.writes and not operand.returned:
                _check_in_place(call, name)
                _check_members_apart(call, name)


def allowed_letters(call: Call, flag: str) -> tuple[str, ...]:
    parameter = call.routine.parameters[flag]
    return parameter.complex_letters if is_complex(call.precision.compute) else parameter.letters


def _broken_rule(call: Call, name: str, role: Role, netlib: bool) -> str | None:
    routine, value = call.routine, call.args[name]
    match role:
        case Role.FLAG if value not in (letters := allowed_letters(call, name)):
            return f"it must be one of {', '.join(letters)}"
        case Role.SIZE | Role.BATCH_COUNT if value < 0 and not routine.elementwise:
            return "it must not be negative"
        case Role.INCREMENT if value == 0 and not routine.zero_increments:
            return "it must not be 0"
        case Role.LEADING:
            matrix = routine.owner_of(name)
            least = max(routine.operands[matrix].least_leading(call.args), int(netlib or not routine.zero_leading))
            if value < least:
                return f"it must be at least {least}, the rows that {matrix.upper()} has as stored"
        case Role.OPERAND if isinstance(value, tuple) and not isinstance(value, Ref) and len(value) < call.batch_count:
            raise ArgumentError(call.name, f"len({name})", len(value), f"batch_count is {call.batch_count}")
    if isinstance(value, int) and role is not Role.SCALAR and abs(value) >= INTEGER_LIMIT:
        return "it must fit in 64 bits"
    return _broken_limit(call, name)


def _broken_limit(call: Call, name: str) -> str | None:
    parameter, value = call.routine.parameters[name], call.args[name]
    if parameter.lowest is not None and value < (lowest := size_of(parameter.lowest, call.args)):
        return f"it must be at least {lowest}" if size_of(parameter.used, call.args) else None
    if parameter.highest is not None and value > (highest := size_of(parameter.highest, call.args)):
        return f"it must be at most {highest}" if size_of(parameter.used, call.args) else None
    return None


def _check_in_place(call: Call, output: str) -> None:
    """An output that overwrites an input must lie exactly on it."""
    args, operands = call.args, call.routine.operands
    for name in operands[output].may_be:
        if args[output] is None or args[name] != args[output] or not call.reads(name):
            continue
        same = f"when {output.upper()} is {name.upper()}"
        flag = operands[name].transposed_by
        if flag and args[flag] != "N":
            raise ArgumentError(call.name, flag, args[flag], f"it must be N {same}")
        for prefix in ("ld", "stride_") if call.batch_count > 1 else ("ld",):
            if args.get(prefix + output) != args.get(prefix + name):
                rule = f"it must equal {prefix}{name} = {args[prefix + name]} {same}"
                raise ArgumentError(call.name, prefix + output, args[prefix + output], rule)


def _check_members_apart(call: Call, output: str) -> None:
    """The problems of a strided batch run at once, so their outputs may interleave but not overlap."""
    layout, stride = call.layout(output), abs(call.stride(output))
    if call.routine.batching != "strided_batched" or call.batch_count < 2 or stride >= layout.extent:
        return
    period, filled = (layout.col_stride, layout.rows) if layout.cols > 1 else (abs(layout.row_stride), 1)
    overlap = stride == 0 or layout.col_growth != 0
    # The distances between members repeat, modulo the period, within `period` steps.
    for steps in range(1, 1 if overlap else min(call.batch_count, period + 1, 2**20)):
        if steps * stride >= layout.extent:
            break
        overlap |= not filled <= steps * stride % period <= period - filled
    if overlap:
        name = f"stride_{output}"
        raise ArgumentError(
            call.name, name, call.args[name], f"the batch's outputs then overlap; {layout.extent} is safe"
        )
