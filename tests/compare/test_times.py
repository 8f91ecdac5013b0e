"""What got slower. The times are written here, and never measured."""

import json
import random

import pytest
from support import cli


def calls(size, microseconds, count=50, scatter=0.02, seed=0):
    draw = random.Random(seed)
    arguments = f"N,N,{size},{size},{size},0x10,0x1000000,{size},0x2000000,{size},0x20,0x3000000,{size}"
    times = (microseconds * draw.lognormvariate(0, scatter) for _ in range(count))
    return "".join(f"MKL_VERBOSE DGEMM({arguments}) {time:.2f}us CNR:OFF\n" for time in times)


@pytest.fixture
def timed(tmp_path):
    def compare(first, second, *flags):
        (tmp_path / "a").write_text(first)
        (tmp_path / "b").write_text(second)
        return cli("diff", "a", "b", *flags, cwd=tmp_path)

    return compare


def test_shapes_are_listed_by_the_time_lost(timed):
    first, second = (calls(8, 1 * x, scatter=0) + calls(99, 1000 * y, scatter=0) for x, y in ((1, 1), (100, 2)))
    done = timed(first, second, "--time", "--json")
    shapes = [(each["shape"], each["ratio"], each["lost"]) for each in json.loads(done.stdout)["times"]["shapes"]]
    assert done.returncode == 0
    assert shapes == [
        ("dgemm NN m=99 n=99 k=99", pytest.approx(2), pytest.approx(50e-3)),
        ("dgemm NN m=8 n=8 k=8", pytest.approx(100), pytest.approx(50 * 99e-6)),
    ]


@pytest.mark.parametrize(
    ("first", "second", "status"),
    [
        (calls(64, 100), calls(64, 150, seed=1), 1),
        (calls(64, 100), calls(64, 110, seed=1), 0),
        (calls(64, 100), calls(64, 50, seed=1), 0),
        (calls(64, 10, count=1), calls(64, 10_000, count=1), 1),
        (calls(64, 10, count=1), calls(64, 15, count=1), 0),
        (calls(64, 100, 5, scatter=0.6), calls(64, 130, 5, scatter=0.6, seed=1), 0),
        (calls(64, 100), calls(64, 90_000, count=1) + calls(64, 100, count=49), 0),
    ],
    ids=["slower", "within the ratio", "faster", "one call", "one short call", "noisy", "warming up"],
)
def test_only_what_is_slower_beyond_noise_fails(timed, first, second, status):
    assert timed(first, second, "--time", "--slower-than", 1.2).returncode == status


def test_without_the_flag_it_says_that_times_were_not_compared(timed):
    done = timed(calls(64, 1), calls(64, 1000))
    assert (done.returncode, "only with --time" in done.stderr) == (0, True)


def test_logs_without_times_are_refused(timed):
    trace = "blastrace_sasum,4,b0,1,atomics_not_allowed\n"
    done = timed(trace, trace, "--slower-than", 1.2)
    assert (done.returncode, "no shape has a time" in done.stderr) == (2, True)


def test_replay_shows_the_logged_time_and_compares_backends(tmp_path):
    (tmp_path / "log").write_text(calls(8, 1234.5, count=3, scatter=0))
    done = cli("replay", "log", "--backend", "host", "--backend", "opencl", cwd=tmp_path)
    assert ("logged, us" in done.stdout, done.stdout.count(" 1234.5 ")) == (True, 3)
    assert any(line.split()[:2] == ["shape", "calls"] and "lost" in line for line in done.stdout.splitlines())
