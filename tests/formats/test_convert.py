import json
from pathlib import Path

import pytest
from support import cli

from blastrace.formats import parse_bench
from blastrace.formats.write.conversion import Conversion
from blastrace.routines.errors import LogError

SAMPLES = Path(__file__).with_name("samples.log")
PROFILE = "- { rocblas_function: rocblas_saxpy, N: 4, incx: 1, incy: 2, call_count: 3 }\n"


def converted(entries, target, style="native", unique=False):
    conversion = Conversion(target, style, unique)
    return list(conversion.lines(entries)), "\n".join(conversion.warnings())


def test_any_log_becomes_commands_for_rocblas_bench():
    refused = "blastrace_dsdot,4,b0,1,b1,1,atomics_allowed\nblastrace_sasum,-1,b0,1,atomics_allowed\n"
    log = SAMPLES.read_text() * 2 + refused
    done = cli("convert", "-", "--to", "bench", "--style", "rocblas", "--unique", input=log)
    commands = [line.split() for line in done.stdout.splitlines()]
    assert [words[0] for words in commands] == ["./rocblas-bench"] * 16
    assert [parse_bench(words[1:]).messages for words in commands] == [()] * 16
    assert done.stderr.count("alpha = 1") == 1
    assert done.stderr.count("rocblas-bench refuses") == 2


@pytest.mark.parametrize("style", ["native", "rocblas"])
@pytest.mark.parametrize("target", ["trace", "bench", "profile", "json"])
def test_the_output_is_a_log_of_as_many_calls(read, target, style):
    lines, _ = converted(read(SAMPLES.read_text() + PROFILE), target, style)
    assert sum(record.count for record in read("\n".join(lines) + "\n")) == 16 + 3


def test_json_keeps_unknown_values_unknown_and_unique_adds_counts(read):
    (line,), warnings = converted(read(PROFILE * 2), "json", unique=True)
    args = {"n": 4, "alpha": None, "x": None, "incx": 1, "y": None, "incy": 2}
    assert (json.loads(line), warnings) == ({"routine": "axpy", "types": ["f32_r"], "args": args, "count": 6}, "")


def test_a_trace_names_operands_and_says_that_it_did(read):
    lines, warnings = converted(read(PROFILE), "trace", unique=True)
    assert lines == ["blastrace_saxpy,4,?,b0,1,b1,2,atomics_not_allowed"]
    assert "a buffer of its own" in warnings


def test_a_count_too_large_to_write_out_is_refused(read):
    with pytest.raises(LogError, match="--unique"):
        converted(read(PROFILE.replace(": 3", ": 99999999999")), "bench")
