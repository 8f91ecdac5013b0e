"""Writes, builds and runs the reproduce.c of one call."""

import os
import subprocess
from pathlib import Path

from blastrace.backends.case import run_case
from blastrace.backends.registry import Setup, open_backend
from blastrace.formats import Record
from blastrace.operands.seeding import seeded
from blastrace.replay.reducing.c.program import c_program
from blastrace.replay.reducing.fault import Fault
from blastrace.replay.reducing.reduction import Reduction

STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
STRAY = Fault("stray", "")


def compiled(folder, case, fault=STRAY, outputs=None, compiler="gcc", heading=("",), library=None):
    case = case._replace(inputs=case.inputs or seeded(case.call, lenient=True))
    outputs = outputs or run_case(open_backend(Setup("host")), case._replace(keep_outputs=True)).outputs
    reduction = Reduction(
        [Record(case.call)], [case], fault, outputs, library or {}, "", 1, on_cpu="device" not in (library or {})
    )
    source, data = c_program(reduction, heading)
    (folder / "reproduce.c").write_text(source)
    (folder / "reproduce.bin").write_bytes(b"".join(each.tobytes() for each in data))
    subprocess.run([compiler, *STRICT, "-c", "reproduce.c"], cwd=folder, check=True)
    return source


def run_on(folder, library):
    environment = os.environ | {"LD_LIBRARY_PATH": str(Path(library).parent)}
    command = ["sh", "-c", 'cc -Wl,--as-needed reproduce.o "$0" -lm && ./a.out', library]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
