import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest
from conformance import BLAS, REFERENCE
from support import cli

PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture(autouse=True)
def _in_a_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run():
    """`blastrace run`, with keywords in capitals for BLASTRACE_ variables. Programs get the reference BLAS."""

    def run(*args, env=None, status=0, **options):
        variables = {f"BLASTRACE_{name}": options.pop(name) for name in list(options) if name.isupper()}
        done = cli("run", *args, env=REFERENCE | variables | (env or {}), **options)
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture
def traced(run):
    """Runs a program, and gives the fields of its trace lines, without the prefix and the atomics mode."""

    def traced(*args, **options):
        run("--layer", "trace", *args, LOG_PATH="trace.csv", **options)
        lines = Path("trace.csv").read_text().splitlines()
        return [
            line.removeprefix("blastrace_").removesuffix(",atomics_not_allowed")
            for line in lines
            if not line.startswith("#")
        ]

    return traced


@pytest.fixture
def script():
    """The command that runs this Python source."""

    def script(source):
        Path("script.py").write_text(dedent(source))
        return sys.executable, "script.py"

    return script


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """The path of a program from programs/, linked to the reference BLAS unless other flags are given."""

    def compiled(name, *flags):
        target = tmp_path_factory.mktemp("compiled") / Path(name).stem
        compiler = "cc" if name.endswith(".c") else "gfortran"
        subprocess.run([compiler, PROGRAMS / name, "-o", target, *(flags or [BLAS / "libblas.so.3"])], check=True)
        return target

    return compiled


@pytest.fixture(scope="session")
def scenario(compiled):
    return compiled("scenario.c", "-pthread", BLAS / "libblas.so.3")


@pytest.fixture
def started():
    """Starts `blastrace run`, and waits for the program's first line."""
    processes = []

    def started(*args, env=None, **options):
        command = [sys.executable, "-m", "blastrace", "run", *map(str, args)]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        processes.append(
            subprocess.Popen(command, env=os.environ | REFERENCE | (env or {}), text=True, **pipes, **options)
        )
        assert processes[-1].stdout.readline() == "ready\n"
        return processes[-1]

    yield started
    for process in processes:
        with process:
            process.kill()
