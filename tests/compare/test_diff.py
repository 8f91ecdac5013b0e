import json
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, cli

from blastrace.compare.align import Level, Span, aligned
from blastrace.compare.diff import criteria, diff
from blastrace.routines.errors import Error, LogError


def gemm(k=64, letter="s", alpha=1, c="b2"):
    return f"blastrace_{letter}gemm,N,N,8,8,{k},{alpha},b0,8,b1,512,0,{c},8,atomics_not_allowed"


def axpy(alpha=1, n=8, letter="d"):
    return f"blastrace_{letter}axpy,{n},{alpha},b0,1,b1,1,atomics_not_allowed"


@pytest.fixture
def compared(tmp_path):
    def compare(a, b, **options):
        for name, lines in (("a", a), ("b", b)):
            (tmp_path / name).write_text("".join(line + "\n" for line in lines))
        difference = diff(tmp_path / "a", tmp_path / "b", criteria(**options), pytest.fail)
        return [line for kind, line in difference.lines() if kind]

    return compare


@pytest.mark.parametrize(
    ("a", "b", "wanted"),
    [
        ([axpy(), gemm()], [axpy(), gemm(128)], ["call 2, sgemm: k 64 -> 128"]),
        ([gemm()], [gemm(letter="d")], ["call 1, sgemm: routine sgemm -> dgemm"]),
        ([gemm()], [gemm(alpha=1.001)], ["call 1, sgemm: alpha 1 -> 1.001"]),
        ([gemm()], [gemm(alpha=1.000001)], []),
        ([axpy()], [axpy(1.000001)], ["call 1, daxpy: alpha 1 -> 1.000001"]),
        ([axpy("nan")], [axpy("nan")], []),
        ([axpy("inf")], [axpy(1e300)], ["call 1, daxpy: alpha inf -> 1e+300"]),
        ([gemm()], [gemm(c="b9+7")], []),
        ([gemm()], [gemm(c="b0+100000")], []),
        ([gemm()], [gemm(c="b0+4")], ["call 1, sgemm: aliasing none -> c=a+4"]),
        ([gemm(), gemm()], [gemm(), axpy(), gemm()], ["call 2, daxpy: added n=8"]),
        ([axpy(1), axpy(2), axpy(3)], [axpy(1), axpy(3)], ["call 2, daxpy: removed n=8"]),
        ([gemm()], ["blastrace_create_handle,atomics_allowed", gemm()], []),
        (
            [gemm()],
            [axpy()] * 1000,
            [
                "call 1, sgemm: removed transa=N transb=N m=8 n=8 k=64",
                "call 1, daxpy: added n=8 (1000 times, also call 2, 3, 4, 5, ...)",
            ],
        ),
    ],
)
def test_what_changed_is_named(compared, a, b, wanted):
    assert compared(a, b) == wanted


def test_options(compared):
    assert compared([gemm()], [gemm(alpha=1.01)], rtol=0.1) == []
    assert compared([gemm()], [gemm(alpha=1.000001)], rtol=0) != []
    assert compared([gemm()], [gemm(128, alpha=5, c="b0")], ignore=["K,alpha", "aliasing"]) == []
    assert compared([gemm(), axpy()], [gemm()], routines="gemm") == []
    shuffled = ([gemm(), axpy(0.1), axpy(0.2)], [axpy(0.2 + 1e-15), gemm(), axpy(0.1)])
    assert compared(*shuffled) != []
    assert compared(*shuffled, unordered=True) == []
    assert compared([axpy(1), axpy(2)], [axpy(3), axpy(1)], unordered=True) == ["call 2, daxpy: alpha 2 -> 3"]
    with pytest.raises(Error, match="cannot ignore 'colour'"):
        criteria(ignore="colour")


@pytest.mark.parametrize("other", ["routines.rocblas.csv", "routines.native.txt"])
def test_formats_and_spellings_of_one_run_are_equal(other):
    assert diff(ROOT / "golden/routines.native.csv", ROOT / "golden" / other, criteria(), pytest.fail).equal


def test_a_profile_is_unordered_and_holds_only_classes_of_scalars(compared):
    def entry(count):
        fields = "transA: 'N', transB: 'N', M: 8, N: 8, K: 64, alpha: 2.0, lda: 8, ldb: 512, beta: 0.0, ldc: 8"
        return f'- {{ rocblas_function: "rocblas_sgemm", {fields}, call_count: {count} }}'

    assert compared([gemm(alpha=0.3), gemm(alpha=7)], [entry(2)]) == []
    assert compared([gemm(alpha=1)], [entry(1)]) == ["call 1, sgemm: alpha 1 -> 2"]
    assert compared([entry(2)], [entry(10**12)])[0].endswith("(999999999998 times)")


@pytest.mark.parametrize("period", [1, 7, 10**9])
def test_scattered_changes_are_found_one_by_one(tmp_path, period):
    draw = random.Random(period)
    a = [axpy(draw.random(), n=1 + i % period) for i in range(3000)]
    b = list(a)
    for position in range(2900, 0, -290):
        b[position : position + 1] = [[], [b[position], gemm()]][position % 4 // 2]
    for name, lines in (("a", a), ("b", b)):
        (tmp_path / name).write_text("\n".join(lines))
    changes = diff(tmp_path / "a", tmp_path / "b", criteria(), pytest.fail).changes
    assert [sum(each.count for each in changes if each.kind == kind) for kind in ("added", "removed", "changed")] == [
        5,
        5,
        0,
    ]


@given(st.lists(st.integers(0, 3)), st.lists(st.integers(0, 3)))
def test_an_alignment_pairs_equal_items_in_order(a, b):
    keys = np.array(a, np.int64), np.array(b, np.int64)
    i = j = 0
    for span in aligned(Span(0, len(a), 0, len(b)), [Level(*keys, 3), Level(*keys, 1)]):
        assert (span.a_start >= i, span.b_start >= j) == (True, True)
        assert a[span.a_start : span.a_stop] == b[span.b_start : span.b_stop]
        i, j = span.a_stop, span.b_stop
    assert (i > 0) == bool(set(a) & set(b))


def test_large_logs_are_read_side_by_side(tmp_path):
    (tmp_path / "a").write_text(f"{gemm()}\n" * 70_000)
    (tmp_path / "b").write_text(f"{gemm()}\n" * 69_999 + gemm(128))
    assert cli("diff", tmp_path / "a", tmp_path / "b").stdout.startswith("call 70000, sgemm: k 64 -> 128\n")


def test_the_command_ends_with_the_net_change(tmp_path):
    (tmp_path / "a").write_text(gemm())
    run = cli("diff", tmp_path / "a", "-", input=f"{gemm(128)}\n{axpy()}\n")
    assert run.returncode == 1
    assert [line.split() for line in run.stdout.splitlines()[-2:]] == [
        ["daxpy", "+1", "calls", "+16", "flops"],
        ["sgemm", "+0", "calls", "+8192", "flops"],
    ]
    assert json.loads(cli("diff", "--json", tmp_path / "a", tmp_path / "a").stdout)["equal"] is True


@pytest.mark.parametrize("bad", ["<<<<<<< HEAD", "blastrace_sgemm,N,N,8,oops"])
def test_a_damaged_trace_never_passes(compared, bad):
    with pytest.raises(LogError, match="line 2"):
        compared([gemm(), bad, gemm()], [gemm(), gemm()])
