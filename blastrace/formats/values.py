"""How one value is read, in any spelling that logs have used. What cannot be read is a ValueError."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from ctypes import c_float
from functools import cache, lru_cache, partial
from typing import Any
from urllib.parse import unquote

from blastrace.formats.spelling import GEMM_FLAGS, UNKNOWN
from blastrace.interfaces import cblas
from blastrace.routines import Call, Mode, Precision, Ref, Role, Routine
from blastrace.routines.types import LETTERS, Number, cast

Parser = Callable[[str], Any]

_ENUMS = {code: letter for flag, codes in cblas.ENUMS.items() if flag != "layout" for letter, code in codes.items()}
_ENUMS |= {123: "F", 143: "B"}  # rocBLAS adds "full" and "both"
# fmt: off
_TYPE_NUMBERS = {
    150: "f16_r", 151: "f32_r", 152: "f64_r", 153: "f16_c", 154: "f32_c", 155: "f64_c", 160: "i8_r", 161: "u8_r",
    162: "i32_r", 163: "u32_r", 164: "i8_c", 165: "u8_c", 166: "i32_c", 167: "u32_c", 168: "bf16_r", 169: "bf16_c",
    170: "f8_r", 171: "bf8_r",
}
# fmt: on
_TYPE_ALIASES = {"i_r32": "i32_r", "i32r": "i32_r", "i8r": "i8_r", "k": "f16_c", **LETTERS}
_TYPE_ALIASES |= {str(number): name for number, name in _TYPE_NUMBERS.items()}
_OPTIONS = {"pack_int": 1, "invalid": None} | {name: number for number, name in GEMM_FLAGS.items()}
_REF = re.compile(r"b(\d{1,19})(?:\+(-?\d{1,19}))?", re.IGNORECASE)
_ADDRESS = re.compile(r"0x[0-9a-f]+|0[0-9a-f]{15}", re.IGNORECASE)  # Windows writes 16 digits and no 0x
_HALF_ONE = 15360.0


def integer(text: str) -> int | None:
    try:
        value = int(text)
    except ValueError:
        if text == UNKNOWN:
            return None
        value = _from_spreadsheet(text)
    if not -(2**63) <= value < 2**63:
        raise ValueError("does not fit in 64 bits")
    return value


def _from_spreadsheet(text: str) -> int:
    """It may write 4096 as 4096.0 or 4.096E+03. But 4.10E+03 has lost a digit, and 4.000 may be 4 or 4000."""
    found = re.fullmatch(r"(-?\d{1,20})\.?(\d{0,20})(?:e\+?(\d\d?))?", text, re.IGNORECASE)
    if not found or found[2][int(found[3] or 0) :].strip("0") or (len(found[2]) == 3 and not found[3]):
        raise ValueError("is not a whole number in plain digits")
    if len(found[2]) < int(found[3] or 0):
        raise ValueError("has lost digits, as in a spreadsheet")
    return int(found[1] + found[2][: int(found[3] or 0)])


def count(text: str) -> int:
    value = integer(text)
    if value is None or value < 1:
        raise ValueError("is not a count")
    return value


def option(text: str) -> int | None:
    return _OPTIONS[text.lower()] if text.lower() in _OPTIONS else integer(text)


def flag(text: str) -> str | None:
    """Any text at all, since calls are logged before they are checked."""
    if text == UNKNOWN:
        return None
    if len(text) == 3 and text.isdecimal() and int(text) in _ENUMS:
        return _ENUMS[int(text)]
    return "" if text == "%" else unquote(text).upper() or " "


def type_name(text: str) -> str:
    name = _TYPE_ALIASES.get(text.lower(), text.lower())
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,30}_[rc]|invalid", name):
        raise ValueError("is not a type")
    return name


def number(text: str) -> Number | None:
    """None where a log gives a scalar's address, or nothing."""
    if len(text) != 16 or text[0] != "0":
        try:
            return float(text)
        except ValueError:
            pass
    if text in (UNKNOWN, "") or _ADDRESS.fullmatch(text):
        return None
    text = text.lower().replace("(ind)", "")
    with suppress(ValueError):
        if pair := re.fullmatch(r"\(([^,:]*)[,:]([^,:]*)\)", text):
            return complex(float(pair[1]), float(pair[2]))
        return complex(text) if text.endswith("j") else float(re.sub(r"\.(?=nan|inf)", "", text))  # YAML has .inf
    raise ValueError("is not a number")


@cache
def scalar(type_name: str) -> Parser:
    usual = {text: cast(type_name, float(text)) for text in ("0", "1", "-1")}

    def parse(text: str) -> Number | None:
        if text in usual:
            return usual[text]
        value = number(text)
        if type(value) is float and type_name in ("f32_r", "f64_r"):  # the usual cases, quickly
            return value if type_name == "f64_r" else c_float(value).value
        return None if value is None else cast(type_name, value)

    return parse


@lru_cache(4096)
def ref(text: str) -> Ref | None:
    if found := _REF.fullmatch(text):
        return Ref(int(found[1]), int(found[2] or 0))
    if text == UNKNOWN:
        return None
    raise ValueError("is not an operand's name")


def members(text: str, batch_count: int | None) -> Ref | tuple[Ref, ...] | None:
    """A `_batched` operand. One name for several members means that they follow one another."""
    if text == UNKNOWN or (text and "|" not in text and batch_count not in (0, 1)):
        return ref(text)
    return tuple(filter(None, map(ref, text.split("|")))) if text else ()


def operand(routine: Routine, batch_count: int | None) -> Parser:
    return partial(members, batch_count=batch_count) if routine.batching == "batched" else ref


def address(text: str) -> int | None:
    """None for a null pointer."""
    try:
        if "x" in text or "X" in text or len(text) in (1, 16):
            return int(text, 16) or None
    except ValueError:
        pass
    if text == "(nil)":
        return None
    raise ValueError("is not an address")


@cache
def parser_of(routine: Routine, name: str) -> Parser:
    """For any argument but an operand. A scalar is not yet cast."""
    parsers: dict[Role, Parser] = {Role.FLAG: flag, Role.TYPE: type_name, Role.OPTION: option, Role.SCALAR: number}
    return parsers.get(routine.roles[name], integer)


def parsed(name: str, parse: Parser, text: str) -> Any:
    """The value, or an error that names the field."""
    try:
        return parse(text)
    except ValueError as error:
        raise ValueError(f"{name} = {text[:40]!r} {error}") from None


def make_call(routine: Routine, precision: Precision | None, values: Mapping[str, Any], mode: Mode = Mode()) -> Call:  # noqa: B008
    """A call of whichever of these values the routine takes. Its type arguments, if any, decide the precision."""
    args = {name: values.get(name) for name in routine.params}
    if routine.type_params:
        if missing := [name for name in routine.type_params if args[name] is None]:
            raise ValueError(f"{routine.name} lacks {missing[0]}")
        precision = _precision(routine, tuple(args[name] for name in routine.type_params))
    if precision is None:
        raise ValueError(f"{routine.name} has no precision with these types")
    for name in routine.scalars:
        if (value := args[name]) is not None:
            args[name] = cast(precision.of[name], value)
    return Call(routine, precision, args, mode)


_precision = lru_cache(1024)(Routine.precision)


def scalar_notes(call: Call) -> tuple[str, ...]:
    return tuple(
        f"{name} = 15360 is taken as written, but old rocBLAS logs meant 1.0 by it (the bits of a half)"
        for name in call.routine.scalars
        if call.args[name] == _HALF_ONE and call.precision.of[name] == "f16_r"
    )
