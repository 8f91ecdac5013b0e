"""The expressions of routines/sizes.py, as the rows that c/sizes.c works out."""

from collections.abc import Mapping
from ctypes import Structure, c_int8, c_int64, c_uint8, c_uint16, c_uint32
from enum import IntEnum

from blastrace.routines.sizes import Choice, IfLess, Size, Sum


class Operation(IntEnum):
    CONSTANT = 0
    WORD = 1
    CHOICE = 2
    IF_LESS = 3
    SUM = 4


class SizeRow(Structure):
    _fields_ = (
        ("constant", c_int64),
        ("letters", c_uint32),  # a bit for each, from A
        *[(name, c_uint16) for name in ("left", "right", "then", "otherwise")],  # the places of other rows
        ("operation", c_uint8),
        ("word", c_uint8),
        ("sign", c_int8),
    )


class SizeTable:
    def __init__(self) -> None:
        self._places: dict[bytes, int] = {}

    def rows(self) -> list[SizeRow]:
        return [SizeRow.from_buffer_copy(row) for row in self._places]

    def place(self, size: Size, words: Mapping[str, int]) -> int:
        """Of its row, which is added if it is new. `words` has the position of each argument."""
        return self._places.setdefault(bytes(self._row(size, words)), len(self._places))

    def _row(self, size: Size, words: Mapping[str, int]) -> SizeRow:
        def places(*fields: str) -> dict[str, int]:
            return {field: self.place(getattr(size, field), words) for field in fields}

        match size:
            case Choice():
                letters = sum(1 << ord(letter) - ord("A") for letter in size.letters)
                branches = places("then", "otherwise")
                return SizeRow(operation=Operation.CHOICE, word=words[size.flag], letters=letters, **branches)
            case IfLess():
                return SizeRow(operation=Operation.IF_LESS, **places("left", "right", "then", "otherwise"))
            case Sum():
                return SizeRow(operation=Operation.SUM, sign=size.sign, **places("left", "right"))
            case str():
                return SizeRow(operation=Operation.WORD, word=words[size])
        return SizeRow(operation=Operation.CONSTANT, constant=size)
