"""Profile entries, ours and rocBLAS's, and the YAML that people write for `rocblas-bench --yaml`."""

import re

from blastrace.formats import values
from blastrace.formats.bench_options import with_rocblas_terms
from blastrace.formats.entries import Entry, UnknownCall
from blastrace.formats.quirks import options, quirks
from blastrace.formats.readers import flow
from blastrace.formats.readers.format import Context, Format, record
from blastrace.formats.readers.names import resolve
from blastrace.formats.spelling import INNER
from blastrace.interfaces import netlib
from blastrace.routines import ROUTINES, Mode, Role, Routine, Terms

_FUNCTION = r"""(?:rocblas|blastrace)_function["']?\s*:"""
_MARKER = re.compile(rf"\{{[^{{}}]*?{_FUNCTION}[^}}]*|{_FUNCTION}.*")
_KEYS = {"batch": "batch_count", "transposea": "transa", "transposeb": "transb"}
_KEYS |= {f"{old}{letter}": f"stride_{letter}" for old in ("bs", "stride") for letter in "abcxy"}
_CLASS_NOTE = "a profile gives a scalar that is not 0, 1 or -1 as 2.0, which is taken as written"


def _read(text: str, context: Context) -> Entry:
    if not text.startswith("{"):
        raise ValueError("an entry must be one flat mapping in braces, as in - { rocblas_function: ... }")
    given = {_KEYS.get(key, key): value for key, value in flow.pairs_of(text).items()}
    function = given.get("rocblas_function", given.get("blastrace_function", "")).lower()
    count = values.parsed("call_count", values.count, given.get("call_count", "1"))
    name = resolve(function)
    if name is None:
        return UnknownCall(function.removeprefix("rocblas_")[:60], count=count, source="profile")
    name = name.batched_as(_true_routine(name.routine, given))
    routine = name.routine
    if "trans" in given and "trans" not in routine.params:
        given["transa"] = given["trans"]
    if "n" not in given and "m" in given and "m" not in routine.params:
        given["n"] = given["m"]  # up to ROCm 6.0
    args = {
        param: values.parsed(key, values.parser_of(routine, param), given[key])
        for param, key in options(routine).items()
        if key in given
    }
    if missing := [size for size in routine.named(Role.SIZE) if size not in args]:
        raise ValueError(f"{function[:60]} lacks {missing[0].upper()}")
    for param in routine.scalars:
        if args.get(param) is not None and (imaginary := given.get(param + "i")):
            args[param] += 1j * (values.parsed(param + "i", values.number, imaginary) or 0)
    mode = Mode(
        given.get("atomics_mode") == "atomics_allowed", name.ilp64, inner=given.get(INNER, "").lower() == "true"
    )
    call = values.make_call(routine, name.precision, netlib.with_outputs(routine, args), mode)
    call = call.on_terms(Terms.of(given)) if name.native and "precision" in given else with_rocblas_terms(call, given)
    if "call_count" not in given:
        return record(call, "profile", defaulted=frozenset({"call_count"}))
    vague = frozenset(param for param in routine.scalars if call.args[param] == 2)
    notes = [_CLASS_NOTE] if vague else []
    return record(call, "profile", *notes, count=count, vague=vague)


def _true_routine(routine: Routine, given: dict[str, str]) -> Routine:
    """Old versions gave some batched routines the name of another form."""
    for other in quirks(routine).misnames:
        if all(options(ROUTINES[other])[param] in given for param in ROUTINES[other].shape_params):
            return ROUTINES[other]
    return routine


FORMAT = Format("blastrace and rocBLAS profiles (YAML)", ("_function",), _MARKER, _read, finished=flow.closed)
