"""CLBlast's C interface: CBLAS's arguments, with a buffer and an offset for each operand, and a queue and an event."""

import ctypes
import re
from collections.abc import Mapping
from typing import Any

from blastrace.interfaces import cblas
from blastrace.interfaces.c_types import c_scalar
from blastrace.routines import Call, Role

# The statuses that mean "not supported", and not "went wrong".
REFUSALS = {-1024: "has not implemented", -2044: "has no fp64 for", -1023: "refuses", -1017: "refuses"}


def symbol(call: Call) -> str:
    """Such as CLBlastScnrm2, CLBlastiSamax or CLBlastDgemmStridedBatched."""
    return "CLBlast" + re.sub(r"(?:^(i?)|_)(\w)", lambda match: (match[1] or "") + match[2].upper(), call.name)


def arguments(call: Call, places: Mapping[str, tuple[int, int]], queue: int) -> list[Any]:
    """`places` has the cl_mem and the offset of each operand, a result too."""

    def place(name: str) -> list[Any]:
        return [ctypes.c_void_p(places[name][0]), ctypes.c_size_t(places[name][1])]

    args = {"layout": "C", **call.args}
    passed: list[Any] = []
    for name, role in cblas.parameters(call.routine).items():
        match role:
            case Role.FLAG:
                passed.append(cblas.ENUMS[name][args[name]])
            case Role.SCALAR:
                passed.append(c_scalar(call.precision.of[name], args[name]))
            case Role.OPERAND:
                passed += place(name)
            case _:
                passed.append(ctypes.c_size_t(args[name]))
    if call.routine.result:
        passed[1:1] = place(call.routine.result)  # it follows the length
    return [*passed, ctypes.byref(ctypes.c_void_p(queue)), None]
