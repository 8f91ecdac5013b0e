"""Generates the C function behind each BLAS symbol. It shows its arguments to `enter`, and passes them on."""

from collections.abc import Iterator

from blastrace.interfaces import cblas as c_interface
from blastrace.interfaces import fortran
from blastrace.interfaces.netlib import STANDARD
from blastrace.routines import Precision, Role, Routine
from blastrace.routines.types import LETTERS

# Integers, enums and pointers all pass through as whole words, so that one function serves either integer width.
_WORD = "int64_t"
_C_TYPES = {"f32_r": "float", "f64_r": "double", "f32_c": "float _Complex", "f64_c": "double _Complex", "i64_r": _WORD}
_LETTER_OF = {type_name: letter for letter, type_name in LETTERS.items()}

_FUNCTION = """
EXPORT {returned} {name}({declarations}) {{
    static const struct symbol symbol = {{
        "{name}", "{letters}", "{xerbla}", "{name_in_errors}", {number}, {cblas:d}, {wide:d}, {returns_complex:d}}};
    void *args[] = {{{addresses}}};
    struct visit visit;
    {returned} returned = 0;
    __typeof__({name}) *own = enter(&visit, &symbol, args, {result}, __builtin_return_address(0));
    if (own)
        returned = own({arguments});
    leave(&visit);
    return returned;
}}
"""


def source() -> str:
    functions = (
        function for number in range(len(STANDARD)) for cblas in (False, True) for function in _functions(number, cblas)
    )
    return '#include "recorder.h"\n' + "".join(functions)


def _functions(number: int, cblas: bool) -> Iterator[str]:
    routine, precision = STANDARD[number]
    letters = {
        name: _letter(routine, precision, name, role)
        for name, role in (c_interface if cblas else fortran).parameters(routine).items()
    }
    stem, result_type = precision.name, precision.of.get("result")
    if cblas and c_interface.has_complex_result(routine, precision):
        stem, result_type, letters["result"] = f"{stem}_sub", None, "p"
    types = {
        name: _C_TYPES[precision.of[name]] if cblas and letter in "sdv" else _WORD for name, letter in letters.items()
    }
    returns_complex = not cblas and c_interface.has_complex_result(routine, precision)
    if not cblas:
        types |= {f"{flag}_length": _WORD for flag in routine.named(Role.FLAG)}
    if returns_complex:
        types["last"] = _WORD  # the others move up by one where the result's address comes first
    for spelling, wide in (c_interface if cblas else fortran).SPELLINGS.items():
        yield _FUNCTION.format(
            returned=_C_TYPES[result_type] if result_type else _WORD,  # for a subroutine, a word that nobody reads
            name=spelling.format(stem),
            declarations=", ".join(f"{c_type} {name}" for name, c_type in types.items()),
            letters="".join(letters.values()),
            xerbla=spelling.format("xerbla"),
            name_in_errors=f"cblas_{stem}" if cblas else stem.upper().ljust(6),
            number=number,
            cblas=cblas,
            wide=wide,
            returns_complex=returns_complex,
            addresses=", ".join(f"&{name}" for name in types),
            result="&returned" if result_type else "0",
            arguments=", ".join(types),
        )


def _letter(routine: Routine, precision: Precision, name: str, role: Role) -> str:
    """As `struct symbol` explains them."""
    match role:
        case Role.FLAG:
            return "f"
        case Role.SCALAR:
            return _LETTER_OF[precision.of[name]]
        case Role.OPERAND:
            operand = routine.operands[name]
            return "v" if (operand.storage, operand.rows, operand.writes) == ("cells", 1, False) else "p"
        case _:
            return "i"
