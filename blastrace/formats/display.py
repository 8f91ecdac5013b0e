"""Calls and quantities as reports show them."""

from collections.abc import Sequence

from blastrace.formats.spelling import word
from blastrace.routines import Call, Role
from blastrace.routines.defaults import completed

_PREFIXES = ("n", "µ", "m", "", "k", "M", "G", "T", "P", "E")


def scaled(value: float | None, unit: str) -> str:
    """With three digits and an SI prefix, as in 1.23 Gflop."""
    if value is None:
        return "-"
    if value < 0:
        return "-" + scaled(-value, unit)
    step = 3
    value = float(f"{value:.3g}")
    while value >= 1000 and unit != "s" and step < len(_PREFIXES) - 1:
        value, step = value / 1000, step + 1
    while 0 < value < 1 and unit == "s" and step > 0:
        value, step = value * 1000, step - 1
    return f"{value:.4g} {_PREFIXES[step]}{unit}"


def label_of(call: Call) -> str:
    """Of a complete call, such as "sgemm NT m=3 n=2 k=1 lda=8". Steps are given only where they are not the least."""
    routine, args = call.routine, call.args
    types = dict.fromkeys(call.precision.types if routine.type_params else ())
    flags = "".join(word(args[name][:20]) for name in routine.named(Role.FLAG))
    sizes = [f"{name}={args[name]}" for name in routine.named(Role.SIZE)]
    batch = [f"batch={args[name]}" for name in routine.named(Role.BATCH_COUNT)]
    usual = completed(call.changed(**dict.fromkeys(routine.named(Role.LEADING, Role.INCREMENT))))[1]
    steps = [f"{name}={args[name]}" for name, value in usual.items() if args[name] != value]
    return " ".join(filter(None, [call.name, "/".join(types), flags, *sizes, *batch, *steps]))


def in_columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """The first column is aligned to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in rows]
