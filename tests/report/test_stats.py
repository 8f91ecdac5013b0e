import json
import re
import sys

import pytest
from support import cli, python, summarize

from blastrace.formats import read_log
from blastrace.report import brief, summary, text
from blastrace.report.advice import advice


def gemm(m, n, k, beta=0, letter="s", lda=None):
    return f"blastrace_{letter}gemm,N,N,{m},{n},{k},1,b0,{lda or m},b1,{k},{beta},b2,{m},atomics_not_allowed\n"


def mkl(name, arguments, time):
    return f"MKL_VERBOSE {name}({arguments.replace('P', '0x1000000')}) {time} CNR:OFF\n"


@pytest.fixture
def log(tmp_path):
    def write(text, name="log"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def stats(*args, **options):
    done = cli("stats", "--json", *args, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_calls_flops_and_bytes_add_up_over_logs(log):
    first = log(gemm(2, 3, 4) * 2 + gemm(2, 3, 4)[:30] + "\n" + mkl("DPOTF2", "L,8,P,8,0", "1.00us"))
    found = stats(first, "-", input=gemm(2, 3, 4) + gemm(2, 3, 4, beta=1) + "rocblas_strtri,U,N,1,0,1,0,1\n")
    assert (found["calls"], found["other_calls"], found["flops"]) == (5, 1, 4 * 48)
    assert found["bytes"] == 4 * (4 * (8 + 12 + 6) + 6)
    assert [each["calls"] for each in found["logs"]] == [2, 3]
    assert [shape["calls"] for shape in found["shapes"]] == [3, 1]
    assert [(bad["line"], "cut off" in bad["reason"]) for bad in found["bad_lines"]] == [(3, True)]


def test_times_decide_the_order_where_the_log_has_them(log):
    slow, large = mkl("SCOPY", "9,P,1,P,1", "2.00ms"), mkl("SAXPY", "1000,P,P,1,P,1", "500.00us")
    done = cli("stats", log(slow + large * 2))
    assert re.search(r"scopy +1 +0 flop +72 B +66.7% +2 ms.*\nsaxpy +2 +4 kflop .* 4 Mflop/s", done.stdout)
    assert "blastrace bench -f axpy -r f32_r -n 1000 --alpha 1 --incx 1 --incy 1" in done.stdout
    assert "lacks alpha" in done.stdout


def test_an_event_adds_its_time_to_the_traced_call(log):
    args = {"n": 4, "x": "b0", "incx": 1}
    event = {"event": "blas_call", "routine": "asum", "types": ["f32_r"], "args": args, "device_seconds": 0.25}
    path = log(f"blastrace_sasum,4,b0,1,atomics_not_allowed\n{json.dumps(event)}\n" * 2)
    assert brief(summarize(read_log(path))).startswith("2 BLAS calls, 16 flop, 40 B, 500 ms\n")


def test_measure_times_each_shape_within_the_limit(log):
    axpy = "blastrace_saxpy,{},2,b0,1,b1,1,atomics_not_allowed\n"
    found = stats(log(axpy.format(10**12) + axpy.format(1000) * 3), "--measure", "--max-gflop", 1)
    assert [shape["seconds"] and shape["seconds"] > 0 for shape in found["shapes"]] == [None, True]


@pytest.mark.parametrize(
    ("text", "advised"),
    [
        (gemm(8, 8, 8) * 20, "20 small equal calls, in 1 run. .* gemm_strided_batched"),
        ("blastrace_sgemv,N,99,99,1,b0,99,b1,1,0,b2,1,atomics_not_allowed\n" * 20, "one gemm"),
        (gemm(999, 1, 999), "matrix-vector"),
        (gemm(1024, 1024, 1024, letter="h", lda=1025), "pad lda to"),
        (gemm(8, 8, 8, lda=7), "refuses .*lda = 7"),
        (gemm(8, 0, 8) * 20, "size of 0"),
        (gemm(1024, 1024, 1024) * 20 + (gemm(8, 8, 8) + gemm(9, 9, 9)) * 20, "^$"),
    ],
    ids=["batch", "gemv", "one column", "alignment", "invalid", "empty", "none"],
)
def test_advice_follows_from_the_log(log, text, advised):
    assert re.search(advised, "\n".join(advice(summarize(read_log(log(text))))))


def test_folding_repeated_lines_changes_neither_the_totals_nor_the_advice(log):
    stream = "blastrace_set_stream,0,atomics_not_allowed\n"
    path = log(((stream + gemm(8, 8, 8)) * 10 + gemm(9, 9, 9) + gemm(7, 7, 7, beta=1)) * 30)
    assert len(list(read_log(path, operands=False))) < 10
    folded, plain = (text.full(summarize(read_log(path, operands=operands)), 10) for operands in (False, True))
    assert folded == plain
    assert "300 small equal calls, in 30 runs" in folded


def test_totals_stay_exact_past_the_limit_on_shapes(log, monkeypatch):
    monkeypatch.setattr(summary, "MOST_SHAPES", 10)
    found = summarize(read_log(log("".join(gemm(m, 1, 1) for m in range(100, 0, -1)))))
    assert (found.total().calls, found.total().flops) == (100, 2 * 5050)
    assert len(found.shapes) <= 10
    assert found.ranked()[0][0].call.args["m"] == 100


def test_bad_lines_are_counted_and_strict_fails_on_them(log):
    path = log(gemm(1, 1, 1) + "blastrace_sgemm,N,\x07\n" * 9)
    lenient, strict = cli("stats", path), cli("stats", "--strict", path)
    assert (lenient.returncode, strict.returncode) == (0, 2)
    assert (lenient.stderr.count(", line "), "9 lines could not be read" in lenient.stderr) == (5, True)


def test_a_logs_text_cannot_command_or_break_the_terminal(log):
    args = {"uplo": "\x1b[2J\ud800", "n": 1, "alpha": 1, "x": None, "incx": 1, "a": None}
    calls = [{"routine": name, "types": ["f32_r"], "args": args} for name in ("spr", args["uplo"])]
    done = cli("stats", log("\n".join(map(json.dumps, calls))))
    assert (done.returncode, done.stdout[:12], "\x1b" in done.stdout + done.stderr) == (0, "2 BLAS calls", False)


def test_a_file_with_no_call_says_so_and_lists_the_formats(log):
    assert re.search("no BLAS call.*MKL_VERBOSE", cli("stats", log("hello\n")).stderr, re.DOTALL)


def test_reading_a_log_imports_no_numpy_or_opencl(log):
    done = python("-X", "importtime", "-m", "blastrace", "stats", log(gemm(1, 1, 1)))
    assert "blastrace.formats" in done.stderr
    assert not re.search("numpy|pyopencl|plotly", done.stderr)


def test_shapes_whose_labels_would_be_equal_can_be_told_apart(log):
    found = stats(log(gemm(4, 4, 4) + gemm(4, 4, 4, beta=2) + gemm(5, 4, 4)))
    names = {shape["name"].removeprefix("sgemm NN ") for shape in found["shapes"]}
    assert names == {"m=4 n=4 k=4 beta=0", "m=4 n=4 k=4 beta≠0", "m=5 n=4 k=4"}


def test_shapes_that_differ_in_one_size_are_a_family(log):
    found = stats(log("".join(gemm(m, 2, 3) for m in range(1, 11)) + gemm(7, 7, 7) + gemm(7, 8, 7)))
    families = [(each["name"], each["calls"], each["flops"]) for each in found["families"]]
    assert families == [("sgemm NN m=1..10 n=2 k=3 (10 shapes)", 10, 2 * 55 * 2 * 3)]


PROGRAM = """import numpy as np
a, b = np.ones((2, 30, 30))
for _ in range(20):
    a @ b
a @ b
for _ in range(20):
    np.linalg.matrix_power(b[:9, :9], 2)
"""


@pytest.mark.parametrize("flags", [["-o", "log"], ["--layer", "events"]], ids=["capture", "events"])
def test_sites_add_up_and_advice_names_only_the_users_own_loop(tmp_path, flags):
    (tmp_path / "p.py").write_text(PROGRAM)
    environment = {"BLASTRACE_LOG_EVENTS_PATH": "log"} if "events" in flags else {}
    assert cli("run", *flags, "--", sys.executable, "p.py", cwd=tmp_path, env=environment).returncode == 0
    found = stats(tmp_path / "log")
    sites = {each["site"].rpartition("/")[2]: (each["calls"], each["flops"]) for each in found["sites"]}
    assert (sites["p.py:4"], sites["p.py:5"], sites["p.py:7"][0]) == ((20, 20 * 54_000), (1, 54_000), 20)
    assert sum(each["seconds"] for each in found["sites"]) == pytest.approx(found["seconds"])
    assert found["share_of_program"] == found["seconds"] / found["program_seconds"] < 1
    assert [re.search(r"p\.py:\d+", text)[0] for text in found["advice"]] == ["p.py:4"]
    shown = cli("stats", "--by", "site", tmp_path / "log").stdout
    assert ("p.py:5" in shown, "of the program's" in shown, "\nshape" in shown) == (True, True, False)


def test_grouping_a_trace_by_site_says_that_it_has_none(log):
    assert "no call has a site" in cli("stats", "--by", "site", log(gemm(1, 1, 1))).stderr
