"""A call is put down to the line that made it."""

import json
import sys
from pathlib import Path

import pytest
from conformance import BLAS
from support import cli

from blastrace.formats import Record, read_log

LINES = Path(__file__).with_name("programs") / "lines.py"


def sites(capture):
    return [entry.site for entry in read_log(capture) if isinstance(entry, Record)]


def test_python_lines_are_the_innermost_of_the_programs_own(run):
    run("-o", "c.btrace", sys.executable, LINES, BLAS / "libblas.so.3")
    assert sites("c.btrace")[:-1] == Path("wanted").read_text().splitlines()
    assert sites("c.btrace")[-1].startswith(("libffi", "_ctypes"))  # a thread with no frame of the program's


def test_a_line_inside_an_installed_package_is_put_down_to_its_caller(run, script):
    Path("é").mkdir()
    Path("é/mine.py").write_text("import numpy as np\n\ndef norm():\n    return np.linalg.norm(np.ones(3))\n")
    run("-o", "c.btrace", *script("import é.mine\né.mine.norm()"))
    assert sites("c.btrace") == [f"{Path.cwd()}/é/mine.py:4"]


def test_a_thread_that_calls_while_another_keeps_the_gil_does_not_wait_for_it(traced, script):
    Path("relay.c").write_text("""
        double cblas_dasum(int, double *, int);
        static volatile int stage;
        void call(void) { stage = 1; while (stage != 2); cblas_dasum(1, &(double){1}, 1); stage = 3; }
        int has_started(void) { return stage; }
        void wait_for_call(void) { stage = 2; while (stage != 3); }
    """)
    program = script(f"""
        import ctypes, subprocess, threading

        subprocess.run(["cc", "-shared", "-fPIC", "relay.c", "{BLAS}/libblas.so.3"], check=True)
        threading.Thread(target=lambda: ctypes.CDLL("./a.out").call()).start()
        while not ctypes.CDLL("./a.out").has_started():
            pass
        ctypes.PyDLL("./a.out").wait_for_call()
    """)
    assert traced("-o", "c.btrace", *program) == ["dasum,1,b0,1"]
    assert sites("c.btrace") == [f"{Path.cwd()}/script.py:5"]


@pytest.mark.parametrize(
    ("flag", "site"), [("-g", "scenario.c:28 (scale)"), ("-g0", "scenario(scale+0x"), ("-s", "scenario(+0x")]
)
def test_native_code_is_named_as_well_as_its_file_allows(run, compiled, flag, site):
    run("-o", "c.btrace", compiled("scenario.c", flag, "-pthread", BLAS / "libblas.so.3"), "calls", 1)
    assert site in sites("c.btrace")[0]


@pytest.mark.parametrize("options", [(), ("--layer", "profile"), ("-o", "c.btrace")])
def test_the_call_that_a_program_dies_in_is_named(run, scenario, options):
    assert (
        "ended inside call 4, dscal n=7 incx=1, at scenario(main+0x"
        in run(*options, scenario, "wild", status=139).stderr
    )
    assert "ended inside" not in run(*options, scenario, "killed", status=137).stderr


def test_so_is_the_call_that_it_is_killed_in(run, script):
    Path("slow.c").write_text("int raise(int); void cblas_dscal() { raise(9); }")
    program = script("""
        import ctypes, os
        os.system("cc -shared -fPIC slow.c")
        ctypes.CDLL("./a.out").cblas_dscal(0, ctypes.c_double(1), None, 1)
    """)
    assert "script.py:4" in run(*program, status=137).stderr.splitlines()[-1]


def test_a_failure_on_replay_names_the_line(run, script):
    Path("wrong.c").write_text("void cblas_dscal(int n, double alpha, double *x) { *x += 1; }")
    program = script("""
        import ctypes, os
        os.system("cc -shared -fPIC wrong.c")
        ctypes.CDLL("./a.out").cblas_dscal(1, ctypes.c_double(2), ctypes.byref(ctypes.c_double(5)), 1)
    """)
    run("-o", "c.btrace", *program)
    assert "script.py:4" in cli("replay", "--verify", "c.btrace").stdout


def test_a_capture_says_what_the_library_was(run, script):
    program = script("""
        import os
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        import json, numpy as np, threadpoolctl
        np.ones(2) @ np.ones(2)
        print(json.dumps(threadpoolctl.threadpool_info()[0]))
    """)
    told = json.loads(run("-o", "c.btrace", *program).stdout)
    machine = next(read_log("c.btrace")).machine
    assert (machine["library"], machine["kernel"]) == (told["filepath"], told["architecture"])
    assert (machine["threads"], machine["OPENBLAS_NUM_THREADS"]) == ("1", "1")
    assert told["version"] in machine["library_version"]
