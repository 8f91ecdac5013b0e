"""Operands so large that nobody should hold them for longer than it takes to lay them out."""

from collections.abc import Callable, ItemsView, Iterable, Iterator, Mapping
from typing import Any

from blastrace.operands.elements import Array, Snapshot


class Deferred(Mapping[str, Array]):
    """A snapshot that is loaded anew each time that it is read. Sent to another process, it can be read there once."""

    def __init__(self, names: Iterable[str], load: Callable[[], Snapshot]) -> None:
        self._names, self._load = tuple(names), load

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __getitem__(self, name: str) -> Array:
        return self._load()[name]

    def items(self) -> ItemsView[str, Array]:
        return self._load().items()

    def __reduce__(self) -> tuple[Any, ...]:
        return once, (self._load(),)


def once(snapshot: Snapshot) -> Deferred:
    """It lets go of the elements as they are read."""
    return Deferred(snapshot, [snapshot].pop)
