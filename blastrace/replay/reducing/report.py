"""Writes report.md and the first comment of reproduce.c, which hold no path of the reporter's."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from blastrace.backends import described, info
from blastrace.backends.recorded import library_in
from blastrace.backends.registry import RECORDED
from blastrace.formats import Unseen, trace_line
from blastrace.interfaces import clblast
from blastrace.interfaces.probes import VARIABLES
from blastrace.layers.machine import this_machine
from blastrace.replay.context import circumstances, summary_of
from blastrace.replay.reducing.c.program import ADVICE, COMMAND
from blastrace.replay.reducing.privacy import file_name, public_facts, without_folders
from blastrace.replay.reducing.reduction import Reduction
from blastrace.routines.defaults import placed

_INTERFACES = {
    "fortran": "Fortran",
    "cblas": "CBLAS, column-major",
    "cblas_row_major": "CBLAS, row-major",
    "clblast_row_major": "row-major in the program, and the equal column-major call here",
    "cublaslt": "cuBLASLt",
}
_FACTS = {
    "library": "library",
    "blas": "its BLAS",
    "library_version": "version",
    "kernel": "kernel",
    "threads": "threads",
}
_ENDINGS = {
    "crash": "crashes",
    "guard": "crashes on a guard page",
    "hang": "hangs, until an alarm ends it",
    "unreturned": "crashes or hangs",
}
_BY_ROWS = "The call is row-major. Flags and indexes above are those of the column-major call that it equals."
_LONGEST_SHOWN = 200  # lines of a reproducer


def heading_of_c(reduction: Reduction) -> list[str]:
    last = reduction.cases[-1].call
    ending = _ENDINGS.get(reduction.fault.kind, "prints what it got and wanted, and exits with 1")
    return [
        f"{summary_of(last)}: {reduction.fault}. The call is in failing_call(), near the end.",
        reduction.fault.reason,
        *([_BY_ROWS] if reduction.cases[-1].interface == "cblas_row_major" else []),
        f"Seen on {described(public_facts(reduction.library))}.",
        *_caveats(reduction),
        "",
        f"    {COMMAND}",
        "",
        f"On a right library it exits with 0, and on a faulty one it {ending}. {ADVICE}",
    ]


def report(reduction: Reduction, c_source: str | None, c_note: str, script: str, unseen: Iterable[Unseen]) -> str:
    """`c_note` says how reproduce.c fared here, or why there is none."""
    calls = [trace_line(placed(case.call), "native") for case in reduction.cases]
    sections = [
        f"# {reduction.records[-1].name}: {reduction.fault}",
        without_folders(reduction.explanation()),
        _fenced("\n".join([*calls, "", reduction.fault.reason])),
        _fenced("\n".join(f"{title + ':':11}{value}" for title, value in _facts(reduction).items())),
        *([_BY_ROWS] if reduction.cases[-1].interface == "cblas_row_major" else []),
        "## To reproduce",
    ]
    if c_source:
        sections += [_fenced(COMMAND, "sh"), " ".join([ADVICE, *_caveats(reduction), c_note]).strip()]
        if c_source.count("\n") < _LONGEST_SHOWN:
            sections.append(f"<details><summary>reproduce.c</summary>\n\n{_fenced(c_source, 'c')}\n\n</details>")
    else:
        sections.append(c_note)
    sections += ["With blastrace:", _fenced(_replay_command(reduction), "sh")]
    if not reduction.can_be_called_from_c and script.count("\n") < _LONGEST_SHOWN and "/" not in script:
        sections += ["Or run `reproduce.py`:", _fenced(script, "python")]
    sections += [
        "## The recorded run, and this one",
        _fenced("\n".join([*_circumstances(reduction), *(without_folders(str(each)) for each in unseen)])),
        "## blastrace info",
        _fenced(_machine() if reduction.on_cpu else _devices()),
    ]
    return "\n\n".join(sections) + "\n"


def library_file(library: Mapping[str, str]) -> str:
    return clblast.FILE if library["library"] == "CLBlast" else library["library"]


def _caveats(reduction: Reduction) -> list[str]:
    library = reduction.library
    if not reduction.on_cpu and reduction.can_be_called_from_c:
        return [f"LIBRARY is the path of {file_name(library_file(library))}. No header is needed."]
    if not reduction.on_cpu:
        return [
            "That runs on a device, and reproduce.c calls a BLAS for the CPU. So it shows the call and its right "
            "result, but not the fault, which reproduce.py shows."
        ]
    if "kernel" in library:
        return ["It sets the same variables and thread count, but another processor may get another kernel."]
    return []


def _facts(reduction: Reduction) -> dict[str, str]:
    record, library = reduction.records[-1], public_facts(reduction.library)
    outer = reduction.inquiry.record if reduction.inquiry else record
    variables = [f"{name}={shlex.quote(library[name])}" for name in VARIABLES if name in library]
    facts = {
        "routine": record.name,
        "inside": summary_of(outer.call) if outer.call.routine is not record.call.routine else None,
        "condition": f"about {condition:.2g}, of the call above" if (condition := reduction.fault.condition) else None,
        "interface": _INTERFACES.get(record.interface),
        "called at": record.site and file_name(record.site),
        "cause": reduction.fault.cause or ("none was found" if reduction.fault.kind == "wrong" else None),
        **{title: library.get(key) for key, title in _FACTS.items()},
        "device": library.get("device"),
        "variables": " ".join(variables) or ("none that chooses a kernel or threads" if reduction.on_cpu else None),
    }
    return {title: value for title, value in facts.items() if value}


def _replay_command(reduction: Reduction) -> str:
    library, repeat = public_facts(reduction.library), reduction.cases[-1].repeat
    is_named = reduction.backend != RECORDED and reduction.is_seen_here
    prefix = "".join(f"{name}={shlex.quote(library[name])} " for name in VARIABLES if name in library and is_named)
    backend = "LIBRARY" if "/" in reduction.backend else reduction.backend
    command = ["blastrace", "replay", "reproducer.btrace", "--verify", "--backend", backend]
    command += ["--repeat", str(repeat)] if repeat > 1 else []
    command += ["--timeout", f"{reduction.time_limit:.3g}"] if reduction.fault.kind == "hang" else []
    return prefix + shlex.join(command)


def _circumstances(reduction: Reduction) -> list[str]:
    record = reduction.records[-1]._replace(site=None, machine=public_facts(reduction.records[-1].machine))
    if not reduction.is_seen_here:
        return [f"recorded on {described(library_in(record.machine))}"]
    return circumstances(record, public_facts(reduction.library))


@cache
def _machine() -> str:
    facts = {name: value for name, value in this_machine().items() if name != "host"}
    models = re.findall(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    facts["processor"] = f"{models[0] if models else 'unnamed'}, {os.cpu_count()} cores"
    return "\n".join(f"{name} {value}" for name, value in facts.items())


@cache
def _devices() -> str:
    return without_folders(info.report())


def _fenced(text: str, language: str = "") -> str:
    """With a fence that nothing in the text can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
