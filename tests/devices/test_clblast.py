"""A C++ program on Debian's CLBlast and PoCL."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from devices.recording import HERE, captured, line_of, replayed, reproduced, trace_of
from support import LIBRARIES, cli

SOURCE = HERE / "clblast.cpp"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("clblast") / "program"
    subprocess.run(["g++", "-g", SOURCE, "-o", path, "-lclblast", "-lOpenCL"], check=True)
    return path


def test_check_names_the_gemv_that_reads_y_and_its_reproducer_needs_nothing_of_ours(program):
    run = cli("check", "-o", ".", program, "leftover_nans")
    assert run.returncode == 1, run.stderr
    for text in ("Call 1, cgemv N m=30 n=20", "y was read, though beta is 0", line_of("CLBlastCgemv", SOURCE)):
        assert text in run.stdout
    assert "Reduced to: cgemv N m=1 n=1" in run.stdout
    shown = reproduced(LIBRARIES / "libclblast.so.1")
    assert (shown.returncode, "y[0]: got" in shown.stdout, "nan" in shown.stdout) == (1, True, True)
    # With a number in place of the NaN, the same program finds the library right.
    source = Path("reproduce.c").read_text()
    (line,) = [line for line in source.splitlines() if "float *y = " in line]
    Path("reproduce.c").write_text(source.replace(line, "float *y = array(2 * sizeof *y, 0, VALUES(float, 5));"))
    assert reproduced(LIBRARIES / "libclblast.so.1").returncode == 0


def test_both_apis_and_layouts_are_logged_once_and_verify(program):
    captured(program, "forms")
    assert trace_of() == [
        "sgemv,T,3,2,2,b0,4,b1,2,3,b2,1",
        "sgemv,T,2,3,2,b0,4,b1,2,3,b2,1",
        "cgerc,3,2,1+2j,b0,1,b1,1,b2,3",
        "sdot,5,b0,1,b1,2",
        "isamax,5,b0,1",
        "saxpy_batched,3,2,b0,1,b1,1,2",
        "saxpy_batched,3,2,b0,1,b1,1,1",
        "saxpy_batched,3,3,b0,1,b1,1,1",
    ]
    assert [each["recorded"] for each in replayed("--backend", "host")["results"]] == ["passed"] * 8


@pytest.mark.parametrize("scenario", ["gated", "out_of_order", "unreadable"])
def test_operands_are_read_on_any_queue(program, scenario):
    assert captured(program, scenario).stdout == "1 12 18 24 \n"
    assert [each["recorded"] for each in replayed("--backend", "host")["results"]] == ["passed"] * 2


def test_a_refusal_is_the_librarys_own_and_is_logged(program):
    assert captured(program, "refused").stdout.split()[:3] == ["-1008", "-1019", "-1016"]
    cli("run", "--layer", "events", program, "refused", env={"BLASTRACE_LOG_PATH": "events"})
    events = [json.loads(line) for line in Path("events").read_text().splitlines()]
    assert [each["outcome"].removeprefix("CLBlast returned ") for each in events] == [
        "InsufficientMemoryX (-1008)",
        "InvalidVectorX (-1019)",
        "InvalidLeadDimA (-1016)",
        "ok",
    ]
    assert events[-1]["device_seconds"] > 0
    assert [each["status"] for each in replayed("--backend", "host")["results"]] == ["skipped"] * 3 + ["passed"]


def test_a_routine_that_is_not_described_is_a_blind_spot(program):
    run = cli("check", program, "undescribed")
    assert (run.returncode, "1 of 1 calls" in run.stdout, "Unseen (extension)" in run.stdout) == (0, True, True)


def test_a_plugin_may_bring_clblast_along_as_pyclblast_does():
    subprocess.run(["g++", "-shared", "-fPIC", SOURCE, "-o", "plugin.so", "-lclblast", "-lOpenCL"], check=True)
    host = "import ctypes; ctypes.CDLL('./plugin.so').main(2, (ctypes.c_char_p * 2)(b'', b'gated'))"
    assert captured(sys.executable, "-c", host).stdout == "1 12 18 24 \n"
    assert [each["recorded"] for each in replayed("--backend", "host")["results"]] == ["passed"] * 2
