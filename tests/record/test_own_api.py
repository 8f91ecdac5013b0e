"""A recorded program that uses blastrace itself."""

import json
from pathlib import Path

import pytest
from support import calls_in, cli, python

from blastrace.record.client import under_run, watching
from blastrace.routines import ROUTINES
from blastrace.routines.errors import LogError

MIXED = """
    import numpy as np, structlog
    import blastrace

    x = np.arange(9.0)
    structlog.contextvars.bind_contextvars(step=7)
    with blastrace.Handle() as handle:
        for n in range(2, 9, 2):
            x[:n] @ x[:n]
            blastrace.blas.dot(handle, n + 1, x, 1, x, 1)
"""


def converted(log):
    return [json.loads(line) for line in cli("convert", log, "--to", "json").stdout.splitlines()]


def test_both_kinds_of_call_land_once_and_in_order_in_every_log(run, script):
    paths = {"LOG_TRACE_PATH": "t.csv", "LOG_EVENTS_PATH": "e.jsonl", "LOG_PROFILE_PATH": "p.yaml"}
    run("-o", "c.btrace", *script(MIXED), LAYER="trace,events,profile", **paths)
    for log in (*paths.values(), "c.btrace"):
        assert [call["args"]["n"] for call in converted(log)] == list(range(2, 10))
    assert Path("t.csv").read_text().startswith("blastrace_create_handle")
    assert [path.name for path in Path().glob("*.btrace")] == ["c.btrace"]
    assert json.loads(cli("replay", "c.btrace", "--verify", "--json").stdout)["passed"] == 8
    ours = json.loads(Path("e.jsonl").read_text().splitlines()[-1])
    assert (ours["step"], ours["thread"], Path(ours["site"]).name) == (7, "MainThread", "script.py:10")


def test_they_keep_their_order_with_calls_that_come_by_the_ring(traced, run, script):
    assert [line.split(",")[1] for line in traced(*script(MIXED))[1:-1]] == list("23456789")
    assert "blastrace: 8 BLAS calls" in run(*script(MIXED)).stderr


def test_every_routine_gets_through_as_the_process_itself_would_log_it(run, script):
    program = script("""
        import random
        import numpy as np
        import blastrace
        from blastrace.blas.invocation import Invocation
        from blastrace.verify.sweep import make_call
        from blastrace.routines import ROUTINES, Role
        from blastrace.routines.dtypes import DTYPES

        Invocation.run = lambda self, note=None: None  # building every kernel would take minutes
        handle, draw = blastrace.Handle(ilp64=True), random.Random(0)
        with blastrace.tracing("trace,capture", trace_path="own.csv", capture_path="own.btrace"):
            for routine in ROUTINES.values():
                precision = routine.precisions[-1]
                call = make_call(routine, precision, draw, m=3, n=2, k=2, batch_count=2)
                args = dict(call.args)
                for name in routine.named(Role.OPERAND):
                    arrays = [np.arange(i, i + 400).astype(DTYPES[precision.of[name]]) for i in range(3)]
                    args[name] = arrays if routine.batching == "batched" else arrays[0]
                getattr(blastrace.blas, routine.name)(handle, **args)
    """)
    run("--layer", "trace", "-o", "run.btrace", *program, LOG_PATH="run.csv")
    assert Path("run.csv").read_text().splitlines()[1:] == Path("own.csv").read_text().splitlines()

    def contents(path):
        return [(e.call, {name: data.tobytes() for name, data in (e.inputs() or {}).items()}) for e in calls_in(path)]

    assert contents("run.btrace") == contents("own.btrace")
    assert [call.routine.name for call, inputs in contents("run.btrace") if inputs] == list(ROUTINES)


def test_a_refusal_and_the_numerics_check_raise_in_the_program(traced, script):
    program = script("""
        import numpy as np, pytest
        import blastrace

        handle, x = blastrace.Handle(), np.array([1, np.nan])
        with pytest.raises(blastrace.Error, match="transa"):
            blastrace.blas.gemv(handle, "x,", 1, 1, 1, x, 1, x, 1, 1, x, 1)
        with pytest.raises(ArithmeticError, match="call 2, ddot at .*script.py:9, was handed"):
            blastrace.blas.dot(handle, 2, x, 1, x, 1)
    """)
    assert [line.split(",")[0] for line in traced(*program, CHECK_NUMERICS=4)] == ["create_handle", "dgemv", "ddot"]


@pytest.mark.parametrize("name", ["100%p.csv", "watched.btrace"])
def test_watching_gives_the_calls_of_this_process_in_the_block(run, script, name):
    program = script(f"""
        import shutil, subprocess, sys
        import numpy as np
        import blastrace
        from blastrace.record.client import under_run, watching

        x = np.arange(9.0)
        x[:2] @ x[:2]
        with watching("{name}", capture={name.endswith("btrace")}):
            x[:3] @ x[:3]
            subprocess.run([sys.executable, "-c", "import numpy; numpy.ones(4) @ numpy.ones(4)"], check=True)
            blastrace.dot(x[:5], x[:5])
            x[:6] @ x[:6]
        shutil.copy("{name}", "at-the-end")
        x[:7] @ x[:7]
        assert under_run()
    """)
    assert "no BLAS call was logged" in run(*program, ROUTINES="gemm").stderr
    assert Path(name).read_bytes() == Path("at-the-end").read_bytes()
    assert [call["args"]["n"] for call in converted(name)] == [3, 5, 6]
    if name.endswith("btrace"):
        assert json.loads(cli("replay", name, "--verify", "--json").stdout)["passed"] == 3


def test_watching_needs_a_run():
    assert not under_run()
    with pytest.raises(LogError, match="no `blastrace run`"), watching("t.csv"):
        pass


def test_the_client_imports_neither_numpy_nor_pyopencl():
    done = python("-c", "import sys, blastrace.record.client; print({'numpy', 'pyopencl'} & set(sys.modules))")
    assert done.stdout == "set()\n"
