"""What a report says of a call and of where it ran."""

import os
from collections.abc import Mapping
from functools import cache

from blastrace.backends import described
from blastrace.formats import Record
from blastrace.layers.machine import this_machine
from blastrace.routines import Call, Role

_this_machine = cache(this_machine)  # it reads the packages' metadata


def summary_of(call: Call) -> str:
    """Such as "sgemm NT m=3 n=2 k=1"."""
    flags = "".join(str(call.args[name]) for name in call.routine.named(Role.FLAG))
    sizes = [f"{name}={call.args[name]}" for name in call.routine.named(Role.SIZE, Role.BATCH_COUNT)]
    types = "/".join(dict.fromkeys(call.precision.types)) if call.routine.type_params else ""
    return " ".join(filter(None, [call.name, types, flags, *sizes]))


def circumstances(record: Record, *libraries: Mapping[str, str]) -> list[str]:
    """Where the call was made, what it ran on here, and how that differs from the recorded run."""
    lines = [f"called at {record.site}"] if record.site else []
    for library in libraries:
        lines.append(f"ran here on {described(library)}")
        if record.source == "capture":
            lines += _differences(record.machine, {**_this_machine(), **library})
    return list(dict.fromkeys(lines))


def _differences(recorded: Mapping[str, str], here: Mapping[str, str]) -> list[str]:
    keys = [key for key in {**recorded, **here} if recorded.get(key) != here.get(key)]
    if "library" in keys and _same_file(recorded.get("library", ""), here["library"]):
        keys.remove("library")
    lines = [f"{key}: recorded with {recorded.get(key, 'none')}, here {here.get(key, 'none')}" for key in keys]
    return lines or ["recorded on this machine, with the same device and versions"]


def _same_file(first: str, second: str) -> bool:
    return "\0" not in first and os.path.realpath(first) == os.path.realpath(second)
