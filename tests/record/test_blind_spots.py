"""What a run could not see is stored with it, and nothing else is claimed."""

import json
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import cli

from blastrace.formats import Record, Unseen, read_log


def unseen(log):
    return [entry.kind for entry in read_log(log) if isinstance(entry, Unseen)]


def library(name, source):
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", name], input=source, text=True, check=True)
    return f"import ctypes; ctypes.CDLL('./{name}')"


@pytest.fixture
def unknown_lapack():
    """Source that makes `call` a LAPACK routine of some later version."""
    return library("liblater.so", "void dgemm_() {} void dgexyz_() {}").replace("; ", "; call = ") + ".dgexyz_"


@pytest.mark.parametrize(("statement", "kinds"), [("np.linalg.inv(a)", []), ("call()", ["lapack"])])
def test_a_routine_is_noted_only_if_it_was_called_and_then_in_every_log(run, unknown_lapack, statement, kinds):
    paths = {f"LOG_{layer}_PATH": layer for layer in ("TRACE", "BENCH", "PROFILE", "EVENTS")}
    program = f"{unknown_lapack}; import numpy as np; a = np.eye(3); a @ a; {statement}"
    done = run("-o", "CAPTURE", sys.executable, "-c", program, LAYER="trace,bench,profile,events", **paths)
    assert ("does not know" in done.stderr) == bool(kinds)
    for log in (*paths.values(), "CAPTURE"):
        assert unseen(log) == kinds
    for command in (["stats"], ["replay", "--verify"], ["diff", "CAPTURE"]):
        assert ("does not know" in cli(*command, "CAPTURE").stdout) == bool(kinds)


@pytest.mark.parametrize(
    ("name", "source", "kinds"),
    [
        ("libtorch_cpu.so", 'const char *prefix = "onednn_verbose,";', ["onednn"]),
        ("libtorch_cpu.so", 'const char *prefix = "built without it";', []),
        ("librocblas.so.4", "int nothing;", ["gpu"]),
        ("libsolver.so", '__attribute__((visibility("hidden"))) void dgemm_(void) {}', ["static"]),
        ("libsolver.so", "static void ddot(void) {} void *kept = ddot;", []),
    ],
)
def test_what_was_loaded_is_noted(run, name, source, kinds):
    run("-o", "c.btrace", sys.executable, "-c", library(name, source))
    assert unseen("c.btrace") == kinds


def test_an_extension_that_is_not_logged_is_noted_if_it_was_called(run, compiled):
    load = f"import ctypes; f = ctypes.CDLL('{compiled('extensions.c', '-shared', '-fPIC')}').somatcopy_"
    assert "omatcopy" not in run(sys.executable, "-c", load).stderr
    assert "omatcopy" in run(sys.executable, "-c", load + "; f()").stderr


def test_a_child_without_our_variables_is_noted(run, scenario):
    run("-o", "c.btrace", "sh", "-c", f"{scenario} calls 1; env -u LD_AUDIT {scenario} calls 1")
    assert unseen("c.btrace") == ["child"]


def test_asking_the_system_for_a_library_is_no_blind_spot(run):
    run("-o", "c.btrace", sys.executable, "-c", "import ctypes.util; assert ctypes.util.find_library('m')")
    assert unseen("c.btrace") == []


def test_a_static_child_with_a_blas_is_noted(run):
    subprocess.run(
        ["cc", "-static", "-xc", "-"], input="void dgemm_() {} int main() { dgemm_(); }", text=True, check=True
    )
    run("-o", "c.btrace", "sh", "-c", "./a.out; true")
    assert unseen("c.btrace") == ["static"]


def test_a_watched_block_has_only_its_own_blind_spots(run, script, unknown_lapack):
    run(*script(f"""
        import numpy as np
        from blastrace.record.client import watching

        {unknown_lapack}
        call()
        with watching("without.csv"):
            np.eye(2) @ np.eye(2)
        with watching("with.csv"):
            call()
    """))  # fmt: skip
    assert (unseen("without.csv"), unseen("with.csv")) == ([], ["lapack"])


def test_logs_that_fill_the_disk_say_that_they_are_incomplete(run, scenario):
    run(scenario, "calls")  # the recorder is larger than the limit, so it must be in the cache

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**16, 2**16))

    done = run("--layer", "trace", "-o", "c.btrace", scenario, "unread", 5000, LOG_PATH="t.csv", preexec_fn=limit)
    assert done.stdout == "6 8\n"
    for log in ("t.csv", "c.btrace"):
        *calls, last = read_log(log)
        assert (last.kind, {type(call) for call in calls}) == ("incomplete", {Record})
        assert [call.call.args["alpha"] for call in calls] == list(range(len(calls)))
        assert len(calls) > 200


def test_logs_say_so_when_run_itself_was_killed(started, scenario):
    process = started("--layer", "trace", "-o", "c.btrace", scenario, "pause", env={"BLASTRACE_LOG_PATH": "t.csv"})
    while Path("t.csv").read_text().count("\n") < 3:
        time.sleep(0.01)
    process.kill()
    assert process.communicate("\n", timeout=60)[0] == "25\n"
    while not unseen("t.csv"):
        time.sleep(0.01)
    assert unseen("t.csv") == unseen("c.btrace") == ["incomplete"]


@pytest.mark.parametrize("delay", [0, 0.003, 0.02, 0.1])
def test_killing_everything_loses_no_finished_call(started, script, delay):
    program = script("""
        import mmap, numpy as np

        with open("count", "w+b") as file:
            file.write(bytes(8))
            file.flush()
            count = np.frombuffer(mmap.mmap(file.fileno(), 8), np.int64)
        x = np.ones(100)
        print("ready", flush=True)
        while True:
            x[0] = x[:50] @ x[50:] % 1000
            count[0] += 1
    """)
    process = started("-o", "c.btrace", *program, start_new_session=True)
    time.sleep(delay)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate(timeout=60)
    finished = int.from_bytes(Path("count").read_bytes(), "little")
    report = json.loads(cli("replay", "c.btrace", "--verify", "--json", "--backend", "host").stdout)
    assert finished <= sum(result["recorded"] == "passed" for result in report["results"]) <= finished + 1
    assert [each["kind"] for each in report["unseen"]] == ["incomplete"]
