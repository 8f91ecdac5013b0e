"""Where two captures part, why, and what became of the difference."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

_MILESTONES = (1e-12, 1e-9, 1e-6, 1e-3)
_SUDDEN = 1e4  # times the largest gap so far


class Moment(NamedTuple):
    """A call, with the gap there."""

    number: int
    routine: str
    site: str | None
    gap: float = 0

    def __str__(self) -> str:
        return f"call {self.number}, {self.routine}" + (f" at {self.site}" if self.site else "")

    def as_json(self) -> dict[str, Any]:
        gap = min(self.gap, sys.float_info.max)  # JSON has no infinity
        return {"index": self.number, "routine": self.routine, "site": self.site, "gap": gap}


@dataclass
class Divergence:
    first: Moment
    where: Literal["input", "output"]
    element: str  # the one that differs most there, with both values
    within_rounding: bool
    unjudged: str = ""  # why the first call's outputs are neither right nor wrong
    after: Moment | None = None  # the last earlier call whose values could not be compared
    largest: Moment = field(init=False)
    milestones: list[Moment] = field(default_factory=list)
    jump: Moment | None = None  # the first call that was handed a far larger gap than any before it
    wrong: Moment | None = None
    fault: str = ""
    growth: list[tuple[int, float]] = field(default_factory=list)  # the largest gap in each stretch of calls

    def __post_init__(self) -> None:
        self.largest = self.first

    @property
    def cause(self) -> str:
        if self.wrong and self.wrong.number == self.first.number and self.where == "output":
            return "library"
        return "outside" if self.where == "input" else "unknown" if self.unjudged else "rounding"

    def note_largest(self, moment: Moment, of_inputs: float, least: float) -> None:
        """Of a call whose gap is the largest so far. One of `least` or less is too small to jump from."""
        before = self.largest.gap
        if not self.jump and of_inputs > _SUDDEN * max(before, least):
            self.jump = moment._replace(gap=of_inputs)
        if any(before <= milestone < moment.gap for milestone in _MILESTONES):
            self.milestones.append(moment)
        self.largest = moment

    def as_json(self) -> dict[str, Any]:
        moments = {"largest": self.largest, "jump": self.jump, "wrong": self.wrong}
        return {
            **self.first.as_json(),
            "where": self.where,
            "within_rounding": self.within_rounding,
            "cause": self.cause,
            **{name: moment and moment.as_json() for name, moment in moments.items()},
            "text": " ".join(self.lines()),
        }

    def lines(self) -> Iterator[str]:
        yield f"The runs part at {self.first}, in its {self.where}: {self.element}, a gap of {self.first.gap:.2g}."
        yield self._why()
        if self.wrong and self.cause != "library":
            yield f"A library is wrong too, at {self.wrong}: {self.fault}."
        if self.largest is self.first:
            yield "The gap grows no larger."
            return
        steps = "".join(
            f"{each.gap:.2g} at call {each.number}, " for each in self.milestones if each is not self.largest
        )
        yield f"The gap then grows: {steps}and at most {self.largest.gap:.2g}, at {self.largest}."
        if self.jump:
            yield (
                f"It jumps to {self.jump.gap:.2g} between calls, in the input of {self.jump}. Either the program"
                " magnified it there, or another difference came in from outside."
            )

    def _why(self) -> str:
        match self.cause:
            case "library":
                return f"A library is wrong: its inputs are the same, but {self.fault}."
            case "rounding":
                return "Its inputs are the same and both results are right, so this is rounding."
            case "unknown":
                return f"Its inputs are the same, but its results cannot be judged: {self.unjudged}."
        size = ", and is as small as a rounding" * self.within_rounding
        doubt = f" It may come from {self.after}, whose values could not be compared." if self.after else ""
        return f"No compared output differs before it, so it came in from outside these calls{size}.{doubt}"
