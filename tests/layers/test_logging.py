import json
import os
import signal
import threading

import numpy as np
import pytest
import structlog
from pyopencl.array import to_device
from support import python

import blastrace
from blastrace import blas
from blastrace.layers.settings import Layer, read_settings

PROGRAM = """
import numpy as np, blastrace
from blastrace import blas
x = np.ones(8)
for _ in range(2):
    with blastrace.Handle() as h:
        blas.axpy(h, 2, 0.1, x, 1, x[4:], 1)
        blas.scal(h, 3, 2, np.ones(3), 1)
"""
AXPY = "blastrace_daxpy,2,0.1,b0,1,b0+4,1,atomics_not_allowed"


def test_layers_go_to_their_own_files_or_the_common_one(tmp_path):
    trace, rest = tmp_path / "trace-%r", tmp_path / "rest"
    rest.write_text("an earlier run\n")
    variables = {"BLASTRACE_LAYER": "0x7", "BLASTRACE_LOG_TRACE_PATH": trace, "BLASTRACE_LOG_PATH": rest}
    assert python("-c", PROGRAM, env=variables | {"SLURM_PROCID": 5}).stderr == ""
    handle = ["blastrace_create_handle,atomics_not_allowed", "blastrace_destroy_handle,atomics_not_allowed"]
    assert (tmp_path / "trace-5").read_text().splitlines() == [
        *(handle[0], AXPY, "blastrace_dscal,3,2,b1,1,atomics_not_allowed", handle[1]),
        *(handle[0], AXPY, "blastrace_dscal,3,2,b2,1,atomics_not_allowed", handle[1]),
    ]
    lines = rest.read_text().splitlines()
    assert lines[0] == "blastrace bench -f axpy -r f64_r -n 2 --alpha 0.1 --incx 1 --incy 1"
    assert [line.endswith("call_count: 2 }") for line in lines] == [False] * 4 + [True] * 2


def test_a_profile_sums_over_handles_and_the_filter_applies(tmp_path):
    variables = {
        "BLASTRACE_LAYER": "trace,profile",
        "BLASTRACE_ROUTINES": "ax*",
        "BLASTRACE_LOG_PROFILE_PATH": tmp_path / "p",
    }
    assert python("-c", PROGRAM, env=variables).stderr.splitlines() == [AXPY, AXPY]
    (line,) = (tmp_path / "p").read_text().splitlines()
    assert "daxpy" in line
    assert "call_count: 2" in line


def test_the_last_line_names_a_crash(tmp_path):
    crash = "import os, blastrace.kernels.runtime.engine as e; e.Engine.run = lambda *a: os.kill(os.getpid(), 9)\n"
    run = python("-c", crash + PROGRAM, env={"BLASTRACE_LAYER": 1, "BLASTRACE_LOG_PATH": tmp_path / "t"})
    assert run.returncode == -signal.SIGKILL
    assert (tmp_path / "t").read_text().splitlines()[-1] == AXPY


def test_a_log_that_a_live_process_writes_is_appended_to(handle, tmp_path):
    with blastrace.tracing(path=tmp_path / "t"):
        blas.scal(handle, 1, 5, np.ones(1), 1)
        python("-c", PROGRAM, env={"BLASTRACE_LAYER": 1, "BLASTRACE_LOG_PATH": tmp_path / "t"})
    lines = (tmp_path / "t").read_text().splitlines()
    assert (lines[0], len(lines)) == ("blastrace_dscal,1,5,b0,1,atomics_not_allowed", 9)


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("BLASTRACE_LAYER", "trac"),
        ("BLASTRACE_LAYER", "64"),
        ("BLASTRACE_LAYER", "-1"),
        ("BLASTRACE_LOG_BENCH_PATH", "/no/such/folder/log"),
        ("BLASTRACE_CAPTURE_PATH", "/no/such/folder/log"),
        ("BLASTRACE_LOG_STYLE", "cublas"),
        ("BLASTRACE_ROUTINES", "gem"),
        ("BLASTRACE_CAPTURE", "some"),
        ("BLASTRACE_CAPTURE_LIMIT", "lots"),
        ("BLASTRACE_CHECK_NUMERICS", "16"),
    ],
)
def test_a_bad_variable_is_named_and_loses_no_log(monkeypatch, tmp_path, variable, value):
    (log := tmp_path / "log").write_text("precious\n")
    good = {"BLASTRACE_LAYER": "35", "BLASTRACE_LOG_PATH": log, "BLASTRACE_CAPTURE_PATH": tmp_path / "c"}
    for name, text in (good | {variable: value}).items():
        monkeypatch.setenv(name, str(text))
    with pytest.raises(blastrace.Error, match=variable):
        blastrace.Handle()
    assert log.read_text() == "precious\n"


@pytest.mark.parametrize("text", ["3", "0x3", "03", " Trace, bench", "1,2"])
def test_spellings_of_the_layers(text):
    assert read_settings({"BLASTRACE_LAYER": text}).layers == Layer.TRACE | Layer.BENCH


def test_a_region_logs_refused_calls_and_device_scalars_but_nothing_outside_it(handle, tmp_path):
    x = to_device(handle.queue, np.array([0.25, 1, 1]))
    with blastrace.tracing("trace", trace_path=tmp_path / "t"):
        blas.scal(handle, 2, x[:1], x[1:], 1)
        for bad in (lambda: blas.scal(handle, 9, 1, x, 1), lambda: blas.scal(handle, 1, 1, np.ones(1, int), 1)):
            with pytest.raises(blastrace.Error):
                bad()
    blas.scal(handle, 2, 3, x, 1)
    assert (tmp_path / "t").read_text().splitlines() == [
        "blastrace_dscal,2,0.25,b0+1,1,atomics_not_allowed",
        "blastrace_dscal,9,1,b0,1,atomics_not_allowed",
    ]


def test_threads_write_whole_lines_and_twins_stay_together(handle, tmp_path):
    def work(n):
        for _ in range(50):
            blas.scal(handle, n, 1.5, np.ones(n), 1)

    with blastrace.tracing(3, path=tmp_path / "t"):
        threads = [threading.Thread(target=work, args=(n,)) for n in range(1, 5)]
        for action in (threading.Thread.start, threading.Thread.join):
            list(map(action, threads))
    lines = (tmp_path / "t").read_text().splitlines()
    assert len(lines) == 400
    assert all(f" -n {trace.split(',')[1]} " in bench for trace, bench in zip(lines[::2], lines[1::2], strict=True))


def test_internal_lines_name_kernels(handle, tmp_path):
    with blastrace.tracing("internal", trace_path=tmp_path / "t"):
        blas.axpy(handle, 2, 1, np.ones(2), 1, np.ones(2), 1)
    assert (tmp_path / "t").read_text().splitlines()[-1].startswith("blastrace_internal,launch,kernel=axpy,global=")


def test_events_hold_the_outcome_and_the_application_s_context(handle, tmp_path):
    configuration = structlog.get_config()
    with blastrace.tracing("events", events_path=tmp_path / "e"), structlog.contextvars.bound_contextvars(step=7):
        blas.scal(handle, 2, 2, to_device(handle.queue, np.ones(2)), 1)
        with pytest.raises(blastrace.Error):
            blas.scal(handle, 3, 2, np.ones(2), 1)
    good, refused = map(json.loads, (tmp_path / "e").read_text().splitlines())
    assert (good["routine"], good["args"]["n"], good["outcome"], good["step"]) == ("scal", 2, "ok", 7)
    assert (good["thread"], good["site"].rpartition(":")[0]) == (threading.current_thread().name, __file__)
    assert good["device_seconds"] > 0
    assert refused["device_seconds"] is None
    assert "x.size" in refused["outcome"]
    assert structlog.get_config() == configuration


def test_a_full_disk_is_one_warning(handle, capfd):
    x = np.ones(1)
    with blastrace.tracing("trace,capture", trace_path="/dev/full", capture_path="/dev/full"):
        for _ in range(3):
            blas.scal(handle, 1, 2, x, 1)
    assert x[0] == 8
    warnings = capfd.readouterr().err.splitlines()
    assert [os.strerror(28) in line for line in warnings] == [True, True]
    assert sum("capture" in line for line in warnings) == 1
