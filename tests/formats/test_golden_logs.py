import runpy

import pytest
from support import ROOT

import blastrace
from blastrace.blas.invocation import Invocation
from blastrace.formats import Auxiliary, Record, bench_line, read_log

GOLDEN = ROOT / "golden"


@pytest.mark.parametrize("style", ["native", "rocblas"])
def test_the_program_writes_its_golden_logs_byte_for_byte(style, tmp_path, monkeypatch):
    monkeypatch.setattr(Invocation, "run", lambda *args: None)  # calls are logged first, so no kernel need be built
    with blastrace.tracing("trace,bench", trace_path=tmp_path / "csv", bench_path=tmp_path / "txt", style=style):
        runpy.run_path(GOLDEN / "routines.py", run_name="__main__")
    for suffix in ("csv", "txt"):
        expected = (GOLDEN / f"routines.{style}.{suffix}").read_text()
        assert (tmp_path / suffix).read_text().split("\n") == expected.split("\n")


def test_the_native_trace_reads_as_the_calls_of_the_bench_log():
    entries = list(read_log(GOLDEN / "routines.native.csv", text=True))
    assert {type(entry) for entry in entries} == {Record, Auxiliary}
    lines = [bench_line(entry.call) for entry in entries if isinstance(entry, Record)]
    assert lines == (GOLDEN / "routines.native.txt").read_text().splitlines()
