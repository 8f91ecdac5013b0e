"""For each LAPACK routine, reproduce.c passes right libraries of both integer widths, and fails a wrong result."""

import random
import re
import subprocess

import numpy as np
import pytest
from reproducing import compiled, run_on
from support import REFERENCE_LAPACK

from blastrace.backends.case import Case, run_case
from blastrace.backends.host import numpys_library
from blastrace.backends.registry import Setup, open_backend
from blastrace.operands.seeding import seeded
from blastrace.replay.obstacles import obstacle
from blastrace.replay.reducing.fault import Fault
from blastrace.replay.reducing.shrink import shrunk
from blastrace.routines import Role, logged_names
from blastrace.verify.sweep import make_call

WRONG = Fault("wrong", "the reason")
ROUTINES = sorted(
    {routine for routine, _ in logged_names().values() if routine.lapack and not routine.opaque},
    key=lambda routine: (routine.name, len(routine.params)),
)
VALUES = {"m": 6, "n": 5, "k": 4, "kl": 1, "ku": 2, "nrhs": 2, "nzc": 5, "il": 2, "iu": 4}
VALUES |= {"vl": -0.5, "vu": 0.5, "abstol": 0, "rcond": -1}


def valid_call(routine, precision, draw, **fixed):
    values = VALUES | {"itype": draw.choice((1, 2, 3))} | fixed
    values = {name: value for name, value in values.items() if routine.roles.get(name) not in (None, Role.OPERAND)}
    calls = (make_call(routine, precision, draw, **values) for _ in range(100))
    return next(call for call in calls if not obstacle(call))


def spoiled(folder):
    """Has the program add 1% to the first number of every output, as a wrong library would."""
    source = (folder / "reproduce.c").read_text()
    spoiling = "matrix x = input(data, of); if (of.parts && x.rows * x.cols) *x.at += 0.01;"
    (folder / "reproduce.c").write_text(source.replace("matrix x = input(data, of);", spoiling))
    subprocess.run(["cc", "-c", "reproduce.c"], cwd=folder, check=True)


@pytest.mark.parametrize(("number", "routine"), list(enumerate(ROUTINES)), ids=[each.name for each in ROUTINES])
def test_it_passes_right_libraries_and_gives_the_ratio_of_a_wrong_result(tmp_path, number, routine):
    call = valid_call(routine, routine.precisions[number % len(routine.precisions)], random.Random(number))
    compiled(tmp_path, Case(call), Fault("error", ""))
    right = run_on(tmp_path, (REFERENCE_LAPACK, numpys_library())[number // 2 % 2])
    assert (right.returncode, "the test ratio is" in right.stdout) == (0, True), right.stdout
    spoiled(tmp_path)
    assert re.search(r"the test ratio is \S+, and its limit \d+: WRONG", run_on(tmp_path, REFERENCE_LAPACK).stdout)


@pytest.mark.parametrize("name", ["zgetrf", "ssyevr"])
def test_a_result_that_meets_every_claim_is_known_by_its_bits(tmp_path, name):
    case = Case(valid_call(*logged_names()[name], random.Random(0), range="V", jobz="V"), keep_outputs=True)
    outputs = run_case(open_backend(Setup("host")), case).outputs
    compiled(tmp_path, case, WRONG, outputs)
    run = run_on(tmp_path, numpys_library())
    assert (run.returncode, "judged wrong: the reason" in run.stdout, "WRONG" in run.stdout) == (1, True, False)
    compiled(tmp_path, case, WRONG, outputs | {"info": np.ones_like(outputs["info"])})
    assert run_on(tmp_path, numpys_library()).returncode == 0


@pytest.mark.parametrize("name", ["dgetrs", "zhetrs", "dsytrs", "dormqr", "dsyevr", "dgbsv", "dgtsv", "dgesdd"])
def test_shrinking_keeps_a_problem_valid(name):
    host, outcomes = open_backend(Setup("host")), []

    def fails(case):
        if not obstacle(case.call):
            outcomes.append(run_case(host, case))
        return not obstacle(case.call) and case.call.args["n"] >= 3

    call = valid_call(*logged_names()[name], random.Random(1), m=12, n=11, k=9, iu=10, range="I")
    assert shrunk(Case(call, seeded(call)), fails).call.args["n"] == 3
    assert not [each.reason for each in outcomes if each.status == "failed" or "not valid" in each.reason]
