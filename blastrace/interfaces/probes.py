"""Questions put to a loaded library: which conventions it follows, and what it is.

They are data, so that the backends put them from here and the recorder from C, and both get the same answers.
"""

import ctypes
import struct
from collections.abc import Mapping
from enum import IntEnum
from typing import Any, NamedTuple


class Answer(IntEnum):
    """Where a function leaves its answer."""

    INTEGER = 0  # returned
    DOUBLE = 1  # returned
    TEXT = 2  # a pointer is returned
    WRITTEN_INTEGER = 3  # at its first argument
    WRITTEN_TEXT = 4  # at its first argument, whose size is its second
    MKL_PROCESSOR = 5  # in the MKLVersion at its first argument


class Probe(NamedTuple):
    """A harmless Fortran call, which gives `sign` in a library that has the quirk."""

    routine: str  # empty for the function in question
    arguments: tuple[bytes, ...]  # each is passed by reference
    answer: Answer
    sign: float


def _integer(value: int) -> bytes:
    return struct.pack("<q", value)  # its low half serves a library that reads only 32 bits


_ZERO, _ONE, _TWO_IN_FP32 = _integer(0), _integer(1), struct.pack("<f", 2)

# Integers have 64 bits under the plain names. To such a library this length is negative, and not 1.
WIDE = Probe("idamax", (_integer(1 - 2**63), struct.pack("<d", 1), _ONE), Answer.INTEGER, 0)
# A complex result goes through a hidden first argument, as in MKL and f2c. This is an empty dot product in either
# convention: its first argument is a length below 1, or the place for a zero.
RESULT_FIRST = Probe("", (_integer(-(2**63)), _ZERO, _ZERO, _ZERO, _ZERO, _ZERO), Answer.WRITTEN_INTEGER, 0)
# An fp32 result is returned as a double, as in f2c.
DOUBLE_RESULTS = Probe("sdot", (_ONE, _TWO_IN_FP32, _ONE, _TWO_IN_FP32, _ONE), Answer.DOUBLE, 4)
ARGUMENT_BYTES = 16


class Query(NamedTuple):
    fact: str
    function: str
    answer: Answer
    argument_from: str = ""  # a function that returns its argument


OPENBLAS_SPELLINGS = ("openblas_{}", "openblas_{}64_", "scipy_openblas_{}", "scipy_openblas_{}64_")
_OPENBLAS = (
    Query("library_version", "get_config", Answer.TEXT),
    Query("kernel", "get_corename", Answer.TEXT),
    Query("threads", "get_num_threads", Answer.INTEGER),
)
QUERIES = (
    *(query._replace(function=name.format(query.function)) for name in OPENBLAS_SPELLINGS for query in _OPENBLAS),
    Query("library_version", "MKL_Get_Version_String", Answer.WRITTEN_TEXT),
    Query("kernel", "MKL_Get_Version", Answer.MKL_PROCESSOR),
    Query("threads", "MKL_Get_Max_Threads", Answer.INTEGER),
    Query("library_version", "bli_info_get_version_str", Answer.TEXT),
    # This initialises BLIS. Asked for its kernel before that, it aborts if BLIS_ARCH_TYPE is set.
    Query("threads", "bli_thread_get_num_threads", Answer.INTEGER),
    Query("kernel", "bli_arch_string", Answer.TEXT, argument_from="bli_arch_query_id"),
)
TEXT_BYTES, MKL_PROCESSOR_OFFSET = 256, 32

# The variables that choose a library's kernels and threads. None of them names a file to load.
VARIABLES = (
    "OPENBLAS_CORETYPE",
    "OPENBLAS_L2_SIZE",
    "OPENBLAS_NUM_THREADS",
    "GOTO_NUM_THREADS",
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "MKL_DYNAMIC",
    "MKL_CBWR",
    "MKL_ENABLE_INSTRUCTIONS",
    "MKL_THREADING_LAYER",
    "MKL_INTERFACE_LAYER",
    "BLIS_ARCH_TYPE",
    "BLIS_NUM_THREADS",
)


def has_quirk(probe: Probe, function: Any) -> bool:
    arguments = [ctypes.create_string_buffer(argument, ARGUMENT_BYTES) for argument in probe.arguments]
    return bool(_ask(function, probe.answer, arguments) == probe.sign)


def facts_of(library: ctypes.CDLL, environment: Mapping[str, str]) -> dict[str, str]:
    """Its version, kernel and threads as far as it tells them, and the variables that are set."""
    facts = {}
    for query in QUERIES:
        if all(hasattr(library, name) for name in (query.function, query.argument_from) if name):
            scratch = [ctypes.create_string_buffer(TEXT_BYTES), TEXT_BYTES - 1]
            arguments = [library[query.argument_from]()] if query.argument_from else scratch
            facts[query.fact] = str(_ask(library[query.function], query.answer, arguments)).strip()
    return facts | {name: environment[name] for name in VARIABLES if name in environment}


def _ask(function: Any, answer: Answer, arguments: list[Any]) -> object:
    returned_type = {Answer.DOUBLE: ctypes.c_double, Answer.TEXT: ctypes.c_char_p}.get(answer, ctypes.c_int)
    found: Any = ctypes.cast(function, ctypes.CFUNCTYPE(returned_type))(*arguments)
    match answer:
        case Answer.WRITTEN_INTEGER:
            found = ctypes.c_int64.from_buffer(arguments[0]).value
        case Answer.WRITTEN_TEXT:
            found = arguments[0].value
        case Answer.MKL_PROCESSOR:
            found = ctypes.c_char_p.from_buffer(arguments[0], MKL_PROCESSOR_OFFSET).value
    return found.decode(errors="replace") if isinstance(found, bytes) else found
