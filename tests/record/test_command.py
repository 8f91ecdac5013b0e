"""What `blastrace run` says when it cannot start, or cannot see."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from support import python


@pytest.mark.parametrize(
    ("arguments", "env", "message"),
    [
        (["no-such-program"], {}, "cannot run no-such-program: not found"),
        (["/"], {}, "cannot run /: it is not executable"),
        (["true"], {"CC": "no-such-cc", "XDG_CACHE_HOME": "{}"}, "the C compiler 'no-such-cc' cannot be run"),
        (["true"], {"CC": "false", "XDG_CACHE_HOME": "{}"}, "false could not compile the recorder"),
        (["--layer", "trance", "true"], {}, "'trance': expected a sum or a list of"),
        (["-o", "missing/c.btrace", "true"], {}, "cannot write"),
    ],
)
def test_a_mistake_is_one_clear_error(run, tmp_path, arguments, env, message):
    errors = run(*arguments, env={name: value.format(tmp_path) for name, value in env.items()}, status=2).stderr
    assert message in errors
    assert len(errors.strip().splitlines()) == 1


def test_a_missing_program_leaves_earlier_logs_alone(run):
    Path("t.csv").write_text("earlier")
    run("--layer", "trace", "no-such-program", LOG_PATH="t.csv", status=2)
    assert Path("t.csv").read_text() == "earlier"


def test_the_cache_may_have_a_space_in_its_path(traced, scenario, tmp_path):
    assert len(traced(scenario, "calls", env={"XDG_CACHE_HOME": tmp_path / "my cache"})) == 3


def test_a_cache_that_is_unwritable_or_damaged_does_no_harm(run, traced, scenario, tmp_path):
    assert len(traced(scenario, "calls", env={"XDG_CACHE_HOME": "/proc/none"})) == 3
    traced(scenario, "calls", env={"XDG_CACHE_HOME": tmp_path / "a:b"})
    (recorder,) = tmp_path.glob("a:b/blastrace/*.so")
    os.truncate(recorder, 5000)
    assert len(traced(scenario, "calls", env={"XDG_CACHE_HOME": tmp_path / "a:b"})) == 3
    errors = run("true", env=dict.fromkeys(("XDG_CACHE_HOME", "TMPDIR"), tmp_path / "a:b"), status=2).stderr
    assert "set XDG_CACHE_HOME or TMPDIR" in errors


def test_a_run_within_a_run_takes_over(run, scenario):
    done = run(sys.executable, "-m", "blastrace", "run", "--layer", "trace", scenario, "calls", 1)
    assert done.stderr.count("blastrace_dscal") == 1


def test_static_linking_is_named(run, compiled):
    assert "statically linked, setuid" in run(compiled("nothing.c", "-static")).stderr


def test_a_gpu_library_is_named(run, compiled):
    library = shutil.copy(compiled("nothing.c", "-shared", "-fPIC"), "librocblas.so.4")
    done = run(sys.executable, "-c", f"import ctypes; ctypes.CDLL('./{library}')")
    assert "no BLAS call was logged: the program loaded the GPU library librocblas.so.4" in done.stderr


def test_the_filter_picks_calls_and_is_named_if_it_picks_none(run, traced, scenario):
    assert traced(scenario, "unread", ROUTINES="gemv") == ["dgemv,N,2,2,0,b0,2,b0,1,2,b1,1"]
    assert "BLASTRACE_ROUTINES" in run(scenario, "unread", ROUTINES="trsm").stderr


def test_a_profile_alone_equals_one_beside_other_layers(run, scenario):
    """The first is tallied in bulk, and the second call by call."""
    run("--layer", "profile", scenario, "unread", 5, LOG_PATH="alone.yaml")
    done = run("--layer", "profile,bench", scenario, "unread", 5, LOG_PROFILE_PATH="beside.yaml")
    assert Path("alone.yaml").read_text() == Path("beside.yaml").read_text()
    assert sum(int(line.split()[-2]) for line in Path("alone.yaml").read_text().splitlines()) == 6
    assert done.stderr.splitlines()[-1].startswith("blastrace bench -f gemv -r f64_r --transposeA N -m 2 -n 2")


def test_run_imports_no_pyopencl(scenario):
    done = python("-X", "importtime", "-m", "blastrace", "run", "-o", "c.btrace", scenario, "calls")
    assert "blastrace.record.capture_file" in done.stderr
    assert "pyopencl" not in done.stderr
