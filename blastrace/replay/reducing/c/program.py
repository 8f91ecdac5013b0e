"""Joins the parts of reproduce.c."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import partial
from importlib.resources import files
from typing import NamedTuple

from blastrace.backends.case import Case
from blastrace.backends.registry import device_library
from blastrace.interfaces.probes import VARIABLES
from blastrace.operands import Array
from blastrace.replay.context import summary_of
from blastrace.replay.reducing.c import interface, lapack_call, on_device
from blastrace.replay.reducing.c.checks import Checks
from blastrace.replay.reducing.c.data import DataFile, Operands, real_type_of
from blastrace.replay.reducing.c.text import Unwritable, block, comment, real_type, string
from blastrace.replay.reducing.reduction import Reduction

COMMAND = "cc reproduce.c LIBRARY -lm && ./a.out"
ADVICE = (
    "If LIBRARY lies outside the loader's path, first export LD_LIBRARY_PATH with its folder. A static library also "
    "needs -rdynamic, and glibc before 2.34 -ldl."
)
_MOST_CALLS = 32
_HEADERS = ("complex", "dlfcn", "math", "stdint", "stdio", "stdlib", "string", "sys/mman", "unistd")
_DEFINED = re.compile(r"^(?:#define |static [^(;]*?(?=\w+[(;]))(\w+)", re.MULTILINE)
_COMMENT_OR_STRING = re.compile(r'/\*.*?\*/|"[^"]*"', re.DOTALL)


class Program(NamedTuple):
    source: str
    data: list[Array]  # of reproduce.bin, one after another


def c_program(reduction: Reduction, heading: Sequence[str]) -> Program:
    """`heading` has the paragraphs of its first comment. Raises Unwritable."""
    cases, file = reduction.cases, DataFile()
    if sum(case.call.batch_count for case in cases) > _MOST_CALLS:
        raise Unwritable(f"it takes more than {_MOST_CALLS} calls, or members of batches")
    device = device_library(reduction.library.get("library", ""))
    memories = [on_device.operands_for(case, device) if device else Operands(case) for case in cases]
    real = real_type_of(cases[-1].call)
    if device and any(real_type_of(case.call) != real for case in cases):
        raise Unwritable("it takes calls of another precision than the one that fails")
    if any(case.call.routine.lapack and real_type(case.call.precision.types[0]) != real for case in cases):
        raise Unwritable("it takes LAPACK calls of another precision than the one that fails")
    names = [f"earlier_call_{number}" for number in range(1, len(cases))] + ["failing_call"]
    functions = []
    for name, case, operands in zip(names, cases, memories, strict=True):
        write = _lapack_statements if case.call.routine.lapack else partial(_statements, reduction.library)
        statements = write(case, operands, file, real, reduction if name == names[-1] else None)
        functions.append(f"/* {summary_of(case.call)} */\n" + block(f"static void {name}(void)", statements))
    own = "\n\n".join([*functions, _main(reduction, names)])
    unset = '__builtin_nansf("")' if real == "float" else '__builtin_nans("")'
    paragraphs = [
        comment(heading),
        "#define _GNU_SOURCE\n" + "\n".join(f"#include <{name}.h>" for name in _HEADERS),
        f"typedef {real} real;\ntypedef const void *address;\n"
        f"#define UNSET {unset} /* a signalling NaN, in memory that must not be used */",
        *[lapack_call.definitions(case.call) for case in cases if case.call.routine.lapack][-1:],
        *_helpers_for(own),
        own,
    ]
    return Program("\n\n".join(paragraphs) + "\n", file.arrays)


def variables_for(library: Mapping[str, str]) -> dict[str, str]:
    """Those that were set, with the thread count that the library really had."""
    variables = {name: library[name] for name in VARIABLES if name in library}
    if (threads := library.get("threads", "")).isdecimal():
        counts = [name for name in variables if name.endswith("_NUM_THREADS")] or ["OMP_NUM_THREADS"]
        variables |= dict.fromkeys(counts, threads)
    return variables


def _statements(
    library: Mapping[str, str], case: Case, operands: Operands, file: DataFile, real: str, failing: Reduction | None
) -> list[str]:
    operands.name_after([interface.as_passed(problem, case.interface) for problem in operands.problems])
    if device := device_library(library.get("library", "")):
        call = (on_device.through_clblast if device == "clblast" else on_device.through_cublas)(case, operands, library)
    else:
        calls = [interface.statements(problem, case.interface, operands) for problem in operands.problems]
        call = calls[0] if len(calls) == 1 else [block("", each).lstrip() for each in calls]
    result = interface.result_declaration(case.call)
    arrays = operands.declarations(file, real, failing.fault.edge if failing else None)
    if not failing or failing.fault.ends_process:
        return [*arrays, "", *result, *call, *(["(void)result;"] if result else [])]
    if result and case.call.batch_count > 1:
        raise Unwritable("the standard BLAS returns one result at a time")
    checks = Checks(operands, case.inputs or {}, failing.outputs, file)
    return [*arrays, *checks.before(), "", *result, *call, "", *checks.after(failing.fault)]


def _lapack_statements(
    case: Case, operands: Operands, file: DataFile, real: str, failing: Reduction | None
) -> list[str]:
    operands.name_after(operands.problems)
    call = lapack_call.LapackCall(operands.call, case.inputs, file)
    arguments = [*operands.declarations(file, real, failing.fault.edge if failing else None), *call.arguments()]
    if not failing or failing.fault.ends_process:
        return [*arguments, "", *call.statements()]
    fault, checks = failing.fault, Checks(operands, case.inputs or {}, failing.outputs, file)
    if fault.kind == "stray":  # its data has been simplified with no regard for the result, which may overflow
        return [*arguments, *checks.before(), "", *call.statements(), "", *checks.only_outputs_changed()]
    after = call.checks(failing.outputs if fault.kind == "wrong" else None, fault.reason)
    repetition = checks.repetition() if fault.kind == "unstable" else []
    return [*arguments, *call.inputs(), "", *call.statements(), "", *after, *repetition]


def _main(reduction: Reduction, functions: Sequence[str]) -> str:
    fault, runs = reduction.fault, reduction.cases[-1].repeat
    lines = ["(void)argc, (void)argv;"]
    if variables := variables_for(reduction.library):
        pairs = "".join(f"{string(name)}, {string(value)}, " for name, value in variables.items())
        lines = ["(void)argc;", f"use_variables(argv, (const char *[]){{{pairs}NULL}});"]
    if fault.kind in ("hang", "unreturned"):
        lines.append(f"alarm({math.ceil(reduction.time_limit)}); /* ends a hang */")
    lines += [f"{name}();" for name in functions]
    if runs > 1:
        lines[-1] = f"for (int run = 0; run < {runs}{'' if fault.ends_process else ' && !faults'}; run++) {lines[-1]}"
    if not fault.ends_process:
        lines.append(block("if (faults)", ['printf("FAILED: %ld wrong\\n", faults);', "return 1;"]))
    if reduction.processes > 1:
        lines += ["fflush(stdout);", f"start_again(argv, {reduction.processes});"]
    lines += ['puts("ok: it returned");' if fault.ends_process else 'puts("ok");', "return 0;"]
    return block("int main(int argc, char **argv)", lines)


def _helpers_for(source: str) -> list[str]:
    """Each helper uses only those before it."""
    sources = ((files(__package__) / name).read_text("utf-8") for name in ("helpers.c", "lapack.c", "device.c"))
    helpers = [paragraph for each in sources for paragraph in each.strip().split("\n\n")[1:]]
    used: list[str] = []
    words: set[str] = set()
    for helper in reversed(helpers):
        words |= set(re.findall(r"\w+", _COMMENT_OR_STRING.sub("", used[0] if used else source)))
        if _DEFINED.findall(helper)[0] in words:
            used.insert(0, helper)
    return used
