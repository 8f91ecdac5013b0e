"""A program behaves under `run` as it does alone. Each scenario runs both ways, and the two are compared."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conformance import BLAS, REFERENCE
from support import OPENBLAS, calls_in, cli

from blastrace.formats import Record, Unseen, read_log

MODES = {
    "trace": (["--layer", "trace"], {"BLASTRACE_LOG_PATH": "log"}),
    "capture": (["-o", "log"], {"BLASTRACE_CHECK_NUMERICS": "2"}),
}
# The C locale, to which Python would add LC_CTYPE.
BARE = {name: os.environ[name] for name in ("PATH", "HOME", "PYTHONPATH", "XDG_CACHE_HOME") if name in os.environ}


@pytest.fixture(scope="session")
def ordinary(compiled):
    return compiled("ordinary.c", "-O1", "-rdynamic", "-pthread", BLAS / "libblas.so.3", "-lm")


@pytest.fixture(params=MODES)
def same_as_alone(request):
    """Gives what the program printed, and the names of its logged calls."""
    options, variables = MODES[request.param]

    def same_as_alone(*program, env=REFERENCE):
        def outcome(launcher, variables):
            done = subprocess.run([*launcher, *program], env=BARE | env | variables, capture_output=True, timeout=300)
            errors = [line for line in done.stderr.splitlines() if not line.startswith(b"blastrace: ")]
            return done.returncode, done.stdout.decode(), errors

        alone = outcome([], {})
        assert outcome([sys.executable, "-m", "blastrace", "run", *options, "--"], variables) == alone
        entries = list(read_log("log"))
        assert not [entry for entry in entries if isinstance(entry, Unseen)]
        return alone[1], [entry.name for entry in entries if isinstance(entry, Record)]

    return same_as_alone


@pytest.mark.parametrize(
    ("name", "printed", "calls"),
    [
        ("state", "Threads:\t1", 1),
        ("flags", "errno 33, flags 0, dlerror (null)", 1),
        ("bindings", "blas/libblas.so.3 ddot_ 1 1\nlacking: (nil) (nil)", 1),
        ("jump", "500", 101),
        ("jump_and_reuse", "10000", 4000),
        ("closed_output", "", 100),
        ("threads", "done", 3300),
        ("timer", "250000", 50000),
    ],
)
def test_a_program_sees_no_difference_and_loses_no_call(same_as_alone, ordinary, name, printed, calls):
    output, logged = same_as_alone(ordinary, name)
    assert printed in output
    assert len(logged) == calls


def test_each_plugin_keeps_its_own_library_and_is_really_closed(same_as_alone, ordinary, compiled):
    libraries = [BLAS / "libblas.so.3", OPENBLAS.with_name("libopenblas.so.0")]
    plugins = [
        compiled("plugin.c", "-O2", "-shared", "-fPIC", f"-DVERSION={i}", each) for i, each in enumerate(libraries)
    ]
    output, logged = same_as_alone(ordinary, "plugins", *plugins, plugins[0])
    sums, versions = zip(*(line.split(", version ") for line in output.splitlines()), strict=True)
    assert (versions, logged) == (("0", "1", "0"), ["ddot"] * 3)
    assert sums[0] == sums[2] != sums[1]  # the two libraries round differently


@pytest.mark.parametrize(
    "flags", [["-fsanitize=address"], ["-fno-plt"], ["-Wl,-z,now"], ["-no-pie", "-fno-pie"]], ids=" ".join
)
def test_however_it_was_built(same_as_alone, compiled, flags):
    program = compiled("ordinary.c", *flags, "-rdynamic", "-pthread", BLAS / "libblas.so.3", "-lm")
    assert len(same_as_alone(program, "jump")[1]) == 101


def test_an_exception_out_of_xerbla_passes_through(same_as_alone, tmp_path):
    Path("throws.cpp").write_text("""
        #include <cstdio>
        extern "C" void xerbla_() { throw 7; }
        extern "C" void dtrsv_(const char *, const char *, const char *, int *, double *, int *, double *, int *);
        int main() {
            double a = 2, x = 8;
            int one = 1;
            for (const char *uplo : (const char *[]){"?", "U", "?", "U"})
                try { dtrsv_(uplo, "N", "N", &one, &a, &one, &x, &one); } catch (int code) { printf("%d ", code); }
            printf("%g", x);
        }
    """)
    subprocess.run(["c++", "-rdynamic", "throws.cpp", BLAS / "libblas.so.3"], check=True)
    assert same_as_alone(tmp_path / "a.out") == ("7 7 2", ["dtrsv"] * 4)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_arrives_once(started, ordinary, send, number):
    process = started(ordinary, "count_signals", start_new_session=True)
    send(process.pid, number)
    assert process.communicate(timeout=60)[0] == "1\n"


@pytest.mark.parametrize("closed", [0, 1, 2])
def test_a_stream_that_is_closed_for_run_is_closed_for_the_program(scenario, closed):
    program = f"{scenario} calls 3 && ! test -e /proc/$$/fd/{closed}"
    done = cli("run", "--layer", "trace", "-o", "c.btrace", "sh", "-c", program, preexec_fn=lambda: os.close(closed))
    assert done.returncode == 0
    assert [entry.name for entry in calls_in("c.btrace")] == ["dscal"] * 3
