"""rocblas-bench's command line: its flags, its defaults and its repairs."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from blastrace.formats import values
from blastrace.formats.quirks import opaque_scalars, options, quirks, type_options
from blastrace.formats.write.lines import flag_of
from blastrace.interfaces import netlib
from blastrace.routines import DESCRIBED, Call, Mode, Precision, Role, Routine, Terms, routine_named
from blastrace.routines.errors import SettingError
from blastrace.routines.terms import FULL, listed

_TYPES = ("a_type", "b_type", "c_type", "d_type", "compute_type")
_ARGUMENTS = {option: each.parameters[name] for each in DESCRIBED for name, option in options(each).items()}
IMAGINARY_PARTS = [f"{option}i" for option, parameter in _ARGUMENTS.items() if parameter.role is Role.SCALAR]
_ROLE_DEFAULTS = {Role.SIZE: 128, Role.LEADING: 128, Role.STRIDE: 16384}
# fmt: off
_DEFAULTS = {
    **{option: str(_ROLE_DEFAULTS.get(each.role, each.stand_in)) for option, each in _ARGUMENTS.items()
       if each.role is not Role.TYPE},
    **dict.fromkeys((*IMAGINARY_PARTS, "beta", "verify", "test", "api"), "0"),
    "kl": "32", "ku": "32", "nrhs": "1", "alpha": "1", "precision": "f32_r", "iters": "10", "cold_iters": "2",
}
_OTHERS = (
    "initialization", "device", "parallel_devices", "math_mode", "workspace", "workspace_size", "flush_batch_count",
    "flush_memory_size", "use_hipblaslt", "function_filter", "name_filter", "yaml", "data", "composite_compute_type",
    "geam_ex_op", "group_count", "alpha_stride", "beta_stride",
    *(f"{way}_stride_{letter}" for way in ("row", "col") for letter in "abcd"),
)
_SWITCHES = (
    "atomics_allowed", "atomics_not_allowed", "any_stride", "outofplace", "fortran", "HMM", "log_function_name",
    "log_datatype", "log_all", "version", "rocblas_tensile_commit_hash", "help",
)
# The option that each flag sets. The last rows are spellings of old versions, and misprints in logs.
FLAGS = {
    **{flag_of(option): option for option in (*_DEFAULTS, *_TYPES, *_OTHERS, *_SWITCHES, "function")},
    "-f": "function", "--precision": "precision", "--sizem": "m", "--sizen": "n", "--sizek": "k", "-i": "iters",
    "-j": "cold_iters", "-v": "verify", "-t": "test", "--init": "initialization", "-z": "log_all", "-h": "help",
    "--batch": "batch_count", "--bsa": "stride_a", "--bsb": "stride_b", "--bsc": "stride_c",
    "--stridex": "stride_x", "--stridey": "stride_y", "--strideA": "stride_a", "--stride_A": "stride_a",
    "--stride_B": "stride_b", "batch_count": "batch_count", "stride_x": "stride_x",
}
# fmt: on
MATH_MODES = {"0": FULL, "1": "tf32"}  # AMD's name for it is xf32


class Bench(NamedTuple):
    """A call, and how it is to be run."""

    call: Call
    iters: int
    cold_iters: int
    verify: bool  # by -v or -t
    log_function_name: bool
    log_datatype: bool
    messages: tuple[str, ...]  # the repairs, as in "lda < min_lda, set lda = 256"
    given: Mapping[str, str]  # every option on the line, as text; a switch has ""


def parse_bench(argv: Sequence[str]) -> Bench:
    """What rocblas-bench would run, given these words. A bad flag or value is a SettingError that names it."""
    try:
        given = split_options(argv)
        call = call_of(given)
        if negative := [name for name in call.routine.named(Role.SIZE) if call.args[name] < 0]:
            raise ValueError(f"{flag_of(negative[0])} must not be negative")
        roles = (Role.LEADING,) if "any_stride" in given else (Role.LEADING, Role.STRIDE)
        repairable = call.routine.named(*roles) if quirks(call.routine).bench_repairs else ()
        call, messages = repaired(call, {*repairable, *defaulted(call.routine, given)})
        iters, cold_iters, verify, test = (
            _value(given, option, _integer) for option in ("iters", "cold_iters", "verify", "test")
        )
    except ValueError as error:
        raise SettingError(str(error)) from None
    if terms := call.mode.terms:
        messages += tuple(f"this is run without {term}" for term in (*terms.lowered, *terms.fused))
    log_name, log_type = (switch in given or "log_all" in given for switch in ("log_function_name", "log_datatype"))
    return Bench(call, iters, cold_iters, bool(verify or test), log_name, log_type, messages, given)


def without_emphasis(word: str) -> str:
    """A word of a command, less Markdown's stars, underscores and escapes."""
    return word.replace("\\_", "_").strip("*_") or word


def split_options(
    argv: Sequence[str], valueless: Sequence[str] = (), flags: Mapping[str, str] = FLAGS
) -> dict[str, str]:
    """The text of each option; the last repeat wins. Those in `valueless` may have no value before the next flag."""
    given: dict[str, str] = {}
    words = [without_emphasis(word) for word in reversed(argv)]
    while words:
        word = words.pop()
        if word not in flags:
            raise ValueError(f"{word[:40]!r} is not an option of rocblas-bench")
        option = flags[word]
        if option in _SWITCHES or (option in valueless and words and words[-1] in flags):
            given[option] = ""
        elif words and words[-1] not in flags:
            given[option] = words.pop()
        else:
            raise ValueError(f"{word} has no value")
    return given


def routine_of(given: Mapping[str, str]) -> Routine | None:
    if "function" not in given:
        raise ValueError("-f is required: the name of a routine, such as gemm")
    if "composite_compute_type" in given:  # only the fp8 routines have it, whatever -f says
        return None
    name = re.sub(r"_outofplace|_64$|(?<=batched_ex)3$", "", given["function"])
    routine = routine_named(name, [_value(given, "precision", values.type_name)])
    return None if routine and routine.opaque else routine


def call_of(given: Mapping[str, str]) -> Call:
    """With rocblas-bench's defaults, and before its repairs."""
    routine = routine_of(given)
    if routine is None:
        raise ValueError(f"-f {given['function'][:40]!r} is not a routine of blastrace")
    default_type = _value(given, "precision", values.type_name)
    types = {option: _value(given, option, values.type_name) if option in given else default_type for option in _TYPES}
    if "m" in given and "n" not in given and "m" not in routine.params and "diag" in routine.params:
        given = {**given, "n": given["m"]}  # up to ROCm 6.0
    args: dict[str, Any] = {}
    for name, option in options(routine).items():
        if name in routine.type_params:
            args[name] = types[option]
        elif name not in routine.scalars:
            is_flag = routine.roles[name] is Role.FLAG
            blank = given.get(option) == "" and not is_flag
            args[name] = None if blank else _value(given, option, _flag if is_flag else _integer)
        elif option in given or name not in opaque_scalars(routine):
            args[name] = complex(_value(given, option, _real), _value(given, option + "i", _real))
    if quirks(routine).was_in_place and "ldc" not in given:
        args |= {name: args[source] for name, source in netlib.aliases(routine).items() if name in args}
    mode = Mode("atomics_allowed" in given, _value(given, "api", _integer) in (1, 3))
    call = values.make_call(routine, _precision(routine, default_type, types, given), args, mode)
    return with_rocblas_terms(call, given)


def with_rocblas_terms(call: Call, given: Mapping[str, str]) -> Call:
    """From the options of a bench line or a profile entry. With a stride, each member has a scalar of its own."""
    if given.get("math_mode") in MATH_MODES:
        call = with_math_mode(call, MATH_MODES[given["math_mode"]])
    strided = [name for name in call.routine.scalars if f"{name}_stride" in given and call.routine.batching != "single"]
    if scales := [f"{name}:batch" for name in strided if _value(given, f"{name}_stride", _integer)]:
        return call.on_terms((call.mode.terms or Terms())._replace(scales=listed(scales)))
    return call


def with_math_mode(call: Call, precision: str) -> Call:
    """It concerns only the matrix products of real singles."""
    concerned = call.routine.compute_bound and call.precision.types[0] == "f32_r"
    return call.on_terms(Terms(precision)) if concerned else call


def _precision(routine: Routine, default: str, types: Mapping[str, str], given: Mapping[str, str]) -> Precision | None:
    if routine.type_params:
        return None
    offered = {"precision": types["a_type"], **types}
    # Failing an exact match, the types that the line does not name are free: -f rot -r c is crot.
    first = ("precision", quirks(routine).type_flags[0])
    for strict in (True, False):
        for precision in sorted(routine.precisions, key=lambda each: -len(each.types)):
            wanted = type_options(routine, precision).items()
            if all(offered[option] == name for option, name in wanted if strict or option in (*first, *given)):
                return precision
    named = " ".join(f"{flag_of(option)} {types[option]}" for option in _TYPES if option in given)
    raise ValueError(f"{routine.name} has no precision with {named or '-r ' + default}")


def defaulted(routine: Routine, given: Mapping[str, str]) -> list[str]:
    """The arguments that a line leaves to their defaults."""
    return [name for name, option in options(routine).items() if option not in given]


def repaired(call: Call, names: set[str]) -> tuple[Call, tuple[str, ...]]:
    """The call with those of these leading dimensions and output strides raised that are too small."""
    messages = []
    for role in (Role.LEADING, Role.STRIDE):
        for name in call.routine.named(role):
            operand = call.routine.operands[call.routine.owner_of(name)]
            if name not in names or None in (call.args[name], call.args.get(operand.step or name)):
                continue
            if role is Role.LEADING:
                least = operand.least_leading(call.args)
            elif operand.writes or name == "stride_c":  # gemm_ex's C is only read, but is repaired as gemm's is
                layout = operand.layout(call.args)
                least = max(layout.extent, layout.cols * layout.col_stride if operand.storage == "dense" else 0)
            else:
                continue
            if call.args[name] < least:
                messages.append(f"{name} < min_{name}, set {name} = {least}")
                call = call.changed(**{name: least})
    return call, tuple(messages)


def _flag(text: str) -> str:
    return text if (letter := values.flag(text)) is None else letter


def _value(given: Mapping[str, str], option: str, parse: values.Parser) -> Any:
    return values.parsed(flag_of(option), parse, given.get(option, _DEFAULTS.get(option, "")))


def _integer(text: str) -> int:
    if (value := values.integer(text)) is None:
        raise ValueError("is not a whole number")
    return value


def _real(text: str) -> float:
    if not isinstance(value := values.number(text), float):
        raise ValueError("is not a number")
    return value
