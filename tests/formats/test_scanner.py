"""Cut lines, twins, spreadsheets and limits."""

import pytest

from blastrace.formats import BadLine, Echo, Record, Text, read_log, trace_line
from blastrace.routines.errors import LogError

NATIVE = "blastrace_cgemv,T,5,4,1.5-2j,b0,6,b1,1,0.5+0j,b2,20,atomics_not_allowed"
TRACE = "rocblas_cgemv,T,5,4,(1.5,-2),0x7f1000000000,6,0x7f2000000000,1,(0.5,0),0x7f3000000000,20,atomics_not_allowed"
BENCH = "./rocblas-bench -f gemv -r f32_c --transposeA T -m 5 -n 4 --alpha 1.5 --alphai -2 --lda 6 --incx 1 --beta 0.5"
BENCH += " --incy 20 "


def kinds(entries):
    return [type(entry) for entry in entries]


SAVED = {
    "semicolons": lambda line: line.replace(",", ";"),
    "decimal commas": lambda line: line.replace(",", ";").replace(".", ","),
    "tabs": lambda line: line.replace(",", "\t"),
    "quoted cells": lambda line: '"' + line.replace(",", '","') + '"',
    "one quoted cell": lambda line: f'"{line}"',
    "padded rows": lambda line: line + ",,,",
    "spaces": lambda line: line.replace(",", " , "),
    "upper case": str.upper,
    "exponents": lambda line: line.replace(",20,", ",2.00E+01,"),
    "decimals": lambda line: line.replace(",6,", ",6.0,"),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize("line", [NATIVE, TRACE], ids=["native", "rocblas"])
def test_a_trace_saved_by_a_spreadsheet_gives_the_same_calls(read, line, save):
    entries = read(f"\ufeffMy trace,,\r\n{save(line)}\r\n,,,\r\n{save(line)}")
    assert [trace_line(entry.call) for entry in entries] == [NATIVE] * 2


@pytest.mark.parametrize(("number", "cause"), [("1.23e+11", "has lost digits"), ("6.000", "is not a whole number")])
def test_a_number_that_a_spreadsheet_left_unclear_is_named(read, number, cause):
    (bad,) = read(NATIVE.replace(",6,", f",{number},"))
    assert f"lda = '{number}' {cause}" in bad.reason


def test_a_trace_line_without_its_beginning_is_reported(read):
    assert kinds(read(f"{NATIVE[12:]}\n{NATIVE}\n")) == [BadLine, Record]


@pytest.mark.parametrize("cut", ["--incy 20 ", "0 "])
def test_a_bench_line_that_falls_short_of_its_trace_twin_is_cut(read, cut):
    entries = read(f"{TRACE}\n{BENCH.removesuffix(cut)}\nmore output follows here\n")
    assert kinds(entries) == [Record, BadLine]
    assert "--incy" in entries[1].reason


def test_twins_count_once_though_threads_interleave_them_but_other_calls_count(read):
    other_trace, other_bench = TRACE.replace(",5,4,", ",5,3,"), BENCH.replace("-n 4", "-n 3")
    assert kinds(read("\n".join([TRACE, other_trace, BENCH, other_bench, BENCH]))) == [Record] * 2 + [Echo] * 2 + [
        Record
    ]
    assert kinds(read(f"{TRACE}\n{other_bench}\n")) == [Record, Record]


def test_a_profile_adds_only_the_calls_that_the_trace_lacks(read):
    entry = "- { rocblas_function: rocblas_cgemv, transA: T, M: 5, N: 4, lda: 6, incx: 1, incy: 20, call_count: 7 }"
    assert [record.count for record in read(f"{TRACE}\n{TRACE}\n{entry}\n")] == [1, 1, 5]


@pytest.mark.parametrize(
    ("after", "kind"),
    [("\nmore output follows here\n", Record), (" | tee x", Record), ("\n", BadLine), ("\n```\nok", BadLine)],
)
def test_the_start_of_a_logged_line_is_cut_only_at_an_end(read, after, kind):
    assert kinds(read(BENCH.partition(" --lda")[0] + after)) == [kind]


@pytest.mark.parametrize("routine", ["gemm", "gemm_ex"])
def test_a_hand_written_line_has_defaults_but_keeps_what_it_gives(records, routine):
    (record,) = records(f"rocblas-bench -f {routine} -m 300 -k 200 --ldb 7\n")
    assert [record.call.args[name] for name in ("n", "lda", "ldb", "ldc", "beta")] == [128, 300, 7, 300, 0]
    assert "defaults" in record.notes[0]


def test_a_record_that_another_cuts_short_is_reported_and_the_other_read(read):
    assert kinds(read(f"{TRACE[:40]}{TRACE}\n{BENCH[:60]}{NATIVE}\n")) == [BadLine, Record] * 2


def test_comments_help_and_prose_are_no_calls(read):
    log = f"# {BENCH}\n./rocblas-bench --help\nrocblas-bench INFO: lda < min_lda\nsee rocblas_sgemm, rocblas_dgemm\n"
    assert kinds(read(log, text=True)) == [Text] * 4


def test_stray_lines_are_given_on_request(read):
    entries = read(f"<<<<<<< HEAD\n{NATIVE}\n=======\n\n{BENCH}\n>>>>>>> topic\n", text=True)
    assert [entry.line for entry in entries if isinstance(entry, Text)] == [1, 3, 6]


def test_a_result_row_gives_the_time_of_its_command(read):
    entries = read(f"{BENCH}\nDevice ID 0 : some card\ntransA,M,N,alpha,rocblas-Gflops,us\nT,5,4,(1.5: -2), 0.1, 25\n")
    assert kinds(entries) == [Record, Echo]
    assert entries[1].record.seconds == pytest.approx(25e-6)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("rocblas_sasum," + "1," * 2**19, "longer than 1 MB"),
        ("x" * 2**22, "longer than 1 MB"),
        ("- { rocblas_function: rocblas_sasum, N: " + "[" * 10**5 + "]" * 10**5 + " }", "flat mapping"),
        ("- &a { rocblas_function: rocblas_sasum, N: *a }", "flat mapping"),
        ('{"routine": ' + "[" * 10**5 + "}", "nested too deeply"),
        ("- { rocblas_function: rocblas_sasum, N: 1, call_count: -1 }", "not a count"),
    ],
    ids=["just too long", "far too long", "nested YAML", "self-referring YAML", "nested JSON", "a negative count"],
)
def test_a_line_past_a_limit_is_refused_and_the_next_is_read(read, line, reason):
    bad, good = read(f"{line}\n{NATIVE}\n")
    assert (bad.line, good.line, reason in bad.reason) == (1, 2, True)


def test_without_operands_the_rest_is_the_same(read):
    for line in (NATIVE, TRACE):
        (record,) = read(line, operands=False)
        assert trace_line(record.call) == NATIVE.replace("b0", "?").replace("b1", "?").replace("b2", "?")


def test_a_missing_file_is_an_error_that_names_it(tmp_path):
    with pytest.raises(LogError, match=r"absent\.log: No such file"):
        list(read_log(tmp_path / "absent.log"))
