"""A LAPACK call that fails is traced to a BLAS call where one is to blame, and reduced."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from support import REFERENCE_LAPACK, cli, python

from blastrace.formats import read_log

DGESV = "blastrace_dgesv,12,1,b0,12,b1,b2,12,atomics_not_allowed\n"


@pytest.fixture(scope="module")
def solver(built):
    return built("solver")


@pytest.fixture(scope="module")
def program(solver):
    source, program = Path(__file__).with_name("solver.c"), solver.with_name("program")
    subprocess.run(["cc", "-DPROGRAM", source, solver, "-o", program], check=True)
    return program


@pytest.fixture(autouse=True)
def _in_a_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def checked(program, fault, *arguments, options=(), **variables):
    """What `check` says, and the call that it is left with."""
    run = cli("check", "-o", ".", *options, program, *arguments, env={"FAULT": fault, **variables})
    assert run.returncode == 1, run.stderr
    (record,) = read_log("reproducer.btrace")
    assert str(program.parent) not in Path("report.md").read_text() + Path("reproduce.c").read_text()
    return run.stdout, record.call


def reproduced(library, fault=""):
    environment = os.environ | {"FAULT": fault, "LD_LIBRARY_PATH": str(library.parent)}
    subprocess.run(["cc", "reproduce.c", library, "-lm"], check=True)
    return subprocess.run(["./a.out"], env=environment, capture_output=True, text=True)


def test_a_wrong_solve_is_traced_to_its_product(program, solver):
    said, call = checked(program, "product wrong")
    assert "dgesv is wrong because this dgemm is: dgemm NN" in said
    assert (call.name, call.args["m"], call.args["n"], call.args["k"]) == ("dgemm", 5, 1, 1)
    assert [reproduced(solver, fault).returncode for fault in ("product wrong", "")] == [1, 0]
    assert python("reproduce.py", env={"FAULT": "product wrong"}).returncode == 1
    assert "condition number" in Path("report.md").read_text()


def test_so_is_a_crash(program, solver):
    said, call = checked(program, "product crashes")
    assert "dgesv crashes because this dgemm crashes" in said
    assert (call.name, call.args["m"], reproduced(solver, "product crashes").returncode) == (
        "dgemm",
        5,
        -signal.SIGSEGV,
    )


def test_a_fault_of_lapacks_own_blames_no_blas_call(program, solver):
    said, call = checked(program, "solution wrong")
    assert ("in this library's LAPACK itself" in said, "because" in said) == (True, False)
    assert (call.name, call.args["n"]) == ("dgesv", 3)
    wrong, right = reproduced(solver, "solution wrong"), reproduced(REFERENCE_LAPACK)
    assert (wrong.returncode, "and its limit 10: WRONG" in wrong.stdout, right.returncode) == (1, True, 0)
    assert "condition number" in Path("report.md").read_text()


def test_a_write_beyond_the_solution_is_reproduced(program, solver):
    cli("run", "-o", "c.btrace", program)
    assert (
        "outside its output" in cli("reduce", "c.btrace", "-o", ".", "--backend", solver, env={"FAULT": "stray"}).stdout
    )
    assert [reproduced(solver, fault).returncode for fault in ("stray", "")] == [1, 0]


def test_a_hang_keeps_the_infinity_that_it_needs(program, solver):
    said, call = checked(program, "hangs", "inf", options=("--timeout", 0.3))
    assert ("dgesv n=12 nrhs=1, hangs" in said, call.args["n"] < 3) == (True, True)
    assert [reproduced(solver, fault).returncode for fault in ("hangs", "")] == [-signal.SIGALRM, 0]


def test_replay_blames_once_for_a_routine(solver):
    run = cli("replay", "-", "--verify", "--backend", solver, input=DGESV * 2, env={"FAULT": "product wrong"})
    assert (run.returncode, run.stdout.count("FAILED"), run.stdout.count("because this dgemm is")) == (1, 2, 1)


def test_without_a_reference_lapack_it_gives_the_remedy(solver):
    variables = {"FAULT": "product wrong", "BLASTRACE_REFERENCE_LAPACK": solver}
    run = cli("replay", "-", "--verify", "--backend", solver, input=DGESV, env=variables)
    assert ("is to blame is not known" in run.stdout, "liblapack3" in run.stdout) == (True, True)


def test_xerblas_stop_is_a_fault_only_on_finite_data(program, solver):
    cli("run", "-o", "nan.btrace", program, "nan")
    run = cli("replay", "nan.btrace", "--verify", "--json", "--backend", solver, env={"FAULT": "stops"})
    assert json.loads(run.stdout)["results"][0]["here"] == "skipped"
    cli("run", "-o", "finite.btrace", program)
    run = cli("reduce", "finite.btrace", "-o", ".", "--backend", solver, env={"FAULT": "always stops"})
    assert ("stopped the program" in run.stdout, "crash" in run.stdout) == (True, False)
    assert [reproduced(solver, fault).returncode for fault in ("always stops", "")] == [1, 0]
