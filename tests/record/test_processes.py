"""No call is lost or mixed up, whatever the program, its children and the server go through."""

import json
import os
import resource
import signal
import stat
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import pytest
from conformance import REFERENCE
from support import calls_in

TRACED_AND_CAPTURED = pytest.mark.parametrize("capture", [(), ("-o", "c.btrace")], ids=["traced", "captured"])


def by_caller(lines):
    """The numbers of the scenario's calls, for each of its threads and processes."""
    numbers = defaultdict(list)
    for line in lines:
        who, number = divmod(int(line.split(",")[2]), 1_000_000)
        numbers[who].append(number)
    return numbers


def captured():
    return list(calls_in("c.btrace"))


@pytest.mark.parametrize(("options", "count"), [((), 3000), (("-o", "c.btrace"), 100), (("--backend", "opencl"), 50)])
def test_threads_forks_and_children_keep_their_calls_in_order(traced, scenario, options, count):
    assert by_caller(traced(*options, scenario, "crowd", count)) == {who: list(range(count)) for who in range(7)}


def test_a_program_that_outruns_the_server_waits_and_loses_nothing(run, scenario):
    assert "blastrace: 700,000 BLAS calls" in run(scenario, "crowd", 100_000).stderr


def test_a_small_disk_gets_a_small_ring(run, scenario):
    run(scenario, "calls")  # the recorder is larger than the limit, so it must be in the cache
    done = run(scenario, "calls", 5000, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**15, 2**15)))
    assert "blastrace: 5,000 BLAS calls" in done.stderr


def test_a_child_that_outlives_the_program_is_logged(traced, scenario):
    assert by_caller(traced(scenario, "orphan")) == {0: [0, 1, 2], 1: [0, 1, 2]}


def test_a_signal_ends_the_wait_for_processes_left_behind(started, scenario):
    """The one left behind says it is ready once the program is gone, and then makes calls until we are gone too."""
    loop = f"while kill -0 $$; do :; done; echo ready; while kill -0 $PPID; do {scenario} calls; done"
    process = started("sh", "-c", f"({loop}) 2> /dev/null &")
    time.sleep(0.5)
    process.terminate()
    assert process.wait(60) == 0
    assert "has left processes running" in process.stderr.read()


def test_a_daemon_is_not_waited_for(run):
    done = run("sh", "-c", "sleep 60 > /dev/null 2>&1 & echo $!")
    os.kill(int(done.stdout), signal.SIGKILL)
    assert "has left processes running" in done.stderr


def test_a_program_may_close_every_descriptor_and_reuse_their_numbers(traced, scenario):
    assert len(traced("-o", "c.btrace", scenario, "closes")) == len(captured()) == 6
    assert Path("own-file").read_bytes() == b""


@TRACED_AND_CAPTURED
def test_kill_9_keeps_every_call(traced, scenario, capture):
    assert by_caller(traced(*capture, scenario, "killed", 200, status=137)) == {0: list(range(200))}
    if capture:
        assert [entry.outcome for entry in captured()] == ["ok"] * 200


@TRACED_AND_CAPTURED
def test_the_last_line_names_a_segfault(traced, scenario, capture):
    assert traced(*capture, scenario, "wild", status=139)[2:] == ["dscal,1,2,b0,1", "dscal,7,2,b0,1"]
    if capture:
        assert [entry.outcome for entry in captured()] == ["ok", "ok", "ok", None]


@TRACED_AND_CAPTURED
def test_events_name_the_site_and_the_call_that_never_returned(run, scenario, capture):
    done = run("--layer", "events", *capture, scenario, "wild", 1, status=139)
    first, last = map(json.loads, done.stderr.splitlines()[:2])
    assert (first["routine"], first["outcome"], last["outcome"]) == ("scal", "ok", "it never returned")
    assert first["site"].startswith("scenario(scale+0x")
    assert 0 < first["host_seconds"] < 10


def test_the_exit_status_and_the_standard_streams_pass_through(run):
    assert run("sh", "-c", "cat; exit 7", input="text", status=7).stdout == "text"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_reaches_the_program_and_the_profile_is_still_printed(started, scenario, number):
    process = started(scenario, "pause")
    process.send_signal(number)
    assert process.wait(60) == 128 + number
    assert "blastrace: 3 BLAS calls" in process.stderr.read()


@pytest.mark.parametrize("options", [(), ("-o", "c.btrace"), ("--backend", "opencl")])
def test_a_dead_server_leaves_the_program_running(started, scenario, options, tmp_path_factory):
    process = started(*options, scenario, "pause", env={"TMPDIR": str(tmp_path_factory.mktemp("t"))})
    process.kill()
    process.wait()
    output, errors = process.communicate("\n", timeout=60)
    assert output == "25\n"
    assert errors.count("`blastrace run` has died") == 1


def test_a_full_disk_stops_the_logs_and_not_the_program(run, scenario):
    done = run("--layer", "trace", "-o", "/dev/full", scenario, "unread", 1000, LOG_PATH="/dev/full")
    assert done.stdout == "6 8\n"
    assert done.stderr.count("No space left on device") == 2


def test_a_capture_may_go_to_a_pipe(run, scenario):
    done = run("sh", "-c", f"{sys.executable} -m blastrace run -o /dev/stdout {scenario} calls 9000 | cat > c.btrace")
    assert [entry.outputs()["x"].item() for entry in calls_in("c.btrace")] == list(range(9000)), done.stderr


def test_large_operands_pass_through_the_mailbox_and_the_capture(run, script):
    program = script("""
        import numpy as np
        a = np.ones((1500, 1500))
        a[-1, -1] = np.inf
        for _ in range(3):
            a[:1400, 100:] @ a[100:, :2]
    """)
    done = run("-o", "c.btrace", *program, CHECK_NUMERICS=3)
    assert done.stderr.count("input b is normal") == 3
    assert 1400 * 1400 * 8 < Path("c.btrace").stat().st_size < 1.1 * 1400 * 1400 * 8  # equal data is stored once
    assert [entry.inputs()["b"].sum() for entry in calls_in("c.btrace")] == [1400 * 1400] * 3


def test_temporary_files_are_private_and_removed(started, scenario, tmp_path_factory):
    temporary = tmp_path_factory.mktemp("t")
    process = started(scenario, "pause", env={"TMPDIR": str(temporary)})
    (directory,) = temporary.iterdir()
    assert stat.S_IMODE(directory.stat().st_mode) == 0o700
    process.communicate("\n", timeout=60)
    assert not list(temporary.iterdir())


def test_each_mpi_rank_gets_a_log(scenario):
    launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2", "--mca", "btl", "self"]
    program = ["sh", "-c", f"{scenario} calls $((OMPI_COMM_WORLD_RANK + 1))"]
    command = [*launcher, sys.executable, "-m", "blastrace", "run", "--layer", "trace", "-o", "%r.btrace", *program]
    subprocess.run(command, env=os.environ | REFERENCE | {"BLASTRACE_LOG_PATH": "%r.csv"}, check=True, timeout=120)
    assert [len(Path(f"{rank}.csv").read_text().splitlines()) for rank in (0, 1)] == [1, 2]
    assert sorted(path.name for path in Path().glob("*.btrace")) == ["0.btrace", "1.btrace"]
