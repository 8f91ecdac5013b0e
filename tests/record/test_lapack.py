"""LAPACK's calls are seen, and those inside them are told apart."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conformance import BLAS, LAPACK, LIBRARIES, REFERENCE
from support import calls_in, cli

from blastrace.formats import Record, Unseen, open_log, read_log

ON_OPENBLAS = {"LD_LIBRARY_PATH": str(LIBRARIES / "openblas-pthread")}


@pytest.fixture(scope="module")
def program(compiled):
    return compiled("lapack.c", "-g", LAPACK / "liblapack.so.3", BLAS / "libblas.so.3", "-l:liblapacke.so.3")


@pytest.mark.parametrize(
    ("way", "outermost"),
    [
        ("solve", ["dgesv,2,1,b0,2,b1,b2,2"]),
        ("lapacke", ["dgesv,2,1,b0,2,b1,b2,2"]),
        ("invalid", ["dgesv,2,1,b0,1,b1,b2,2"]),
        ("query", ["dsyev,V,U,2,b0,2,b1"]),
        ("undescribed", ["dgelqf", "slange"]),
    ],
)
def test_the_program_gets_the_same_and_its_own_calls_are_logged(run, traced, program, way, outermost):
    alone = subprocess.run([program, way], env=os.environ | REFERENCE, capture_output=True, text=True)
    assert run("-o", "c.btrace", program, way, CHECK_NUMERICS=2).stdout == alone.stdout
    assert traced("--outermost", program, way) == outermost
    assert [line for line in traced(program, way) if not line.endswith(",inner")] == outermost
    assert all("lapack.c:" in record.site for record in calls_in("c.btrace"))
    assert not [entry for entry in read_log("c.btrace") if isinstance(entry, Unseen)]


def test_inner_calls_are_marked_and_their_time_counts_once(run, program):
    run("-o", "c.btrace", program, "solve")
    outer, *inner = calls_in("c.btrace")
    assert {record.name for record in inner if record.call.mode.inner} >= {"dgetrf", "dgetrs", "dtrsm", "idamax"}
    stats = json.loads(cli("stats", "--json", "c.btrace").stdout)
    assert (stats["calls"], stats["other_calls"]) == (len(inner) - 2, 3)
    assert stats["seconds"] == pytest.approx(outer.seconds)


def test_a_call_from_a_callback_is_the_programs_own(traced, program):
    assert {line.partition(",")[0] for line in traced("--outermost", program, "callback")} == {"dgees", "ddot"}


@pytest.mark.parametrize("library", [REFERENCE, ON_OPENBLAS])
def test_a_capture_has_the_operands_and_info(run, program, library):
    run("--outermost", "-o", "c.btrace", program, "solve", env=library)
    with open_log("c.btrace") as log:
        solve = next(log.entries)
        before, after = solve.inputs(), solve.outputs()
    assert (before["a"].tolist(), before["b"].tolist()) == ([[2, 1, 1, 3]], [[4, 7]])
    assert {name: value[0].tolist() for name, value in after.items()} == {
        "a": [2, 0.5, 1, 2.5],
        "ipiv": [1, 2],
        "b": [1, 2],
        "info": [0],
    }


def test_both_wheels_are_seen_with_either_width_of_integer(run, script):
    run("-o", "c.btrace", *script("""
        import numpy as np, scipy.linalg
        a = np.array([[1, 2], [3, 4]], "c8")
        np.linalg.solve(a, a)
        scipy.linalg.lu_factor(a)
    """))  # fmt: skip
    with open_log("c.btrace") as log:
        seen = [
            (each.name, Path(each.site).name, each.outputs()["ipiv"].tolist())
            for each in log
            if isinstance(each, Record) and each.call.routine.lapack
        ]
    assert seen == [("zgesv", "script.py:4", [[2, 2]]), ("cgetrf", "script.py:5", [[2, 2]])]


def test_a_lapacke_that_hides_its_lapack_is_a_blind_spot(run, script):
    library = next(Path(np.__file__).parents[1].glob("numpy.libs/*openblas*"))
    done = run(*script(f"""
        from ctypes import *
        factor = CDLL("{library}").scipy_LAPACKE_dpotrf64_
        factor(102, c_char(b"L"), c_int64(1), pointer(c_double(4)), c_int64(1))
    """))  # fmt: skip
    assert "LAPACKE that has LAPACK linked into it" in done.stderr


def test_the_call_that_makes_a_nan_is_named(run):
    solve = "import numpy as np; np.linalg.solve([[1e-300]], [1e300])"
    done = run(sys.executable, "-c", solve, CHECK_NUMERICS=2)
    assert "dgesv at <string>:1, made abnormal values in output b: infinity" in done.stderr


def test_a_golden_passes_on_any_library_and_notices_lapack(program):
    for golden in ("g.csv", "g.btrace"):
        assert cli("golden", golden, "--update", "--", program, "solve", env=REFERENCE).returncode == 0
        assert [record.name for record in calls_in(golden)] == ["dgesv"]
        assert cli("golden", golden, "--", program, "solve", env=ON_OPENBLAS).returncode == 0
    more = cli("golden", "g.csv", "--", "sh", "-c", f"{program} solve; {program} undescribed", env=REFERENCE)
    assert (more.returncode, "dgelqf: added" in more.stdout) == (1, True)


def test_inner_calls_are_compared_only_in_place_of_the_call_around_them(run, program):
    run("-o", "reference.btrace", program, "solve")
    run("-o", "openblas.btrace", program, "solve", env=ON_OPENBLAS)
    whole = cli("diff", "reference.btrace", "openblas.btrace")
    assert (whole.returncode, "calls that LAPACK made were left out" in whole.stdout) == (0, True)
    inner = cli("diff", "reference.btrace", "openblas.btrace", "--routines", "trsm")
    assert (inner.returncode, "dtrsm: removed" in inner.stdout) == (1, True)


def test_check_counts_what_it_cannot_judge(program):
    done = cli("check", "sh", "-c", f"{program} solve; {program} undescribed", env=ON_OPENBLAS)
    assert (done.returncode, "2 not judged: LAPACK routines that are known only by name" in done.stdout) == (0, True)


def test_what_lapacks_own_threads_call_is_no_call_of_the_program(tmp_path):
    script = "import numpy as np; a = np.random.default_rng(0).normal(size=(400, 400)); np.linalg.eigh(a + a.T)"
    done = cli("run", "-o", tmp_path / "c", "--", sys.executable, "-c", script, env={"OPENBLAS_NUM_THREADS": 2})
    assert done.returncode == 0
    outermost = [each.call for each in calls_in(tmp_path / "c") if not each.call.mode.inner]
    assert [call.name for call in outermost if call.routine.lapack] == ["dsyevd"]
