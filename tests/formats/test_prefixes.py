"""Ranks, numbers and Markdown around records."""

import re
from itertools import zip_longest
from pathlib import Path

import pytest

from blastrace.formats import BadLine, Record
from blastrace.routines.errors import LogError

CUBLAS = re.search(r"I! .*\n(?:i!.*\n)+", Path(__file__).with_name("samples.log").read_text())[0]
COMMAND = "./rocblas-bench -f gemm -r f32_r -m 6 -n 7 -k 8"


def interleaved(label, lead):
    """Two ranks make three calls each, whose m tells the rank and whose n the call. Rank 1 is `lead` lines behind."""
    logs = [
        "".join(CUBLAS.replace("val=36", f"val={rank + 1}").replace("val=26", f"val={n}") for n in (3, 4, 5))
        for rank in (0, 1)
    ]
    pairs = zip_longest(logs[0].splitlines(), ["step done"] * lead + logs[1].splitlines())
    return "".join(f"{label.format(rank)}{line}\n" for pair in pairs for rank, line in enumerate(pair) if line)


LABELS = [
    "{}: ",
    "[1,{}]<stdout>:",
    "[prterun-node-77@1,{}]<stderr>: ",
    "[{}] ",
    "[rank{}]:",
    "[default{}]:",
    "node0{}: ",
    "(Worker pid=71{}) ",
    "train-{}  | ",
    "2025-01-01T00:00:00.5Z [rank{}]: ",
]


@pytest.mark.parametrize("lead", [0, 1, 7])
@pytest.mark.parametrize("label", LABELS)
def test_records_that_ranks_interleave_are_kept_apart(read, label, lead):
    entries = read(interleaved(label, lead))
    sizes = sorted((entry.call.args["m"], entry.call.args["n"]) for entry in entries)
    assert sizes == [(m, n) for m in (1, 2) for n in (3, 4, 5)]


@pytest.mark.parametrize("lead", [0, 1, 5, 7, 15])
def test_interleaved_records_without_ranks_give_no_call_that_nobody_made(read, lead):
    assert {type(entry) for entry in read(interleaved("", lead))} == {BadLine}


def test_the_line_numbers_of_grep_are_no_ranks(records):
    (record,) = records("".join(f"{number}: {line}\n" for number, line in enumerate(CUBLAS.splitlines(), 95)))
    assert record.call.args["ldc"] == 66


def test_another_rank_s_line_does_not_continue_a_command(spelled):
    assert spelled(f"[0] {COMMAND}\n[1] --lda 99") == spelled(COMMAND)


@pytest.mark.parametrize(
    ("prefixes", "counts"),
    [
        (["  501  ", "  502  ", "  509* "], [1, 1, 1]),
        (["12345  "], [1]),
        (["      1 ", "      2 ", "      3 "], [1, 2, 3]),
        (["  30 ", "  31 "], [30, 31]),
        (["30 ", "7 "], [30, 7]),
    ],
)
def test_a_history_s_numbers_are_told_from_counts(records, prefixes, counts):
    assert [record.count for record in records("".join(f"{each}{COMMAND}\n" for each in prefixes))] == counts


def test_numbers_that_may_be_either_are_refused(read):
    with pytest.raises(LogError, match=r"line 2: .* ambiguous"):
        read(f"501 {COMMAND}\n502 {COMMAND}\n")


@pytest.mark.parametrize(
    "pasted",
    [
        f"**{COMMAND}**",
        f"- *{COMMAND}*",
        f"__{COMMAND}__",
        COMMAND.replace("./rocblas-bench", "*rocblas-bench*"),
        COMMAND.replace("-m 6", "**-m 6**").replace("7", "_7_"),
        COMMAND.replace("_", "\\_"),
    ],
)
def test_markdown_s_emphasis_changes_nothing(spelled, pasted):
    assert spelled(pasted) == ["sgemm N N 6 7 8 1 128 128 0 128"]


def test_another_program_s_command_is_not_taken_for_the_rest_of_one(read):
    (record,) = read(f"{COMMAND}\nmy-bench -f axpy -r f64_r -k 9\n")
    assert (type(record), record.name, record.call.args["k"]) == (Record, "sgemm", 8)
