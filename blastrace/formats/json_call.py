"""A call as JSON, which loses nothing. Events, `convert --to json` and captures all hold this form."""

import math
from collections.abc import Mapping
from typing import Any

from blastrace.formats import spelling, values
from blastrace.formats.entries import UnknownCall
from blastrace.routines import Call, Mode, Role, Routine, Terms, routine_named
from blastrace.routines.errors import LogError
from blastrace.routines.types import is_complex, real_of

MODE_KEYS = ("atomics", "ilp64", "device_pointers")


def call_to_json(call: Call) -> dict[str, Any]:
    """Has `routine`, `types` and `args`, and `mode`, `inner`, `terms` and `result_type` where they apply."""
    routine, precision = call.routine, call.precision
    args = dict(call.args)
    for name in routine.operands:
        if args.get(name) is not None:
            args[name] = spelling.operand_name(args[name])
    for name in routine.scalars:
        if (value := args[name]) is not None:
            part = real_of(precision.of[name])
            both = is_complex(precision.of[name])
            args[name] = [_real(value.real, part), _real(value.imag, part)] if both else _real(value, part)
    data: dict[str, Any] = {"routine": routine.name, "types": list(precision.types), "args": args}
    if any((mode := {key: getattr(call.mode, key) for key in MODE_KEYS}).values()):
        data["mode"] = mode
    if call.mode.inner:
        data["inner"] = True
    if call.mode.terms:
        data["terms"] = call.mode.terms.stated()
    if routine.result and not routine.type_params and routine.precision(precision.types) is not precision:
        data["result_type"] = precision.of[routine.result]
    return data


def _real(value: float, type_name: str) -> float | str:
    """With the fewest digits that give this value of the type again."""
    text = spelling.real_speller(type_name, "native")(value)
    return text if not math.isfinite(value) else type(value)(text)


def unknown_call(data: Mapping[str, Any]) -> UnknownCall | None:
    """If it is of a routine that only a later release has."""
    name = str(data["routine"])
    return None if routine_named(name) else UnknownCall(spelling.word(name[:60]))


def call_from_json(data: Mapping[str, Any]) -> Call:
    try:
        types, given = tuple(data["types"]), data["args"]
        routine = routine_named(data["routine"], types)
        if routine is None:
            raise KeyError(data["routine"])
        precision = routine.precision(types)
        if routine.result and "result_type" in data:
            wanted = (types, data["result_type"])
            precision = {(each.types, each.of[routine.result]): each for each in routine.precisions}[wanted]
        args = {name: _argument(routine, name, given) for name in routine.params}
        switches: dict[str, Any] = {key: bool(value) for key, value in data.get("mode", {}).items()}
        terms = Terms.of(data["terms"]) if "terms" in data else None
        mode = Mode(**switches)._replace(inner=data.get("inner") is True)
        call = values.make_call(routine, precision, args, mode).on_terms(terms)
        if routine.result and routine.result in given:
            return call.changed(**{routine.result: given[routine.result] and values.ref(given[routine.result])})
        return call
    except KeyError as error:
        raise LogError(f"a call in JSON lacks or misnames {str(error)[:60]}") from None
    except (ValueError, TypeError, AttributeError, OverflowError) as error:
        raise LogError(f"a call in JSON cannot be read: {error}") from None


def _argument(routine: Routine, name: str, given: Mapping[str, Any]) -> Any:
    value = given[name]
    if value is None:
        return None
    if name in routine.operands:
        return values.parsed(name, values.operand(routine, given.get("batch_count")), str(value))
    if name in routine.scalars:
        return complex(*map(float, value)) if isinstance(value, list) else float(value)
    if routine.roles[name] is Role.FLAG:
        return str(value).encode(errors="replace").decode()  # JSON can spell half a surrogate pair
    return values.parsed(name, values.parser_of(routine, name), str(value))
