"""Logs, captures, goldens and reproducers that a release wrote mean today what they meant then."""

import json
import sys
from collections import defaultdict

import pytest
from support import LIBRARIES, ROOT, cli, python

REFERENCE = {"LD_LIBRARY_PATH": f"{LIBRARIES}/blas:{LIBRARIES}/lapack"}
PROGRAMS = {
    "numpy_calls": [sys.executable, "programs/numpy_calls.py"],
    "api_calls": [sys.executable, "programs/api_calls.py"],
    "lapack_calls": ["./lapack_calls"],
}
READINGS = defaultdict(list)
for reading in map(json.loads, (ROOT / "golden/release-0.1/readings.jsonl").read_text().splitlines()):
    READINGS[reading["log"]].append(reading["call"])


@pytest.mark.parametrize("log", READINGS)
def test_a_log_opens_whole_with_the_same_calls(release, log):
    done = cli("convert", "--to", "json", "--strict", log, cwd=release)
    assert done.returncode == 0, done.stderr
    calls = map(json.loads, done.stdout.splitlines())
    for call, then in zip(calls, READINGS[log], strict=True):
        assert {key: call.get(key) for key in then} == then


@pytest.mark.parametrize(
    ("capture", "recorded"),
    [
        ("api/whole", ["passed"] * 7 + [None] + ["passed"] * 6),
        ("api/crash", ["passed"] * 7 + [None] + ["passed"] * 5 + ["failed"]),
        ("run/whole", ["passed", "passed", None, "passed", "passed"]),
        ("run/crash", ["passed", "passed", None, "passed", "failed"]),
        ("run/wrong", ["passed", "passed", None, "passed", "failed"]),
    ],
)
def test_a_capture_keeps_its_values_its_refused_call_and_its_end(release, capture, recorded):
    """A recorded output passes only if it and its inputs are all read as they were written."""
    done = cli("replay", "--verify", "--json", f"{capture}.btrace", cwd=release)
    results = json.loads(done.stdout)["results"]
    assert [result["recorded"] for result in results] == recorded
    [refused] = [result for result in results if result["here"] != "passed"]
    assert refused["status"] == "skipped"
    assert "lda = 1" in refused["reason"]
    assert ("never returned" in done.stderr) == ("crash" in capture)
    assert done.returncode == ("failed" in recorded)
    if "wrong" in capture:
        assert "y[1]: got 11, wanted 19" in results[-1]["reason"]  # 15 - 2 * 2, for 15 + 2 * 2
        assert "c_calls" in " ".join(results[-1]["context"])


def test_a_capture_equals_a_new_one_of_the_same_program(release, tmp_path):
    cli("run", "-o", tmp_path / "new.btrace", "./c_calls", cwd=release, env=REFERENCE)
    statuses = {
        old: cli("diff", f"run/{old}.btrace", tmp_path / "new.btrace", cwd=release).returncode
        for old in ("whole", "wrong", "crash")
    }
    assert statuses == {"whole": 0, "wrong": 1, "crash": 1}


@pytest.mark.parametrize("suffix", ["csv", "btrace"])
@pytest.mark.parametrize("program", PROGRAMS)
def test_a_golden_passes(release, program, suffix):
    done = cli("golden", f"goldens/{program}.{suffix}", "--", *PROGRAMS[program], cwd=release, env=REFERENCE)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_golden_still_pins_values(release, program):
    done = cli("golden", f"goldens/{program}.btrace", "--", *PROGRAMS[program], "moved", cwd=release, env=REFERENCE)
    assert done.returncode == 1, done.stderr
    assert "inputs differ" in done.stdout


def test_a_golden_still_pins_calls(release):
    assert cli("golden", "goldens/lapack_calls.csv", "--", *PROGRAMS["numpy_calls"], cwd=release).returncode == 1


def test_the_goldens_of_blas_golden_are_found_and_pass(release):
    done = cli("run", "--", sys.executable, "-m", "pytest", "programs", cwd=release)
    assert done.returncode == 0, done.stdout
    assert "4 passed" in done.stdout
    assert "unused golden" not in done.stdout


def test_a_reproducer_fails_until_its_library_is_mended(release, tmp_path):
    script = release / "reduced/reproduce.py"
    faulty = python(script, cwd=release)
    assert faulty.returncode == 1
    assert "y[1]: got -1, wanted 3" in faulty.stdout
    (tmp_path / "libfaulty.so").symlink_to(LIBRARIES / "blas/libblas.so.3")
    assert python(script, cwd=tmp_path).returncode == 0
    done = cli("replay", "--verify", "--backend", "./libfaulty.so", "reduced/reproducer.btrace", cwd=release)
    assert "y[1]: got -1, wanted 3" in done.stdout


def test_a_reproducer_keeps_its_recorded_output(release):
    script = python("reduced-recorded/reproduce.py", cwd=release)
    replay = cli("replay", "--verify", "reduced-recorded/reproducer.btrace", cwd=release)
    for done in (script, replay):
        assert done.returncode == 1
        assert "y[1]: got 11, wanted 19" in done.stdout
