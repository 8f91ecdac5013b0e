"""What the tests of programs on a device share."""

import json
import subprocess
from functools import cache
from pathlib import Path

from support import cli

from blastrace.backends.cublas import CuBLAS
from blastrace.routines.errors import Error

HERE = Path(__file__).parent


@cache
def real_cublas():
    """Its path, or None without a GPU."""
    try:
        return CuBLAS().library["library"]
    except Error:
        return None


def captured(*program):
    """Into c.btrace. The program must print what it prints alone."""
    alone = subprocess.run(program, capture_output=True, text=True, check=True, timeout=300)
    run = cli("run", "-o", "c.btrace", "--", *program)
    assert (run.returncode, run.stdout) == (0, alone.stdout), run.stderr
    return run


def replayed(*options, status=0):
    run = cli("replay", "--verify", "--json", "c.btrace", *options)
    assert run.returncode == status, run.stdout + run.stderr
    return json.loads(run.stdout)


def trace_of(log="c.btrace"):
    lines = cli("convert", "--to", "trace", log).stdout.splitlines()
    calls = [line for line in lines if not line.startswith("#")]
    return [line.removeprefix("blastrace_").removesuffix(",atomics_not_allowed") for line in calls]


def line_of(text, source):
    number = next(number for number, line in enumerate(source.read_text().splitlines(), 1) if text in line)
    return f"{source}:{number}"


def reproduced(library):
    """By the report in the current folder."""
    subprocess.run(
        ["cc", "-Wall", "-Werror", "reproduce.c", library, "-lm", f"-Wl,-rpath,{Path(library).parent}"], check=True
    )
    return subprocess.run(["./a.out"], capture_output=True, text=True, timeout=300)
