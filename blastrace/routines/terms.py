"""What a call asks of a library beyond its arguments: the precision that it permits, and steps fused to a product."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

FULL, NONE = "full", "none"
# The bits of the significand, for the formats that a library may compute in and for the types that it is given.
BITS = {"f64": 53, "f32": 24, "bf16x3": 23, "bf16x2": 16, "tf32": 11, "f16": 11, "bf16": 8, "f8": 4, "bf8": 3}
_UNSAFE = re.compile(r"[^a-z0-9_.:+-]")
_LONGEST = 300


class Terms(NamedTuple):
    """Each is one word in lower case. A bias and the values of scales are data, as operands are, and are not here."""

    precision: str = FULL  # or the format to which inputs may be rounded, such as "tf32" or "bf16"
    sums: str = FULL  # or the format in which partial sums may be kept
    epilogue: str = NONE  # or its steps in order, as in "bias+gelu". Others than bias, relu and gelu are mere names.
    scales: str = NONE  # or the matrices that have a factor, as in "a+b". "a:vector" is not one for the whole matrix.
    algorithm: str | None = None  # the library's name for it, if known. It does not change the right answer.

    @classmethod
    def of(cls, words: Mapping[str, object]) -> "Terms":
        """From whichever of these keys name a term."""
        return cls(**{name: word(str(words[name])) for name in cls._fields if words.get(name) is not None})

    def stated(self) -> dict[str, str]:
        """The precision, and the others where they are not the usual ones."""
        usual = {**self._field_defaults, "precision": None}
        return {name: value for name, value in self._asdict().items() if value != usual[name]}

    @property
    def lowered(self) -> list[str]:
        """How the call may run below the precision of its types, such as "tf32 inputs"."""
        formats = {"inputs": self.precision, "sums": self.sums}
        return [f"{format} {what}" for what, format in formats.items() if format != FULL]

    @property
    def fused(self) -> list[str]:
        """What is computed besides the routine's own formula, such as "epilogue bias"."""
        steps = {"epilogue": self.epilogue, "scales": self.scales}
        return [f"{what} {value}" for what, value in steps.items() if value != NONE]


def lowered_text(counts: Counter[str]) -> str:
    """From the calls that each way of lowering has, which is its `Terms.lowered`, joined by "and"."""
    ways = ", ".join(f"{count:,} with {how}" for how, count in counts.most_common())
    return f"{counts.total():,} of the calls were allowed to run below their types' precision: {ways}"


def word(text: str) -> str:
    """Safe in CSV, in YAML and in a shell."""
    return _UNSAFE.sub("_", text[:_LONGEST].lower())


def listed(steps: Iterable[str]) -> str:
    return word("+".join(steps)) or NONE


def below(format: str, type_name: str) -> str:
    """The format if it is narrower than a type such as "f32_r", and else FULL: TF32 takes nothing from a half."""
    bits = BITS.get(type_name.rpartition("_")[0], 0)
    return format if format != FULL and BITS.get(format, 0) < bits else FULL
