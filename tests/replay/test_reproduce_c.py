"""reproduce.c builds cleanly, passes right libraries however they spell their symbols, and fails a wrong one."""

import subprocess

import numpy as np
import pytest
from reproducing import compiled, run_on
from support import REFERENCE_BLAS, make_call

from blastrace.backends.case import Case
from blastrace.backends.host import numpys_library
from blastrace.interfaces.entry_points import entry_points
from blastrace.replay.reducing.c.text import Unwritable
from blastrace.replay.reducing.fault import Fault


@pytest.fixture(scope="module")
def idle(tmp_path_factory):
    """A library whose routines do nothing. It has only CBLAS names with 64-bit integers."""
    folder = tmp_path_factory.mktemp("idle")
    names = [f"{entry.name}_64" for entry in entry_points().values() if entry.is_cblas]
    aliases = "".join(f'long {name}(void) __attribute__((alias("idle")));\n' for name in names)
    (folder / "idle.c").write_text("long idle(void) { return -7; }\n" + aliases)
    subprocess.run(["cc", "-shared", "-fPIC", "idle.c", "-o", "libidle.so"], cwd=folder, check=True)
    return folder / "libidle.so"


CALLS = [
    ("dgemm", "fortran", {"m": 30, "n": 20, "k": 25}),  # its data is in the file
    ("ssyrk", "cblas_row_major", {"n": 3, "k": 2}),
    ("zhbmv", "cblas_row_major", {"n": 4, "k": 1, "incx": -2}),
    ("ctrmm", "cblas", {"m": 3, "n": 2}),
    ("ztrsm", "cblas_row_major", {"m": 3, "n": 4, "side": "R", "transa": "C"}),
    ("stpsv", "fortran", {"n": 5, "uplo": "L", "transa": "T", "incx": -1}),
    ("cdotc", "fortran", {"n": 5}),
    ("sdot", "fortran", {"n": 5}),
    ("idamax", "cblas", {"n": 6, "incx": 2}),
    ("dgemv_strided_batched", "", {"m": 2, "n": 3, "batch_count": 2}),
]


@pytest.mark.parametrize(("number", "call"), list(enumerate(CALLS)), ids=[name for name, _, _ in CALLS])
def test_it_passes_right_libraries_and_fails_a_wrong_one(tmp_path, idle, number, call):
    name, interface, fixed = call
    call = make_call(name, **fixed)
    call = call.changed(**dict.fromkeys(call.routine.scalars, 0.75))
    compiled(tmp_path, Case(call, interface=interface), compiler=("gcc", "clang")[number % 2])
    runs = [run_on(tmp_path, library) for library in (REFERENCE_BLAS, numpys_library(), idle)]
    assert [run.returncode for run in runs] == [0, 0, 1], runs
    assert " got " in runs[2].stdout
    assert " wanted " in runs[2].stdout


def test_a_library_without_the_routine_is_not_called_right(tmp_path):
    compiled(tmp_path, Case(make_call("ddot", n=2)))
    run = run_on(tmp_path, REFERENCE_BLAS.parents[1] / "libc.so.6")
    assert (run.returncode, run.stderr) == (2, "the library has no ddot\n")


def test_data_is_exact(tmp_path):
    """A copy may not round, so any digit that is lost shows."""
    x = np.float32([[0.1, 7.038531e-26, 1e-45, 3.4028235e38, -0.0, 16777218, np.inf, np.nan]])
    compiled(tmp_path, Case(make_call("scopy", n=8, incx=1, incy=1), {"x": x}))
    assert run_on(tmp_path, REFERENCE_BLAS).returncode == 0


def test_a_wrong_result_that_has_no_simple_bound_is_known_by_its_value(tmp_path, idle):
    inputs = {name: np.array([[value]]) for name, value in {"d1": 2.0, "d2": 3.0, "x1": 5.0, "y1": 7.0}.items()}
    untouched = inputs | {"param": np.full((1, 5), np.nan)}
    compiled(tmp_path, Case(make_call("drotmg"), inputs, interface="cblas"), Fault("wrong", 'x1: "got" 5%s'), untouched)
    right, wrong = run_on(tmp_path, REFERENCE_BLAS), run_on(tmp_path, idle)
    assert (right.returncode, "cannot prove it right" in right.stdout) == (0, True)
    assert (wrong.returncode, 'x1: "got" 5%s' in wrong.stdout) == (1, True)


def test_other_peoples_text_stays_text(tmp_path):
    text = 'a */ b /* c ??/\n#error \\\n"\u202e\udc80'
    library = {"OPENBLAS_L2_SIZE": text}
    compiled(tmp_path, Case(make_call("ddot", n=2)), heading=[text, "ends in \\"], library=library)
    assert run_on(tmp_path, REFERENCE_BLAS).returncode == 0


def test_a_routine_that_no_standard_library_has_gets_no_program(tmp_path):
    with pytest.raises(Unwritable, match="has no hgemm"):
        compiled(tmp_path, Case(make_call("hgemm", m=1, n=1, k=1)))
