"""A call in C, through the interface that failed, or through the other where a library has only that.

Integers are passed in 64 bits, whose low half serves a library that reads only 32.
"""

import textwrap
from collections.abc import Iterable

from blastrace.interfaces import cblas, fortran
from blastrace.interfaces.entry_points import stems_of
from blastrace.interfaces.row_major import has_row_major_form, row_major_call
from blastrace.replay.reducing.c.data import Operands
from blastrace.replay.reducing.c.text import WIDTH, block, number, real_type, wrapped
from blastrace.routines import Call, Role
from blastrace.routines.types import is_complex, is_integer

_INTEGERS = (Role.SIZE, Role.LEADING, Role.INCREMENT)
_ENUM_NAMES = {
    101: "RowMajor", 102: "ColMajor", 111: "NoTrans", 112: "Trans", 113: "ConjTrans", 121: "Upper", 122: "Lower",
    131: "NonUnit", 132: "Unit", 141: "Left", 142: "Right",
}  # fmt: skip


def as_passed(problem: Call, interface: str) -> Call:
    return row_major_call(problem)[0] if _is_by_rows(problem, interface) else problem


def statements(problem: Call, interface: str, operands: Operands) -> list[str]:
    """They leave what the routine returns in `result`."""
    routine, precision = problem.routine, problem.precision
    stems = stems_of(problem.name)
    ending = "_sub" if cblas.has_complex_result(routine, precision) else ""
    ways = {
        "fortran": (symbols(stems, fortran.SPELLINGS), _fortran(problem, operands)),
        "cblas": (symbols([stem + ending for stem in stems], cblas.SPELLINGS), _cblas(problem, interface, operands)),
    }
    first, second = ("cblas", "fortran") if interface.startswith("cblas") else ("fortran", "cblas")
    lines = [_scalar(problem, name) for name in routine.scalars]
    lines += [f"FIND({way}, {ways[way][0]});" for way in (first, second)]
    branches = [
        block(f"if ({first})", ways[first][1]),
        block(
            f"if ({second})", ["/* The same call, for a library that lacks the interface above. */", *ways[second][1]]
        ),
        block("", [f'give_up("the library has no {problem.name}");']).lstrip(),
    ]
    return [*lines, " else ".join(branches)]


def result_declaration(problem: Call) -> list[str]:
    if not (result := problem.routine.result):
        return []
    type_name = problem.precision.of[result]
    return [f"{real_type(type_name)} complex result = NAN;" if is_complex(type_name) else "double result = NAN;"]


def _is_by_rows(problem: Call, interface: str) -> bool:
    return interface == "cblas_row_major" and problem.routine.has_matrix and has_row_major_form(problem)


def symbols(stems: Iterable[str], spellings: Iterable[str]) -> str:
    names = ", ".join(spelling.format(stem) for stem in stems for spelling in spellings)
    return '"' + ' "\n    "'.join(textwrap.wrap(names, WIDTH - 16)) + '"'


def _scalar(problem: Call, name: str) -> str:
    type_name, value = problem.precision.of[name], problem.args[name]
    c_type = real_type(type_name)
    if is_complex(type_name):
        return f"const {c_type} {name}[] = {{{number(value.real, c_type)}, {number(value.imag, c_type)}}};"
    return f"const {c_type} {name} = {number(value, c_type)};"


def _integers(problem: Call) -> list[str]:
    names = [name for name, role in fortran.parameters(problem.routine).items() if role in _INTEGERS]
    return [wrapped(f"const int64_t {', '.join(f'{name} = {problem.args[name]}' for name in names)};")] if names else []


def _address(problem: Call, name: str, operands: Operands) -> str:
    if name in problem.routine.operands:
        return operands.pointer(name, problem.args[name])
    return name if is_complex(problem.precision.of.get(name, "")) else f"&{name}"


def _returned_type(problem: Call) -> str:
    type_name = problem.precision.of.get(problem.routine.result or "")
    if type_name is None or is_integer(type_name):
        return "int" if type_name else "void"
    return real_type(type_name) + (" complex" if is_complex(type_name) else "")


def _call(way: str, returned: str, arguments: list[tuple[str, str]]) -> list[str]:
    """Each argument is its type and its text."""
    types, texts = (", ".join(each) for each in zip(*arguments, strict=True))
    assignment = "" if returned == "void" else "result = "
    return [
        wrapped(f"typedef {returned} routine({types});"),
        wrapped(f"{assignment}((routine *)announced({way}))({texts});"),
    ]


def _fortran(problem: Call, operands: Operands) -> list[str]:
    arguments = [
        ("address", f'"{problem.args[name]}"' if role is Role.FLAG else _address(problem, name, operands))
        for name, role in fortran.parameters(problem.routine).items()
    ]
    arguments += [("size_t", "1") for _ in problem.routine.named(Role.FLAG)]  # the hidden length of each flag
    returned = _returned_type(problem)
    usual = _call("fortran", returned, arguments)
    if returned.endswith("complex"):
        odd = block("if (result_comes_first(fortran))", _call("fortran", "void", [("address", "&result"), *arguments]))
    elif returned == "float":
        odd = block("if (floats_come_as_doubles())", _call("fortran", "double", arguments))
    else:
        return [*_integers(problem), *usual]
    return [*_integers(problem), odd + block(" else", usual)]


def _cblas(problem: Call, interface: str, operands: Operands) -> list[str]:
    routine, precision = problem.routine, problem.precision
    by_rows = _is_by_rows(problem, interface)
    passed, conjugated = row_major_call(problem) if by_rows else (problem, ())
    flags = {**passed.args, "layout": "R" if by_rows else "C"}
    arguments, enums = [], {}
    for name, role in cblas.parameters(routine).items():
        if role is Role.FLAG:
            value = cblas.ENUMS[name][flags[name]]
            enums[value] = f"Cblas{_ENUM_NAMES[value]}"
            arguments.append(("int", enums[value]))
        elif role in _INTEGERS:
            arguments.append(("int64_t", name))
        elif cblas.takes_value(routine, precision, name):
            text = name if role is Role.SCALAR else f"*({_address(passed, name, operands)})"
            arguments.append((real_type(precision.of[name]), text))
        else:
            arguments.append(("address", _address(passed, name, operands)))
    if cblas.has_complex_result(routine, precision):
        call = _call("cblas", "void", [*arguments, ("address", "&result")])
    else:
        call = _call("cblas", _returned_type(problem), arguments)
    if _returned_type(problem) == "int" and all(problem.layout(name).stored for name in routine.operands):
        call.append("result += 1; /* it counts from 0 */")
    arrays = dict.fromkeys(operands.arrays[problem.args[name].buffer] for name in conjugated)
    conjugations = [f"CONJUGATE({array.name}, {array.length});" for array in arrays]
    declared = (
        [wrapped(f"enum {{ {', '.join(f'{name} = {value}' for value, name in enums.items())} }};")] if enums else []
    )
    return [*declared, *_integers(passed), *conjugations, *call, *conjugations]
