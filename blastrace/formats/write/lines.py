"""A call as a line of a trace, bench or profile log. Lines have no newline."""

import json
from collections.abc import Hashable

from blastrace.formats import spelling
from blastrace.formats.entries import Unseen, one_line
from blastrace.formats.quirks import opaque_scalars, options, quirks, type_options
from blastrace.formats.spelling import Speller, Style, Template
from blastrace.routines import Call, Mode, Role
from blastrace.routines.types import real_of

_PROGRAMS = {"native": "blastrace bench", "rocblas": "./rocblas-bench"}
_ENDINGS = {"native": "", "rocblas": " "}
_FLAGS = {"m": "-m", "n": "-n", "k": "-k", "precision": "-r", "transa": "--transposeA", "transb": "--transposeB"}
_KEYS = {"m": "M", "n": "N", "k": "K", "transa": "transA", "transb": "transB"}


def handle_line(name: str, value: int | str | None, mode: Mode, style: Style) -> str:
    """The trace line of a call on the handle itself, such as "set_pointer_mode"."""
    values = [] if value is None else [spelling.word(value)]
    return ",".join([spelling.PREFIXES[style] + name, *values, spelling.atomics(mode)])


def unseen_comment(unseen: Unseen) -> str:
    """For a trace, bench or profile log. Shells and YAML pass over it."""
    return f"# blastrace unseen: {spelling.word(unseen.kind)}: {one_line(unseen.text)}"


def unseen_event(unseen: Unseen) -> str:
    return json.dumps({"event": "blas_unseen", "kind": unseen.kind, "text": unseen.text})


def trace_template(call: Call, style: Style) -> Template:
    """Writes the trace line of any call that differs from this one only in scalars and operands."""
    style = _style_for(call, style)
    parts: list[str | tuple[str, Speller]] = [spelling.function_name(call.name, call.mode, style)]
    for name, role in call.routine.roles.items():
        if not (_on_device(call, style) and name == quirks(call.routine).device_drops):
            parts += [",", _trace_field(call, name, role, style)]
    parts += [f",{name}={value}" for name, value in _terms(call, style).items()]
    inner = f",{spelling.INNER}" if call.mode.inner and style == "native" else ""
    return spelling.template([*parts, "," + spelling.atomics(call.mode) + inner])


def _terms(call: Call, style: Style) -> dict[str, str]:
    return call.mode.terms.stated() if call.mode.terms and style == "native" else {}


def _style_for(call: Call, style: Style) -> Style:
    """rocBLAS has no LAPACK, and its trtri is another routine."""
    return "native" if call.routine.lapack else style


def _trace_field(call: Call, name: str, role: Role, style: Style) -> str | tuple[str, Speller]:
    if role is Role.OPERAND:
        return name, spelling.operand_name if style == "native" else spelling.address_speller(call.element_size(name))
    if role is Role.SCALAR:
        spell = spelling.scalar_speller(call.precision.of[name], style)
        if style == "rocblas" and name in opaque_scalars(call.routine):
            return spell(None)
        return spell(0) if _logged_as_zero(call, name, style) else (name, spell)
    if name == "flags":
        return spelling.gemm_flags(call.args[name], style)
    return spelling.fixed(name, call.args[name], style)


def bench_template(call: Call, style: Style) -> Template | None:
    """As `trace_template`; None where rocBLAS writes no bench line. An unknown value is left out, with its flag."""
    routine, odd, style = call.routine, quirks(call.routine), _style_for(call, style)
    if routine.opaque or (_on_device(call, style) and not odd.device_bench):
        return None
    api = " --api 1" if call.mode.ilp64 else ""
    parts: list[str | tuple[str, Speller]] = [f"{_PROGRAMS[style]}{api} -f {routine.name}"]
    parts += [f" {flag_of(option)} {value}" for option, value in type_options(routine, call.precision).items()]
    types_last: list[str] = []
    for name, option in options(routine).items():
        if name in routine.scalars:
            spell = _scalar_flags(option, call.precision.of[name], style)
            if style == "native" or name not in opaque_scalars(routine):
                parts.append(spell(0) if _logged_as_zero(call, name, style) else (name, spell))
        elif call.args[name] is not None:
            text = f" {flag_of(option)} {spelling.fixed(name, call.args[name], style)}"
            if odd.types_last and name in routine.type_params:
                types_last.append(text)
            else:
                parts.append(text)
    if types_last and len(set(call.precision.types)) == 1:
        types_last = [f" -r {spelling.word(call.precision.types[0])}"]
    ending = " --atomics_allowed" if call.mode.atomics else _ENDINGS[style]
    return spelling.template([*parts, *types_last, ending])


def flag_of(option: str) -> str:
    return _FLAGS.get(option, f"--{option}")


def _scalar_flags(option: str, type_name: str, style: Style) -> Speller:
    part = spelling.real_speller(real_of(type_name), style)

    def spell(value: complex | None) -> str:
        if value is None:
            return ""
        text = f" --{option} {part(value.real)}"
        return f"{text} --{option}i {part(value.imag)}" if value.imag else text

    return spell


def _on_device(call: Call, style: Style) -> bool:
    return style == "rocblas" and call.mode.device_pointers


def _logged_as_zero(call: Call, name: str, style: Style) -> bool:
    sizes = quirks(call.routine).device_alpha_zero
    return name == "alpha" and _on_device(call, style) and any(call.args[size] == 0 for size in sizes)


def trace_line(call: Call, style: Style = "native") -> str:
    return trace_template(call, style)(call.args)


def bench_line(call: Call, style: Style = "native") -> str | None:
    template = bench_template(call, style)
    return template(call.args) if template else None


def profile_key(call: Call) -> Hashable:
    """Equal for calls that share a profile line."""
    return call.shape, call.mode._replace(device_pointers=False), *_scalar_classes(call).values()


def _scalar_classes(call: Call) -> dict[str, float | None]:
    kept = call.routine.scalars if quirks(call.routine).profiled_scalars else ()
    return {name: spelling.scalar_class(call.args[name]) for name in kept}


def profile_line(call: Call, count: int, style: Style = "native") -> str:
    routine, style = call.routine, _style_for(call, style)
    pairs = {
        spelling.PREFIXES[style] + "function": f'"{spelling.function_name(call.name, call.mode, style)}"',
        "atomics_mode": spelling.atomics(call.mode),
    }
    keys = {**_KEYS, **quirks(routine).keys}
    logged = (*routine.type_params, *options(routine)) if quirks(routine).profiled_scalars else options(routine)
    classes = _scalar_classes(call)
    for name in logged:
        value = classes.get(name) if name in routine.scalars else call.args[name]
        if value is not None:
            quote = {Role.FLAG: "'", Role.TYPE: '"'}.get(routine.roles[name], "")
            text = spelling.gemm_flags(value, style) if name == "flags" else spelling.fixed(name, value, style)
            pairs[keys.get(name, options(routine)[name])] = quote + text + quote
    pairs |= {name: f'"{value}"' for name, value in _terms(call, style).items()}
    if call.mode.inner and style == "native":
        pairs[spelling.INNER] = "true"
    return "- { " + "".join(f"{key}: {text}, " for key, text in pairs.items()) + f"call_count: {count} }}"
