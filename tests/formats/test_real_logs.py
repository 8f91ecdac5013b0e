"""Logs from the wild, where a copy lies beside the checkout."""

import csv

import pytest
from support import SHARED

from blastrace.formats import OtherCall, Record, UnknownCall, read_log

LOGS = SHARED / "logs"


def is_other(entry):
    return isinstance(entry, OtherCall) or (isinstance(entry, Record) and entry.call.routine.lapack)


@pytest.mark.skipif(not LOGS.exists(), reason="no real logs here")
def test_real_logs_give_the_expected_counts_and_first_calls():
    with (LOGS / "EXPECTED.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    assert rows
    for row in rows:
        entries = list(read_log(LOGS / row["file"]))
        others = [entry for entry in entries if is_other(entry)]
        calls = [entry for entry in entries if isinstance(entry, Record | UnknownCall) and not is_other(entry)]
        counts = [str(sum(entry.count for entry in group)) for group in (calls, others)]
        assert counts == [row["blas_calls"], row["other_calls"]], row["file"]
        if calls:
            first = calls[0].call
            any_gemm = row["first_routine"] == "matmul" or calls[0].source == "error"
            assert first.routine.name == ("gemm_ex" if any_gemm else row["first_routine"]), row["file"]
            assert set(row["first_dims"].split()) <= {f"{key}={value}" for key, value in first.args.items()}, row[
                "file"
            ]
