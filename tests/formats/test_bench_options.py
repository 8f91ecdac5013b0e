import pytest

from blastrace.formats import parse_bench
from blastrace.routines.errors import SettingError


def parsed(line):
    return parse_bench(line.split())


def test_defaults_are_those_of_rocblas_bench():
    bench = parsed("-f gbmv")
    assert (bench.call.name, bench.iters, bench.cold_iters, bench.verify) == ("sgbmv", 10, 2, False)
    assert list(bench.call.args.values()) == ["N", 128, 128, 32, 32, 1, None, 128, None, 1, 0, None, 1]


def test_gemm_is_repaired_and_says_so():
    line = "-f gemm_strided_batched -m 256 -n 2 --lda 3 --ldc 300 --stride_a 5 --stride_c 5"
    assert parsed(line).messages == ("lda < min_lda, set lda = 256", "stride_c < min_stride_c, set stride_c = 600")
    assert parsed(line + " --any_stride").call.args["stride_c"] == 5
    assert parsed("-f gemv -m 256 --lda 3").call.args["lda"] == 3


@pytest.mark.parametrize(
    ("line", "name", "types"),
    [
        ("-f gemm -r D -r Z", "zgemm", ("f64_c",)),
        ("-f gemm_ex -r h --a_type s", "gemm_ex", ("f32_r", "f16_r", "f16_r", "f16_r", "f16_r")),
        ("-f scal --a_type c --b_type s", "csscal", ("f32_c", "f32_r")),
        ("-f rot -r c", "crot", ("f32_c", "f32_r", "f32_c")),
        ("-f gemv_batched --a_type h --c_type s --compute_type s", "hssgemv_batched", ("f16_r", "f32_r")),
    ],
)
def test_type_flags_pick_the_precision(line, name, types):
    call = parsed(line).call
    assert (call.name, call.precision.types) == (name, types)


def test_scalars_are_cast_to_their_type():
    assert parsed("-f gemm_ex -r i32_r --a_type i8_r --b_type i8_r --alpha 1.9").call.args["alpha"] == 1


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("-m 3", "-f"),
        ("-f gemmm", "gemmm"),
        ("-f gemm --ld 3", "--ld"),
        ("-f gemm --lda=3", "--lda=3"),
        ("-f gemm -m", "-m"),
        ("-f gemm -m -1", "-m"),
        ("-f gemm -n 1.5", "-n"),
        ("-f gemm --alpha x", "--alpha"),
        ("-f gemm -r float", "-r"),
        ("-f herk -r s", "-r"),
    ],
)
def test_a_bad_flag_is_named(line, named):
    with pytest.raises(SettingError, match=named):
        parsed(line)
