"""Gathers what a run shows of the recorder's blind spots."""

from blastrace.formats import Unseen
from blastrace.record import blind_spots
from blastrace.record.schema import Control


class Findings:
    def __init__(self, control: Control) -> None:
        self._control = control
        self._objects: dict[str, None] = {}  # the paths of the programs and libraries that were loaded
        self._happened: dict[Unseen, int] = {}  # each with the last mark before it
        self._mark = 0

    def add(self, path: str, *, escaped: bool) -> None:
        if not escaped:
            self._objects[path] = None
        elif unseen := blind_spots.of_escaped_child(path):
            self.note(unseen)

    def note(self, unseen: Unseen) -> None:
        self._happened[unseen] = self._mark

    def mark(self) -> int:
        """A moment, from which `unseen` can count what was called."""
        self._collect()
        self._mark += 1
        return self._mark

    def unseen(self, since: int = 0) -> list[Unseen]:
        self._collect()
        found = blind_spots.in_objects(self._objects) + [each for each, mark in self._happened.items() if mark >= since]
        if self._control.lost:
            found.append(Unseen("incomplete", f"{self._control.lost:,} calls or functions could not be recorded"))
        if self._control.unsettled and not since:
            text = (
                f"the program ended before the operands of {self._control.unsettled:,} calls had come from the device"
            )
            found.append(Unseen("incomplete", text))
        return list(dict.fromkeys(found))

    def _collect(self) -> None:
        for number, tripwire in enumerate(blind_spots.TRIPWIRES):
            if self._control.tripped[number]:
                self._control.tripped[number] = False
                self.note(tripwire.unseen)
