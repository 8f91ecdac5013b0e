"""Each entry point's description in the form that the recorder reads: how arguments are passed, and what they cover."""

from ctypes import Structure, c_bool, c_char_p, c_uint8, c_uint16, c_uint64
from enum import IntEnum

from blastrace.interfaces import cblas, fortran
from blastrace.interfaces.entry_points import GROUP_COUNT, EntryPoint
from blastrace.interfaces.passed import word_positions
from blastrace.record.schema import ENTRIES
from blastrace.record.size_table import SizeTable
from blastrace.routines import Role
from blastrace.routines.aliasing import has_known_length
from blastrace.routines.operand import Operand
from blastrace.routines.types import TYPES, is_complex, is_integer, real_of

NONE = 255  # in place of a word's position
MOST_ARGUMENTS = max(len(entry.parameters) for entry in ENTRIES)
MOST_OPERANDS = max(len(entry.operands) for entry in ENTRIES)
MOST_QUERY_PLACES = max(len(fortran.query_places(entry.routine, entry.precision)) for entry in ENTRIES)
_UNLIMITED = 2**63 - 1

# The bits of each real type's exponent, and of its 1.
_BITS = {
    "f16_r": (0x7C00, 0x3C00),
    "bf16_r": (0x7F80, 0x3F80),
    "f32_r": (0x7F80 << 16, 0x3F80 << 16),
    "f64_r": (0x7FF0 << 48, 0x3FF0 << 48),
}


class TypeRow(Structure):
    _fields_ = (("exponent", c_uint64), ("one", c_uint64), ("part_size", c_uint8), ("parts", c_uint8))


class Meaning(IntEnum):
    FLAG = 0
    INTEGER = 1
    SCALAR = 2
    ADDRESS = 3
    GROUP_COUNT = 4
    WORKSPACE = 5


class Passing(IntEnum):
    WORD = 0  # in an integer register or on the stack
    FLOAT = 1  # in a floating-point register
    REFERENCE = 2
    ARRAY = 3  # by reference, with an item for each group


class ArgumentRow(Structure):
    _fields_ = (
        ("meaning", c_uint8),
        ("passing", c_uint8),
        ("word", c_uint8),  # where it goes
        ("operand", c_uint8),  # or which operand's address it is
        ("type", c_uint8),
        ("widened", c_bool),  # a scalar that is passed as bfloat16 and logged as fp32
        ("not_negative", c_bool),
        ("not_zero", c_bool),
        ("empties", c_bool),
        ("first_enum", c_uint8),
        *[(name, c_uint16) for name in ("used", "lowest", "highest")],  # places in the table of sizes
        ("enum_letters", c_char_p),
        ("letters", c_char_p),  # the valid ones
    )


class Stored(IntEnum):
    CELLS = 0
    VECTOR = 1
    DENSE = 2
    BAND = 3
    PACKED = 4


class ShapeRow(Structure):
    _fields_ = (
        *[(name, c_uint16) for name in ("rows", "cols", "below", "above", "headroom")],  # places in the table of sizes
        ("uplo", c_uint8),
        ("storage", c_uint8),
    )


class ArrayRow(Structure):
    """An operand. Its integers are the positions of words."""

    _fields_ = (
        ("shapes", ShapeRow * 2),  # before the call and after it
        ("type", c_uint8),
        *[(name, c_uint8) for name in ("address", "step", "stride", "factor", "factor_type")],
        ("counted_by", c_uint8),  # an operand's place
        *[(name, c_bool) for name in ("forward_only", "reads", "writes", "returned", "has_known_length")],
    )


class EntryRow(Structure):
    _fields_ = (
        ("name_in_errors", c_char_p),
        ("number", c_uint16),
        ("cblas", c_bool),
        ("grouped", c_bool),
        ("returns", c_bool),  # its last operand, as the function's value
        ("returns_float", c_bool),
        ("lapack", c_bool),
        ("opaque", c_bool),
        ("query_place_count", c_uint8),
        ("query_places", c_uint8 * MOST_QUERY_PLACES),  # among the passed words
        *[(name, c_uint8) for name in ("word_count", "shape_word_count", "argument_count", "operand_count")],
        *[(name, c_uint8) for name in ("layout", "batch_count")],  # the positions of words
        ("arguments", ArgumentRow * MOST_ARGUMENTS),
        ("operands", ArrayRow * MOST_OPERANDS),
    )


def types() -> list[TypeRow]:
    """An integer has no exponent."""
    return [
        TypeRow(*_BITS.get(kind.real, (0, 0)), TYPES[kind.real].size, 2 if is_complex(name) else 1)
        for name, kind in TYPES.items()
    ]


def entries(sizes: SizeTable) -> list[EntryRow]:
    return [_entry(number, entry, sizes) for number, entry in enumerate(ENTRIES)]


def _entry(number: int, entry: EntryPoint, sizes: SizeTable) -> EntryRow:
    routine, words = entry.routine, word_positions(entry)
    returned = routine.result if routine.result not in entry.parameters else None
    query_places = fortran.query_places(routine, entry.precision)
    name_in_errors = entry.name if entry.is_cblas else entry.stem.upper().ljust(6)
    return EntryRow(
        name_in_errors=None if routine.lapack else name_in_errors.encode(),
        number=number,
        cblas=entry.is_cblas,
        grouped=entry.is_grouped,
        returns=bool(returned),
        returns_float=not is_integer(entry.precision.of[returned])
        if returned
        else bool(routine.opaque and routine.opaque.returns_float),
        lapack=routine.lapack,
        opaque=bool(routine.opaque),
        query_place_count=len(query_places),
        query_places=query_places,
        word_count=words[""],
        shape_word_count=len(entry.shape_params),
        layout=words.get("layout", NONE),
        batch_count=words.get("batch_count", NONE),
        argument_count=len(entry.parameters),
        operand_count=len(entry.operands),
        arguments=tuple(_argument(entry, name, role, sizes) for name, role in entry.parameters.items()),
        operands=tuple(_array(entry, name, routine.operands[name], sizes) for name in entry.operands),
    )


def _argument(entry: EntryPoint, name: str, role: Role, sizes: SizeTable) -> ArgumentRow:
    routine = entry.routine
    argument = ArgumentRow(meaning=Meaning.INTEGER, word=word_positions(entry).get(name, NONE))
    argument.passing = Passing.WORD if entry.is_cblas else Passing.REFERENCE
    if entry.is_grouped and name in routine.parameters:
        argument.passing = Passing.ARRAY
    if parameter := routine.parameters.get(name):
        limits = (parameter.used, parameter.lowest or 0, _UNLIMITED if parameter.highest is None else parameter.highest)
        argument.used, argument.lowest, argument.highest = (sizes.place(each, word_positions(entry)) for each in limits)
    if role is Role.OPTION:
        argument.meaning = Meaning.GROUP_COUNT if name == GROUP_COUNT else Meaning.WORKSPACE
    elif role is Role.FLAG:
        _describe_flag(argument, entry, name)
    elif role is Role.SCALAR:
        passed = entry.passed_scalars or entry.precision.of[name]
        argument.meaning, argument.type = Meaning.SCALAR, _type_number(entry.precision.of[name])
        argument.widened = passed != entry.precision.of[name]
        if argument.passing == Passing.WORD and TYPES[real_of(passed)].size > 2:  # 16-bit ones are C's integers
            argument.passing = Passing.REFERENCE if is_complex(passed) else Passing.FLOAT
    elif role is Role.OPERAND:
        operand = routine.operands[name]
        argument.meaning, argument.operand = Meaning.ADDRESS, entry.operands.index(name)
        if argument.passing != Passing.ARRAY:
            is_one_input = (operand.storage, operand.rows, operand.writes) == ("cells", 1, False)
            argument.passing = Passing.FLOAT if entry.is_cblas and is_one_input else Passing.REFERENCE
    else:
        argument.not_negative = role in (Role.SIZE, Role.BATCH_COUNT) and not routine.elementwise
        argument.not_zero = role is Role.INCREMENT and not routine.zero_increments
        argument.empties = routine.parameters[name].empties
    return argument


def _describe_flag(argument: ArgumentRow, entry: EntryPoint, name: str) -> None:
    argument.meaning = Meaning.FLAG
    letters = "".join(cblas.ENUMS.get(name, ""))
    if entry.is_cblas:
        argument.first_enum = min(cblas.ENUMS[name].values())
        argument.enum_letters = (letters + cblas.CONJUGATE_ONLY if name.startswith("trans") else letters).encode()
    if parameter := entry.routine.parameters.get(name):
        letters = "".join(parameter.complex_letters if is_complex(entry.precision.compute) else parameter.letters)
    argument.letters = letters.encode()


def _array(entry: EntryPoint, name: str, operand: Operand, sizes: SizeTable) -> ArrayRow:
    routine, words = entry.routine, word_positions(entry)

    def word(param: str | None) -> int:
        return words.get(param, NONE) if param else NONE

    def shape(area: Operand) -> ShapeRow:
        below, above = (area.diagonals[0], area.diagonals[-1]) if area.diagonals else (area.rows, area.cols)
        places = (sizes.place(size, words) for size in (area.rows, area.cols, below, above, area.headroom))
        return ShapeRow(*places, uplo=word("uplo" if area.has_uplo else None), storage=Stored[area.storage.upper()])

    return ArrayRow(
        shapes=(shape(operand), shape(operand.after or operand)),
        type=_type_number(entry.precision.of[name]),
        address=word(name),
        step=word(operand.step),
        stride=word(routine.owned(name).get(Role.STRIDE)),
        counted_by=entry.operands.index(operand.counted_by) if operand.counted_by else NONE,
        factor=word(operand.factor),
        factor_type=_type_number(entry.precision.of[operand.factor or name]),
        forward_only=operand.forward_only,
        reads=operand.reads,
        writes=operand.writes or name in routine.in_place.values(),
        returned=operand.returned,
        has_known_length=has_known_length(routine, name),
    )


def _type_number(type_name: str) -> int:
    return list(TYPES).index(type_name)
