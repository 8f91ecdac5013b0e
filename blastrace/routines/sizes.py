"""How an operand's dimensions follow from a call's arguments. It is plain data, so that C can work it out too."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple


class Choice(NamedTuple):
    """`then` if the flag is one of these letters."""

    flag: str
    letters: str
    then: "Size"
    otherwise: "Size" = 0

    def __str__(self) -> str:
        return f"({self.then} if {self.flag} is {' or '.join(self.letters)}, else {self.otherwise})"


class IfLess(NamedTuple):
    left: "Size"
    right: "Size"
    then: "Size"
    otherwise: "Size" = 0

    def __str__(self) -> str:
        if {self.left, self.right} == {self.then, self.otherwise}:
            return f"{'min' if self.then == self.left else 'max'}({self.left}, {self.right})"
        return f"({self.then} if {self.left} < {self.right}, else {self.otherwise})"


class Sum(NamedTuple):
    left: "Size"
    right: "Size"
    sign: Literal[1, -1] = 1  # of `right`

    def __str__(self) -> str:
        return f"({self.left} {'+' if self.sign > 0 else '-'} {self.right})"


Size = int | str | Choice | IfLess | Sum  # a string names an argument


def least(a: Size, b: Size) -> Size:
    return IfLess(a, b, a, b)


def greatest(a: Size, b: Size) -> Size:
    return IfLess(a, b, b, a)


def minus(a: Size, b: Size) -> Size:
    return Sum(a, b, -1)


def chosen(size: Size, args: Mapping[str, Any]) -> int | str | Sum:
    """What it comes to once its conditions are decided."""
    if isinstance(size, Choice):
        return chosen(size.then if args[size.flag] in tuple(size.letters) else size.otherwise, args)
    if isinstance(size, IfLess):
        return chosen(size.then if size_of(size.left, args) < size_of(size.right, args) else size.otherwise, args)
    return size


def size_of(size: Size, args: Mapping[str, Any]) -> int:
    """It is never negative."""
    term = chosen(size, args)
    if isinstance(term, Sum):
        return max(size_of(term.left, args) + term.sign * size_of(term.right, args), 0)
    return term if isinstance(term, int) else max(int(args[term]), 0)
