"""One file that mixes every format, as it is and as it looks after a terminal, a paste or a cut."""

import gzip
import random
import re
import textwrap
from pathlib import Path

import pytest
from support import summarize

from blastrace.formats import BadLine, OtherCall, Record, UnknownCall, trace_line
from blastrace.formats.write.conversion import Conversion
from blastrace.report import text
from blastrace.routines.errors import LogError

LOG = Path(__file__).with_name("samples.log").read_text()
RECORDS = re.split(r"\n(?!i!)", LOG.strip())
EXPECTED = [
    "cgemm,N,T,30,20,10,1.5-2j,b0,40,b1,50,0.5+0j,b2,600",
    "daxpy_batched,70,0.25,b0|b0+70,1,b1|b2,-1,2",
    "dgemv,T,31,21,-1e-07,?,41,?,1,0,?,120",
    "ssyrk,U,N,22,12,?,?,42,?,?,62",
    "snrm2,23,b0,1",
    "dtrmm,R,U,N,N,34,24,?,b0,44,b1,540,b1,540",
    "sgemm,T,N,25,35,15,2,?,55,?,45,0,?,65",
    "gemm_ex,T,N,36,26,16,?,b0,bf16_r,46,b1,bf16_r,56,?,b2,f32_r,66,b2,f32_r,66,f32_r,0,0,0",
    "gemm_strided_batched_ex,T,N,27,37,17,?,b0,f16_r,57,0,b1,f16_r,47,2000,0,?,f16_r,67,3000,b2,f16_r,67,3000,3,f32_r,0,0,0",
    "gemm_ex,T,N,38,28,18,2,?,bf16_r,48,?,bf16_r,58,0,?,bf16_r,68,?,bf16_r,68,f32_r,0,0,0",
    "gemm_ex,N,N,39,29,19,1,?,f32_r,49,?,f32_r,59,1,?,f32_r,69,?,f32_r,69,f32_r,0,0,0",
    "ztrsm,R,L,C,U,13,14,2-1j,?,15,?,16",
    "dsymv,U,9,2,?,10,?,1,0.5,?,3",
    "sgemm_strided_batched,T,N,15360,640,20,1,?,20,0,?,20,12800,0.5,?,15360,9830400,3",
    "gemm_ex,T,N,41,31,21,?,?,bf16_r,51,?,bf16_r,61,0,?,bf16_r,71,?,bf16_r,71,f32_r,0,0,0",
    "dgemv,T,42,32,3,?,52,?,1,4,?,2",
]


def calls(entries):
    lines = [trace_line(entry.call.on_terms(None)) for entry in entries if isinstance(entry, Record)]
    return [line.removeprefix("blastrace_").rpartition(",")[0] for line in lines]


def each_line(change):
    return "".join(change(line) + "\n" for line in LOG.splitlines())


def test_every_format_gives_its_call_its_time_and_its_notes(read):
    entries = read(LOG, text=True)
    assert calls(entries) == EXPECTED
    assert [entry.line for entry in entries] == [1, 2, 3, 4, 5, 6, 7, 8, 29, 30, 31, 32, 33, 34, 35, 36]
    assert [entry.seconds for entry in entries if entry.seconds] == pytest.approx(
        [0.5, 1.5e-3, 3e-6, 0.25e-3, 7.5e-4, 2e-5]
    )
    assert entries[8].call.mode.terms.epilogue == "relu"


NOISY = {
    "CRLF and a BOM": "\ufeff" + LOG.replace("\n", "\r\n"),
    "carriage returns alone": LOG.replace("\n", "\r"),
    "gzip": gzip.compress(LOG.encode()),
    "ranks": each_line(lambda line: f"[1,3]<stderr>:{line}"),
    "Slurm ranks": each_line(lambda line: f" 12: {line}"),
    "time stamps": each_line(lambda line: f"2025-01-01T00:00:00.123Z {line}"),
    "epoch seconds": each_line(lambda line: f"1735689600 {line}"),
    "line numbers": each_line(lambda line: f"     7\t{line}"),
    "a quotation": each_line(lambda line: f"> {line}"),
    "colours": each_line(lambda line: f"\x1b[1;32m{line[:12]}\x1b[0m{line[12:]}\x1b[K"),
    "progress bars": "".join(f"\r 10%|█   | 1/10\r 20%|██  | 2/10 [00:01]{record}\n" for record in RECORDS),
    "a web page": LOG.replace(" ", "\N{NO-BREAK SPACE}").replace("--", "\N{EM DASH}"),
    "bullets": "".join(f"* `{record}`\n" for record in RECORDS),
    "fences": "".join(f"Then this:\n```\n{record}\n```\n" for record in RECORDS),
    "other output": "".join(f"{record}\n7 passed\nloss 0.25\n" for record in RECORDS),
    "other commands": "".join(f"{record}\npython train.py --device 0\n" for record in RECORDS),
    "bytes that are not UTF-8": b"caf\xe9\n" + LOG.encode(),
}


@pytest.mark.parametrize("log", NOISY.values(), ids=NOISY)
def test_records_are_found_among_other_output(read, log):
    entries = read(log)
    assert calls(entries) == EXPECTED
    assert [(type(entry), entry.count) for entry in entries] == [(Record, 1)] * len(EXPECTED)


@pytest.mark.parametrize("trim", [False, True])
@pytest.mark.parametrize("width", [60, 80, 81, 100, 111, 132])
def test_lines_that_a_terminal_wrapped_are_joined(read, width, trim):
    pieces = [line[start : start + width] for line in LOG.splitlines() for start in range(0, len(line), width)]
    assert calls(read("".join((piece.rstrip() if trim else piece) + "\n" for piece in pieces))) == EXPECTED


def test_commands_are_continued_after_a_backslash_or_between_words(read):
    for index in (2, 9):
        pieces = textwrap.wrap(RECORDS[index], 45, break_on_hyphens=False)
        for separator in (" \\\n\t", " \\\n> ", "\n"):
            assert calls(read(f"$ {separator.join(pieces)} 2>&1 | tee out\n")) == [EXPECTED[index]]


def test_a_uniq_count_multiplies(read):
    lines = [record for record in RECORDS if "\n" not in record]
    assert [entry.count for entry in read("".join(f"     12 {line}\n" for line in lines))] == [12] * len(lines)


@pytest.mark.parametrize("index", range(len(RECORDS)))
def test_a_cut_record_is_reported_and_never_completed(read, index):
    record = RECORDS[index]
    for length in range(1, len(record), 1 + len(record) // 200):
        entries = read(f"some output\n{record[:length]}")
        if calls(entries) not in ([], [EXPECTED[index]]):
            # Nothing shows that a line's very last value has lost digits.
            assert " " not in record[length:], record[:length]
        elif length > 45 and not calls(entries):
            assert [(type(entry), entry.line) for entry in entries] == [(BadLine, 2)], record[:length]


def test_lapack_fft_and_extensions_are_counted_apart(read):
    entries = read(
        "MKL_VERBOSE DPOTF2(L,8,0x1000000,8,0) 1.00us CNR:OFF\nMKL_VERBOSE FFT(scfi8,desc:0x1000000) 2.00us CNR:OFF\n"
        "MKL_VERBOSE SGEM2VU(8,0x1000000,0x2000000,1,0x1000004,0x3000000,1) 1.00us CNR:OFF\n"
    )
    kinds = [(type(entry), entry.name) for entry in entries]
    assert kinds == [(OtherCall, "DPOTF2"), (OtherCall, "FFT"), (UnknownCall, "sgem2vu")]


SPLINTERS = [
    *"\n\r\\,;()[]{}\"'`#?%-=: \t\0²٣",
    "",
    "0",
    "-1",
    "nan",
    "1e999",
    "9" * 30,
    "9" * 5000,
    "0x",
    "null",
    "b1",
]


@pytest.mark.parametrize("seed", range(4))
def test_damaged_logs_are_read_summed_and_converted_without_a_crash(read, seed):
    rng, bad_lines = random.Random(seed), 0
    for _ in range(100):
        tokens = re.findall(r"\w+|\W", LOG)
        for _ in range(rng.choice([5, 30])):
            tokens[rng.randrange(len(tokens))] = rng.choice(rng.choice([SPLINTERS, tokens]))
        entries = read(" " * 512 + "".join(tokens), text=True)
        bad_lines += sum(isinstance(entry, BadLine) for entry in entries)
        text.full(summarize(entries), 20)
        conversion = Conversion(rng.choice(["trace", "bench", "json"]), rng.choice(["native", "rocblas"]), True)
        assert all(line.isprintable() for line in conversion.lines(entries))
    assert bad_lines > 100


@pytest.mark.parametrize(
    ("log", "cause"),
    [(b"\x7fELF\2\1\1\0", "binary"), (LOG.encode("utf-16"), "UTF-16"), (gzip.compress(LOG.encode())[:-40], "ended")],
    ids=["binary", "UTF-16", "cut gzip"],
)
def test_a_file_that_is_no_text_is_refused_with_the_cause(read, log, cause):
    with pytest.raises(LogError, match=cause):
        read(log)


@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        (
            "zher2(0x1,RowMajor,Upper,5,(1,2),0xa0,2,0xb0,3,0xc0,7)",
            {"uplo": "L", "n": 5, "incx": 3, "incy": 2, "lda": 7},
        ),
        (
            "dsyr2k(0x1,RowMajor,Lower,NonTranspose,5,4,2,0xa0,6,0xb0,7,1,0xc0,8)",
            {"uplo": "U", "transa": "T", "n": 5, "k": 4, "lda": 7, "ldb": 6, "ldc": 8},
        ),
    ],
)
def test_a_row_major_rank_2_update_exchanges_its_factors(records, line, wanted):
    """The transpose of x y^H + y x^H has y first."""
    [record] = records(f"MKL_VERBOSE oneapi::mkl::blas::row_major::{line} 1.5ms GPU0\n")
    assert wanted.items() <= record.call.args.items()
