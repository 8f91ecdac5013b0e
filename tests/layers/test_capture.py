import gzip
import io
import json
import os
import random
import struct
import subprocess
import sys

import numpy as np
import pytest
import xxhash
from pyopencl.array import to_device
from support import REFERENCE_BLAS, ROOT, cli

import blastrace
from blastrace import blas
from blastrace.formats import Record
from blastrace.formats.capture.framing import Frames
from blastrace.formats.capture.ordering import entries
from blastrace.routines.errors import LogError

NAN = float("nan")
VERSION_1 = ROOT / "golden/capture-v1.btrace"


def load(data):
    frames = Frames(io.BytesIO(data), "c")
    return frames, [(entry, entry.inputs(), entry.outputs()) for entry in entries(frames) if isinstance(entry, Record)]


def test_it_keeps_the_elements_that_a_call_may_touch(handle, tmp_path):
    a, y = np.array([1.0, 77, 77, 2, 3, 77]), to_device(handle.queue, np.array([NAN, 77, 5]))
    with blastrace.tracing("capture", capture_path=tmp_path / "c"):
        blas.symv(handle, "U", 2, 1, a, 3, np.ones(2), 1, 0, y, -2)
    _, [(entry, before, after)] = load((tmp_path / "c").read_bytes())
    np.testing.assert_equal(before, {"a": [[1, 2, 3]], "x": [[1, 1]], "y": [[5, NAN]]})
    np.testing.assert_equal(after, {"y": [[3, 5]]})
    assert entry.machine["device"] == handle.queue.device.name.strip()
    assert entry.site.startswith(__file__)


def test_equal_data_is_stored_once(handle, tmp_path):
    a = np.random.default_rng(0).random(100 * 100)
    with blastrace.tracing("capture", capture_path=tmp_path / "c"):
        for _ in range(20):
            blas.gemv(handle, "N", 100, 100, 1, a, 100, a, 1, 0, np.zeros(100), 1)
    assert a.nbytes < (tmp_path / "c").stat().st_size < 1.2 * a.nbytes


def test_past_the_limit_calls_are_listed_and_one_warning_says_so(handle, tmp_path, capfd):
    with blastrace.tracing("capture", capture_path=tmp_path / "c", capture_limit=1700):
        for value in range(1, 5):
            blas.scal(handle, 100, 7, np.full(100, float(value)), 1)
    assert [before is not None for _, before, _ in load((tmp_path / "c").read_bytes())[1]] == [
        True,
        False,
        False,
        False,
    ]
    assert capfd.readouterr().err.count("BLASTRACE_CAPTURE_LIMIT") == 1
    assert json.loads(cli("replay", "--verify", "--json", tmp_path / "c").stdout)["passed"] == 4


def test_nonfinite_keeps_only_the_first_bad_calls(handle, tmp_path):
    x = np.array([1e100])
    with blastrace.tracing("capture", capture_path=tmp_path / "c", capture="nonfinite"):
        for _ in range(20):
            blas.scal(handle, 1, 1e100, x, 1)
    _, calls = load((tmp_path / "c").read_bytes())
    assert [entry.number for entry, _, _ in calls] == list(range(3, 13))
    assert calls[0][1]["x"][0, 0] == pytest.approx(1e300)


def test_no_capture_is_overwritten(handle, tmp_path):
    for n in (1, 2):
        with blastrace.tracing("capture", capture_path=tmp_path / "c.btrace"):
            blas.scal(handle, n, 2, np.ones(n), 1)
    with (
        blastrace.tracing(32, capture_path=tmp_path / "d.btrace"),
        blastrace.tracing(32, capture_path=tmp_path / "d.btrace"),
    ):
        blas.scal(handle, 3, 2, np.ones(3), 1)
    sizes = {path.name: load(path.read_bytes())[1][0][0].call.args["n"] for path in tmp_path.iterdir()}
    assert sizes == {"c.old.btrace": 1, "c.btrace": 2, "d.btrace": 3, f"d-{os.getpid()}.btrace": 3}


def test_version_1_opens_whole():
    _, calls = load(VERSION_1.read_bytes())
    assert [entry.call.name for entry, _, _ in calls] == ["dgemm", "caxpy", "isamax", "haxpy_batched", "dgemv"]
    np.testing.assert_equal(calls[0][1], {"a": [[1, 2, 3, 4]], "b": [[5, 6, 7, 8]], "c": [[NAN] * 4]})
    np.testing.assert_equal(
        [after for _, _, after in calls],
        [{"c": [[23, 34, 31, 46]]}, {"y": [[1 + 2j, -1]]}, {"result": [[2]]}, {"y": [[3, 3], [5, 5]]}, None],
    )
    assert "lda" in calls[4][0].outcome


def test_a_capture_cut_at_any_byte_gives_its_whole_calls():
    data = VERSION_1.read_bytes()
    counts, warned = [], 0
    for length in range(1, len(data) + 1):
        capture, calls = load(data[:length])
        counts.append(len(calls))
        warned += capture.cut is not None
    assert counts == sorted(counts)
    assert set(counts) == set(range(6))
    assert len(data) - warned < 40  # only a cut between two records cannot be seen


def test_a_cut_capture_replays_with_a_warning_also_from_a_pipe(tmp_path):
    (tmp_path / "c.gz").write_bytes(gzip.compress(VERSION_1.read_bytes()[:-600]))
    with (tmp_path / "c.gz").open("rb") as pipe:
        run = cli("replay", "-", "--verify", "--backend", REFERENCE_BLAS, stdin=pipe)
    assert (run.returncode, "cut off" in run.stderr, "3 passed" in run.stdout) == (0, True, True)


def test_damage_to_any_byte_is_found_and_placed():
    data = VERSION_1.read_bytes()
    for position in range(12, len(data)):
        with pytest.raises(LogError, match="damaged in the record at byte") as damage:
            load(data[:position] + bytes([data[position] ^ 0x10]) + data[position + 1 :])
        assert 0 <= position - int(str(damage.value).split("byte ")[1].split(":")[0]) < 600


def test_a_newer_version_and_a_huge_record_are_refused():
    data = VERSION_1.read_bytes()
    with pytest.raises(LogError, match="version 3"):
        load(data[:8] + struct.pack("<I", 3) + data[12:])
    head = struct.pack("<IQQ", 2, 2**60, 0)
    with pytest.raises(LogError, match="claims 1,152,921,504,606,846,976 bytes"):
        load(data[:12] + head + struct.pack("<I", xxhash.xxh32_intdigest(head)))


# Forks a writer for each path, before OpenCL is used, and kills it at some moment after its first call.
KILLER = """
import os, signal, sys, time, numpy as np, blastrace
from blastrace import blas
for path, delay in zip(sys.argv[1::2], sys.argv[2::2]):
    readable, writable = os.pipe()
    if (child := os.fork()) == 0:
        x = np.ones(50_000)
        with blastrace.Handle() as h, blastrace.tracing("capture", capture_path=path):
            while True:
                blas.scal(h, x.size, 1.001, x, 1)
                os.write(writable, b".")
    os.close(writable)
    os.read(readable, 1)
    time.sleep(float(delay))
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    print(1 + len(os.read(readable, 65536)), flush=True)
"""


def test_every_call_that_returned_survives_kill_9(handle, tmp_path):
    blas.scal(handle, 50_000, 1.001, np.ones(50_000), 1)  # fills the kernel cache
    draw, paths = random.Random(0), [tmp_path / f"{number}.btrace" for number in range(50)]
    moments = [word for path in paths for word in (path, str(draw.uniform(0, 0.02)))]
    run = subprocess.run([sys.executable, "-c", KILLER, *moments], capture_output=True, check=True, timeout=600)
    for path, returned in zip(paths, map(int, run.stdout.split()), strict=True):
        whole = [after for _, _, after in load(path.read_bytes())[1] if after is not None]
        assert returned <= len(whole) <= returned + 1
        assert whole[returned - 1]["x"][0, -1] == pytest.approx(1.001**returned)
        path.unlink()
